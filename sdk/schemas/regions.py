"""Boxes and polygons in an image."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypedDict

from attrs import frozen

from ..core.errors import InputError
from . import cells
from .shapes import Shapes, expect_keys

if TYPE_CHECKING:
    from ..core.arrays import Floats

MAX_CORNERS = 1_000


class Box(TypedDict):
    label: str
    box: list[float]
    """Left, top, right, bottom."""


class Polygon(TypedDict):
    label: str
    polygon: list[list[float]]
    """The x and y of each corner. Where the outline crosses itself, the inside is by the even-odd rule."""


Region: TypeAlias = Box | Polygon


@frozen
class Regions(Shapes[Region]):
    """Labelled boxes and polygons, in pixels from the top left of the upright image."""

    kind: ClassVar[str] = "regions"
    layout: ClassVar[str] = "left top right bottom"

    def overlaps(self, a: Sequence[Region], b: Sequence[Region]) -> "Floats":
        from .geometry import aligned_iou, polygon_iou

        if all("box" in shape for shape in (*a, *b)):
            return aligned_iou(self._rows(a), self._rows(b))
        return polygon_iou(list(map(_corners, a)), list(map(_corners, b)))

    def _build(self, label: str, geometry: Mapping[str, Any]) -> Region:
        if "polygon" in geometry:
            expect_keys(geometry, "polygon")
            return {"label": label, "polygon": _polygon(geometry["polygon"])}
        expect_keys(geometry, "box")
        left, top, right, bottom = box = cells.numbers(geometry["box"], 4, f"a box: {self.layout}")
        if not (left < right and top < bottom):
            raise InputError(f"the box {box} is empty or inverted; its numbers are: {self.layout}")
        return {"label": label, "box": box}

    def _flatten(self, shape: Mapping[str, Any]) -> list[float]:
        return list(shape["box"]) if "box" in shape else [value for corner in shape["polygon"] for value in corner]

    def _unflatten(self, numbers: list[float]) -> Mapping[str, Any]:
        if len(numbers) < 6:
            return {"box": numbers}
        return {"polygon": [numbers[at : at + 2] for at in range(0, len(numbers), 2)]}


def _corners(shape: Mapping[str, Any]) -> Any:
    if "polygon" in shape:
        return shape["polygon"]
    left, top, right, bottom = shape["box"]
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _polygon(raw: object) -> list[list[float]]:
    from .geometry import filled

    if not cells.is_list(raw) or len(raw) < 3:
        raise InputError(f"a polygon is a list of three or more corners, not {reprlib.repr(raw)}")
    cells.within(len(raw), MAX_CORNERS, "corners in a polygon")
    corners = [cells.numbers(corner, 2, "a corner: x y") for corner in raw]
    if not filled(corners).area:
        raise InputError(f"the polygon {reprlib.repr(corners)} has no area")
    return corners
