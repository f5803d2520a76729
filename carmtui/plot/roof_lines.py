"""Roofs as lines: each runs to where it meets the top of the other kind."""

from collections.abc import Iterator, Sequence

from carmtui.model import display
from carmtui.model.roof import Roof
from carmtui.model.roofline import peak_gflops
from carmtui.plot.figure import XY, Colour, Line, Mark, Stroke

LEVEL_COLOURS: dict[str, Colour] = {"L1": "green", "L2": "blue", "L3": "violet", "DRAM": "orange"}
_FAR_LEFT, _FAR_RIGHT = 1e-30, 1e30  # lines outreach any axis, so that panning finds no end


def colour_of(roof: Roof) -> Colour:
    return "gold" if roof.kind == "compute" else LEVEL_COLOURS.get(roof.label, "teal")


def rate_unit(roof: Roof) -> str:
    if roof.kind == "memory":
        return "GB/s"
    return "GOP/s" if (roof.precision or "").startswith("i") else "GFLOP/s"


def doubts(roofs: Sequence[Roof]) -> list[str]:
    """What a plot of these roofs must admit."""
    return [flaw for flaw in ("emulated", "noisy") if any(getattr(r, flaw) for r in roofs)]


def roof_lines(
    roofs: Sequence[Roof],
    highlighted: Roof | None = None,
    tag: str = "",
    look: tuple[Colour, Stroke] | None = None,
) -> Iterator[Line]:
    """`tag` and `look` tell one of several machines from the others."""
    for roof in sorted(roofs, key=lambda roof: (roof.kind, -roof.rate)):
        colour, stroke = look or (colour_of(roof), "solid")
        name = f"{tag}{display.printable(roof.label)}"
        valued = f"{name} {display.number(roof.rate)}"
        yield Line(
            vertices=_vertices(roof, roofs),
            colour=colour,
            stroke=stroke,
            labels=(f"{valued} {rate_unit(roof)}", valued, name),
            label_at=0.95 if roof.kind == "compute" else 0.3,
            highlighted=roof == highlighted,
        )


def ceiling_line(roofs: Sequence[Roof], main: Sequence[Roof], name: str) -> Line:
    """The top of another roofline, as a reminder beside the main one."""
    top = max(roofs, key=lambda roof: (roof.kind == "compute", roof.rate))
    valued = f"{name} {display.printable(top.label)} {display.number(top.rate)}"
    is_lower = top.kind == "compute" and top.rate < peak_gflops(main)
    return Line(
        vertices=_vertices(top, main) if is_lower else outline(roofs),
        colour="grey",
        stroke="dashed",
        labels=(f"{valued} {rate_unit(top)}", valued, name),
        label_at=0.95,
    )


def ridge_marks(roofs: Sequence[Roof]) -> Iterator[Mark]:
    for roof in roofs:
        if ai := roof.gbps and peak_gflops(roofs) / roof.gbps:
            colour, label = colour_of(roof), display.number(ai)
            yield Mark(
                x=ai, y=roof.attainable_gflops(ai), colour=colour, shape="ridge", label=label
            )


def _vertices(roof: Roof, roofs: Sequence[Roof]) -> tuple[XY, XY]:
    if roof.kind == "compute":
        fastest = max((other.gbps or 0 for other in roofs), default=0)
        return (roof.rate / fastest if fastest else _FAR_LEFT, roof.rate), (_FAR_RIGHT, roof.rate)
    end = peak_gflops(roofs) / roof.rate or _FAR_RIGHT
    return (_FAR_LEFT, _FAR_LEFT * roof.rate), (end, end * roof.rate)


def outline(roofs: Sequence[Roof]) -> tuple[XY, ...]:
    """The fastest memory roof and then the highest compute roof."""
    tops = {roof.kind: roof for roof in sorted(roofs, key=lambda roof: roof.rate)}
    pieces = [_vertices(tops[kind], roofs) for kind in sorted(tops, reverse=True)]
    return (pieces[0][0], *(end for _, end in pieces)) if pieces else ()
