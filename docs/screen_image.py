"""The app's screen as a picture that looks the same wherever it is viewed."""

from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
WIDTH, HEIGHT, MARGIN = 18, 36, 14  # pixels
FOREGROUND, BACKGROUND = (221, 226, 234), (19, 21, 25)
BRAILLE_DOTS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))  # of each bit


def screen_rows(app):
    update = app.screen._compositor.render_update(full=True, screen_stack=app._background_screens)
    return list(Segment.split_lines(app.console.render(update)))


def picture(rows):
    columns = max(map(Segment.get_line_length, rows))
    size = (columns * WIDTH + 2 * MARGIN, len(rows) * HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", size, BACKGROUND)
    pen = ImageDraw.Draw(image)
    plain, bold = (ImageFont.truetype(FONTS / f"DejaVuSansMono{w}.ttf", 30) for w in ("", "-Bold"))
    for row, segments in enumerate(rows):
        x, y = MARGIN, MARGIN + row * HEIGHT
        for text, style, control in segments:
            style = style or Style()
            ink, paper = colours(style)
            for glyph in "" if control else text:
                width = cell_len(glyph) * WIDTH
                pen.rectangle((x, y, x + max(width - 1, 0), y + HEIGHT - 1), paper)
                if "\u2800" <= glyph <= "\u28ff":
                    draw_braille(pen, x, y, glyph, ink)
                else:
                    pen.text((x, y), glyph, ink, bold if style.bold else plain)
                if style.underline:
                    pen.line((x, y + HEIGHT - 3, x + width, y + HEIGHT - 3), ink, 2)
                x += width
    return image


def colours(style):
    ink, paper = (
        tuple(colour.get_truecolor()) if colour and not colour.is_default else usual
        for colour, usual in ((style.color, FOREGROUND), (style.bgcolor, BACKGROUND))
    )
    return (paper, ink) if style.reverse else (ink, paper)


def draw_braille(pen, x, y, glyph, ink):
    for bit, (column, row) in enumerate(BRAILLE_DOTS):
        if ord(glyph) >> bit & 1:
            pen.circle((x + (column + 0.5) * WIDTH / 2, y + (row + 0.5) * HEIGHT / 4), 3.1, ink)
