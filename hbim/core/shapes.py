"""Shapes as parameters, in the site's local metres. Meshes, IFC and RDF derive from them."""

from dataclasses import dataclass

from hbim.core.arrays import Floats, Ints

Vector = tuple[float, float, float]


@dataclass(frozen=True, slots=True)
class Placement:
    """A right-handed frame: unit axes at right angles, with y = z cross x."""

    origin_m: Vector = (0.0, 0.0, 0.0)
    x_axis: Vector = (1.0, 0.0, 0.0)
    z_axis: Vector = (0.0, 0.0, 1.0)


@dataclass(frozen=True, slots=True)
class Extrusion:
    """A profile in the placement's xy plane, swept along its z. Rings are (n, 2), without a repeated last point.

    Each of `clips` is a plane (its xy, in the site's frame) that cuts away all that lies on the side of its z axis.
    """

    placement: Placement
    outline_m: Floats
    depth_m: float
    holes_m: tuple[Floats, ...] = ()
    clips: tuple[Placement, ...] = ()


@dataclass(frozen=True, slots=True)
class Cylinder:
    """A circle about the placement's origin, swept along its z."""

    placement: Placement
    radius_m: float
    depth_m: float


@dataclass(frozen=True, slots=True)
class Mesh:
    """A closed, manifold solid: (n, 3) vertices and (m, 3) triangles wound outwards."""

    vertices_m: Floats
    faces: Ints


Shape = Extrusion | Cylinder | Mesh
