"""How an option is described, and how its words become a value and back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from carmtui.errors import InputError


class Mix(NamedTuple):
    loads: int
    stores: int

    def __str__(self) -> str:
        return f"{self.loads}:{self.stores}"


@dataclass(frozen=True)
class Option:
    """Without `convert` or `choices`, it is a switch."""

    name: str  # the field of `BenchOptions`
    label: str  # for a form
    group: str
    help: str
    convert: Callable[[str], Any] | None = None  # raises ValueError with what was expected
    choices: tuple[str, ...] = ()
    many: bool = False  # a list, separated by spaces
    metavar: str = "N"
    aliases: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()  # the tests that it has an effect on; empty for all

    @property
    def is_switch(self) -> bool:
        return self.convert is None and not self.choices

    @property
    def is_positional(self) -> bool:
        return self.name == "config"

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def spellings(self) -> tuple[str, ...]:
        """Ours first, then the CARM Tool's."""
        return tuple(dict.fromkeys((self.flag, f"--{self.name}", *self.aliases)))

    def applies_to(self, test: str) -> bool:
        return not self.tests or test in self.tests

    def parse(self, text: str) -> Any:
        """The value for what a user typed. Raises `InputError`."""
        if not self.many:
            return self._parse_word(text)
        words = text.replace(",", " ").split() or [text]
        return tuple(dict.fromkeys(map(self._parse_word, words)))

    def words(self, value: Any) -> list[str]:
        return [str(item) for item in (value if self.many else [value])]

    def _parse_word(self, word: str) -> Any:
        try:
            return self.convert(word) if self.convert else _choose(word, self.choices)
        except ValueError as error:
            subject = self.label if self.is_positional else self.flag
            raise InputError(f"{subject} cannot be '{word}'.", f"Give {error}.") from None


def _choose(word: str, choices: Sequence[str]) -> str:
    for choice in choices:
        if choice.casefold() == word.strip().casefold():
            return choice
    raise ValueError(f"one of: {', '.join(choices)}")


def text(word: str) -> str:
    if not word.strip():
        raise ValueError("some text")
    return word


def whole(lowest: int, highest: int) -> Callable[[str], int]:
    def convert(word: str) -> int:
        if not word.strip().isdecimal() or len(word) > 20 or not lowest <= int(word) <= highest:
            raise ValueError(f"a whole number from {lowest} to {highest}")
        return int(word)

    return convert


def real(lowest: float, highest: float) -> Callable[[str], float]:
    def convert(word: str) -> float:
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not lowest <= value <= highest:
            raise ValueError(f"a number from {lowest:g} to {highest:g}")
        return value

    return convert


def mix(word: str) -> Mix:
    loads, stores = _pair(word, ":", 64, 64)
    if not (loads or stores):
        raise ValueError("loads per store, such as 2, or LOADS:STORES such as 1:0, up to 64 each")
    return Mix(loads, stores)


def fraction(word: str) -> Fraction:
    numerator, denominator = _pair(word, "/", 4096, 64)
    if not (numerator and denominator):
        raise ValueError("a whole number from 1 to 4096, or a fraction down to 1/64")
    return Fraction(numerator, denominator)


def _pair(word: str, separator: str, first_limit: int, second_limit: int) -> tuple[int, int]:
    """`N` stands for N to 1. Anything malformed gives zeros."""
    first, found, second = word.partition(separator)
    try:
        return whole(0, first_limit)(first), whole(0, second_limit)(second) if found else 1
    except ValueError:
        return 0, 0
