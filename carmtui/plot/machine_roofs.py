"""The roofs of one machine in their own colours, or of several laid over each other."""

from collections.abc import Sequence
from itertools import cycle
from string import ascii_uppercase

from msgspec import Struct
from msgspec.structs import replace

from carmtui.model.display import printable
from carmtui.model.roof import Roof
from carmtui.model.roofline import peak_gflops
from carmtui.model.run import Run
from carmtui.plot.figure import XY, Colour, Key, Line, Mark, Stroke
from carmtui.plot.roof_lines import ceiling_line, outline, ridge_marks, roof_lines
from carmtui.plot.view import describe

_COLOURS: tuple[Colour, ...] = ("blue", "orange", "green", "violet", "gold", "teal", "red")
_STROKES: tuple[Stroke, ...] = ("solid", "dashed", "dotted")
_MOST_CEILINGS = 3


class MachineRoofs(Struct, frozen=True):
    """One roofline for each setting that the machine's points ran in. The first is drawn whole."""

    run: Run
    rooflines: list[list[Roof]]

    @property
    def main(self) -> list[Roof]:
        return self.rooflines[0]

    def led_by(self, roofs: list[Roof]) -> "MachineRoofs":
        others = [line for line in self.rooflines if setting_words(line) != setting_words(roofs)]
        return MachineRoofs(self.run, [roofs, *others])


class Drawing(Struct, frozen=True):
    lines: list[Line]
    marks: list[Mark]
    keys: list[Key]
    shade: tuple[XY, ...] = ()


def machine_key(run: Run) -> str:
    """Analysed programs share the roofs of their hardware; other runs bring their own."""
    return (run.machine.hardware_id or run.machine.name) if run.kind == "analyze" else run.id


def setting_words(roofs: Sequence[Roof]) -> tuple[str, ...]:
    return tuple(describe(roofs, ("isa", "precision", "threads", "core_kind")))


def in_common(machines: Sequence[MachineRoofs]) -> list[str]:
    each = [describe(machine.main) for machine in machines]
    return [word for words in each[:1] for word in words if all(word in other for other in each)]


def draw(machines: Sequence[MachineRoofs], highlighted: Roof | None) -> Drawing:
    if len(machines) != 1:
        return _overlaid(machines, highlighted)
    main, *others = machines[0].rooflines
    lines = list(roof_lines(main, highlighted))
    for other in others[:_MOST_CEILINGS]:
        difference = [word for word in setting_words(other) if word not in setting_words(main)]
        lines.append(ceiling_line(other, main, " ".join(difference)))
    return Drawing(lines, list(ridge_marks(main)), [], outline(main))


def _overlaid(machines: Sequence[MachineRoofs], highlighted: Roof | None) -> Drawing:
    """Each with a letter, a colour and a stroke, and only its highest compute roof."""
    drawing, shared = Drawing([], [], []), in_common(machines)
    names = [machine.run.machine.name for machine in machines]
    looks = zip(cycle(ascii_uppercase), cycle(_COLOURS), cycle(_STROKES))
    for machine, name, (tag, colour, stroke) in zip(machines, names, looks, strict=False):
        peak = peak_gflops(machine.main)
        roofs = [
            roof for roof in machine.main if roof.gflops in (None, peak) or roof == highlighted
        ]
        drawing.lines.extend(roof_lines(roofs, highlighted, f"{tag} ", (colour, stroke)))
        drawing.marks.extend(replace(m, colour=colour, label=None) for m in ridge_marks(roofs))
        words = [printable(name), *(word for word in describe(machine.main) if word not in shared)]
        if names.count(name) > 1:
            words.append(f"run {machine.run.id}")
        drawing.keys.append(Key(text=f"{tag}: {', '.join(words)}", colour=colour, stroke=stroke))
    return drawing
