"""The widget that shows a figure."""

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
        self._figure = figure
        if (mark := self._highlighted()) and self._window and not self._in_sight(mark):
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

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._draw))

    def on_resize(self) -> None:
        self._draw()

    def render_line(self, y: int) -> Strip:
        strip, style = self._strips[y] if y < len(self._strips) else Strip([]), self.rich_style
        return strip.adjust_cell_length(self.size.width, style).apply_style(style)

    def _draw(self) -> None:
        (width, height), figure = self.size, self.figure
        background = self.background_colors[1]
        if self._drawn == (width, height, background, figure):
            return
        self._drawn = (width, height, background, figure)
        tint = background.blend(background.get_contrast_text(1), _TINT_DEPTH).hex6
        rows = terminal.draw(figure, width, height, tint) if figure and width and height else []
        before, self._strips = self._strips, [Strip(row) for row in rows]
        if len(before) != len(rows):
            self.refresh()
        else:
            pairs = enumerate(zip(before, self._strips, strict=True))
            if changed := [Region(0, y, width, 1) for y, (old, new) in pairs if old != new]:
                self.refresh(*changed)

    def _highlighted(self) -> Mark | None:
        return (
            next((m for m in self._figure.marks if m.highlighted), None) if self._figure else None
        )

    def _in_sight(self, mark: Mark) -> bool:
        figure = self.figure
        return figure is not None and figure.holds(mark)
