"""Expected failures. Each says what happened and what to do about it."""


class CarmError(Exception):
    """A failure that the user is shown as a message, never as a traceback."""

    title = "Failed"
    exit_code = 1

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}" if self.remedy else self.cause


class InputError(CarmError):
    """Bad usage or a bad input file."""

    title = "Bad input"
    exit_code = 2


class MeasurementError(CarmError):
    """The request was valid, but it could not be measured."""

    title = "Measurement failed"


class StoreError(CarmError):
    """A result could not be written."""

    title = "Cannot store"
