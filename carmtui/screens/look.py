"""The app's colours, and its output on plain terminals."""

from pathlib import Path

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from carmtui.plot.charset import to_ascii
from carmtui.plot.palette import FAINT, PALETTE

QUIET, ACCENT = PALETTE["grey"], PALETTE["blue"]
GOOD, WARNING, BAD = PALETTE["green"], PALETTE["gold"], PALETTE["red"]

# The backgrounds are almost grey, so that a 256-colour terminal has a close match for each.
THEME = Theme(
    name="carmtui",
    primary=ACCENT,
    secondary=PALETTE["violet"],
    accent=PALETTE["gold"],
    success=GOOD,
    warning=WARNING,
    error=BAD,
    foreground="#dde2ea",
    background="#131519",
    surface="#1f2228",
    panel="#292d35",
    variables={"border-blurred": FAINT, "scrollbar": FAINT, "scrollbar-background": "#131519"},
)


def stylesheet(name: str) -> str:
    """For a `DEFAULT_CSS`, which Textual parses only once its class is used."""
    return (Path(__file__).parent / "styles" / f"{name}.tcss").read_text()


class AsciiOnly(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return to_ascii(segments)
