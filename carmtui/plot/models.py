from carmtui.model.point import Point
from carmtui.model.roof import Roof
from carmtui.plot.view import Model


def intensities(point: Point, model: Model) -> list[tuple[str | None, float]]:
    return [(None, point.ai)] if point.ai else []


def roofs_in(roofs: list[Roof], model: Model) -> list[Roof]:
    return roofs
