"""The widget that shows a figure."""

from itertools import zip_longest

from msgspec.structs import replace
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from carmtui.plot import terminal
from carmtui.plot.axis import Axis
from carmtui.plot.figure import Figure, Mark

_TINT_DEPTH = 0.035


class PlotView(Widget):
    """Repaints only the rows that change, which spares a slow link."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._figure: Figure | None = None
        self._window: tuple[Axis, Axis] | None = None  # after zooming or panning
        self._strips: list[Strip] = []
        self._drawn: object = None  # all that the strips were made from

    @property
    def figure(self) -> Figure | None:
        """As it is shown."""
        if self._figure and self._window:
            return replace(self._figure, x=self._window[0], y=self._window[1])
        return self._figure

    def show(self, figure: Figure | None) -> None:
        before, self._figure = self._highlighted(), figure
        if figure and self._window and self._window[0].label != figure.x.label:
            self._window = None  # another kind of plot, or another model
        mark = self._highlighted()
        if mark and mark != before and self._window and not self._in_sight(mark):
            x, y = self._window
            self._window = x.moved(x.position(mark.x) - 0.5), y.moved(y.position(mark.y) - 0.5)
        self._draw()

    def zoom(self, factor: float) -> None:
        """About the highlighted point, if it is in sight."""
        if figure := self.figure:
            mark, about = self._highlighted(), (0.5, 0.5)
            if mark and self._in_sight(mark):
                about = figure.x.position(mark.x), figure.y.position(mark.y)
            self._window = figure.x.moved(0, factor, about[0]), figure.y.moved(0, factor, about[1])
            self._draw()

    def pan(self, right: float, up: float) -> None:
        if figure := self.figure:
            self._window = figure.x.moved(right), figure.y.moved(up)
            self._draw()

    def reset(self) -> None:
        self._window = None
        self._draw()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._update_strips()  # for a new size or theme
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return self._strips[y] if y < len(self._strips) else Strip.blank(self.size.width)

    def _draw(self) -> None:
        before = self._strips
        self._update_strips()
        pairs = enumerate(zip_longest(before, self._strips))
        if changed := [Region(0, y, self.size.width, 1) for y, (old, new) in pairs if old != new]:
            self.refresh(*changed)

    def _update_strips(self) -> None:
        (width, height), figure, style = self.size, self.figure, self.rich_style
        if self._drawn == (width, height, style, figure):
            return
        self._drawn = (width, height, style, figure)
        background = self.background_colors[1]
        tint = background.blend(background.get_contrast_text(1), _TINT_DEPTH).hex6
        rows = terminal.draw(figure, width, height, tint) if figure and width and height else []
        rows += [[]] * (height - len(rows))
        self._strips = [
            Strip(row).apply_style(style).adjust_cell_length(width, style) for row in rows
        ]

    def _highlighted(self) -> Mark | None:
        return (
            next((m for m in self._figure.marks if m.highlighted), None) if self._figure else None
        )

    def _in_sight(self, mark: Mark) -> bool:
        figure = self.figure
        return figure is not None and figure.holds(mark)
