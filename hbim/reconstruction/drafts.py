"""An element as a fitter hands it over, before it has a name, a storey and a survey record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Extrusion, Placement, Shape, Vector
from hbim.core.site import Dimension, Value
from hbim.geometry.solids import mesh_of
from hbim.geometry.triangles import TriangleTree
from hbim.reconstruction.evidence import Kind

UP = np.array([0.0, 0.0, 1.0])
WITHIN_SHARE = 0.95  # A parametric solid fits when this share of its points is within the tolerance.


def _no_rows() -> Ints:
    return np.empty(0, np.intp)


@dataclass(eq=False)
class Draft:
    """It is supported by `samples` of the evidence, by `points` of the cloud, or by both.

    Drafts of one kind and `form` whose `sizes_m` nearly agree can be copies of one component about their `placement`.
    """

    kind: Kind
    shapes: list[Shape]
    samples: Ints = field(default_factory=_no_rows)
    points: Ints = field(default_factory=_no_rows)
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    attributes: dict[str, Value] = field(default_factory=dict)
    anchor_m: Floats | None = None  # The spot that its GlobalId comes from, if not the middle of its first shape.
    axis_m: Floats | None = None
    lean_deg: float | None = None
    is_external: bool | None = None
    host: Draft | None = None
    opening: Extrusion | None = None
    placement: Placement | None = None
    form: str | None = None
    sizes_m: tuple[float, ...] = ()
    component: str | None = None


def measured(**values: SupportsFloat) -> dict[str, Dimension]:
    """Dimensions that the scan showed."""
    return {name: Dimension(round(float(value), 3)) for name, value in values.items()}


def assumed(value: float, is_measured: bool = False) -> Dimension:
    """A dimension that the scan did not show, unless `is_measured`."""
    return Dimension(round(float(value), 3), bool(is_measured))


def vector(values: Iterable[float]) -> Vector:
    """Three plain floats."""
    x, y, z = map(float, values)
    return x, y, z


def unit(direction: Floats) -> Floats:
    """The direction at unit length."""
    return direction / max(float(direction @ direction) ** 0.5, 1e-12)


def placed(origin_m: Floats, z_axis: Floats, x_hint: Iterable[float] = (1.0, 0.0, 0.0)) -> Placement:
    """A frame whose y axis is as near to upright as can be or, when z is about upright, whose x follows the hint."""
    z_axis = unit(np.asarray(z_axis, float))
    x_axis = np.array([-z_axis[1], z_axis[0], 0.0] if abs(z_axis[2]) < 0.985 else list(x_hint), float)
    return Placement(vector(origin_m), vector(unit(x_axis - z_axis * (x_axis @ z_axis))), vector(z_axis))


def fits(offsets_m: Floats, kind: Kind) -> bool:
    """Whether enough of the points are within the tolerance."""
    return bool(np.count_nonzero(np.abs(offsets_m) <= kind.tolerance_m) >= WITHIN_SHARE * len(offsets_m))


def is_near(shapes: list[Shape], xyz_m: Floats, kind: Kind) -> Mask:
    """Which points are within the tolerance of the shapes."""
    mesh = mesh_of(shapes)
    return TriangleTree(mesh.vertices_m, mesh.faces).nearest(xyz_m, kind.tolerance_m).face >= 0
