"""Terminals that do not speak UTF-8."""

# ruff: noqa: RUF001

import locale
import unicodedata
from collections.abc import Iterable

from rich.segment import Segment

_LOOKALIKES = {
    "-": "─━═╌╍┄╸╺▔—–",
    "|": "│┃║╎┆▏▎▍▕▊▐▌",
    "+": "┌┐└┘├┤┬┴┼╭╮╰╯┏┓┗┛╔╗╚╝◇",
    "#": "█▉▋■",
    "o": "●○⭘",
    "@": "◉",
    "^": "▲↑",
    "v": "▼↓",
    ">": "▶→›",
    "<": "◀←",
    "%": "◆",
    "*": "★✓",
    "x": "✖✗×",
    ".": "∙…░",
    " ": "·▄▀▅▆▇▁▂▃",
}


_BRAILLE = range(0x2800, 0x2900)
_DOT_ROWS = (0, 1, 2, 0, 1, 2, 3, 3)  # of each bit, from the top


def _for_braille(code: int) -> str:
    """A stroke at the height of the dots, so that a slope reads _.-'."""
    rows = [row for bit, row in enumerate(_DOT_ROWS) if code >> bit & 1]
    if not rows:
        return " "
    if len(set(rows)) == len(rows) > 2:
        return "|"
    return "=" if len(rows) > 3 else "'-._"[round(sum(rows) / len(rows))]


class _AsciiTable(dict[int, str]):
    def __missing__(self, code: int) -> str:
        if code in _BRAILLE:
            return _for_braille(code)
        wide = unicodedata.east_asian_width(chr(code)) in "WF"
        cells = 0 if unicodedata.combining(chr(code)) else 1 + wide
        return chr(code) if code < 128 else "?" * cells


_TO_ASCII = _AsciiTable(
    {ord(glyph): plain for plain, glyphs in _LOOKALIKES.items() for glyph in glyphs}
)


def is_utf8() -> bool:
    # Asks the locale, since under LC_ALL=C Python gives its own streams UTF-8 regardless.
    return locale.nl_langinfo(locale.CODESET) == "UTF-8"


def to_ascii(segments: Iterable[Segment]) -> list[Segment]:
    """The nearest ASCII of the same width."""
    return [segment._replace(text=segment.text.translate(_TO_ASCII)) for segment in segments]
