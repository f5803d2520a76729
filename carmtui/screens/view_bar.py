"""The line above the plot: what is chosen, each with the key that changes it."""

from collections.abc import Iterator

from rich.style import Style
from rich.text import Text

from carmtui.model.display import printable
from carmtui.model.point import Point
from carmtui.plot.catalogue import Kind
from carmtui.plot.figure import shortened
from carmtui.plot.view import describe, models_for
from carmtui.screens.look import ACCENT, QUIET
from carmtui.screens.scene import Scene

FACET_KEYS = {"isa": "i", "precision": "p", "threads": "t", "mix": "x", "core_kind": "C"}


def view_bar(scene: Scene, kind: Kind, focus: Point | None) -> Text:
    bar = Text(no_wrap=True, overflow="ellipsis")
    for key, word, is_chosen in _chips(scene, kind, focus):
        chip = Text.assemble((f" {key}" if key else "", f"bold {ACCENT}"), " ")
        chip.append(word, "bold underline" if is_chosen else "" if key else QUIET)
        chip.stylize(Style(meta={"@click": f"app.simulate_key({key!r})"} if key else None))
        bar += chip + "  "
    return bar


def _chips(scene: Scene, kind: Kind, focus: Point | None) -> Iterator[tuple[str, str, bool]]:
    """A key where there is another choice, the word, and whether the user chose it."""
    view = scene.view
    yield "m", shortened(printable(scene.runs[0].machine.name), 16), False
    roofs = scene.roofline.main_roofs(focus) if kind == "roofline" else []
    for facet, key in FACET_KEYS.items():
        is_open = scene.is_open(facet, kind)
        words = (
            describe(roofs, [facet])
            or [str(view.chosen.get(facet, facet.replace("isa", "ISA").replace("_", " ")))]
            * is_open
        )
        if words:
            yield key * is_open, words[0], facet in view.chosen
    if kind == "roofline" and len(models_for(scene.runs)) > 1:
        yield "M", "CARM" if view.model == "carm" else view.model, view.model != "carm"
    if len(scene.kinds) > 1:
        yield "g", kind, kind != scene.kinds[0]
