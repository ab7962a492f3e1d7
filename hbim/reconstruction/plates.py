"""Plates: the solid behind a face, as far as the faces opposite. Walls, floors, ceilings and roofs are made of them."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Placement
from hbim.geometry.rasters import Raster
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.faces import Face


@dataclass(frozen=True, slots=True)
class Habit:
    """How one shape is built: what its far side may be labelled, and its thickness where that was not seen."""

    shape: str
    backs: tuple[str, ...]
    thickest_m: float
    indoors_m: float
    outdoors_m: float


@dataclass(eq=False)
class Leaf:
    """A part of a plate with one far side: `back_m` are that side's samples in the plate's frame, if it was seen."""

    depth_m: float
    is_measured: bool
    back_m: Floats = field(default_factory=lambda: np.empty((0, 3)))
    faces: list[Face] = field(default_factory=list)
    region: shapely.Geometry | None = None  # None for the last leaf, which takes what the others leave.


@dataclass(eq=False)
class Plate:
    """The placement lies in the face, with z into the solid. `holes` are filled in `outline` and await their doors."""

    face: Face
    placement: Placement
    raster: Raster
    front_m: Floats
    seen: Mask
    outline: shapely.Geometry
    leaves: list[Leaf]
    samples: Ints
    holes: list[shapely.Polygon] = field(default_factory=list)
    is_trim: bool = False
    head: Plate | None = None  # An earlier plate of the same element.
    draft: Draft | None = None

    @property
    def root(self) -> Plate:
        """The plate that heads its element."""
        return self.head.root if self.head else self

    @property
    def is_upright(self) -> bool:
        """Whether it stands like a wall."""
        return abs(self.placement.z_axis[2]) < 0.5

    @property
    def deepest_m(self) -> float:
        """The thickness of its thickest leaf."""
        return max(leaf.depth_m for leaf in self.leaves)

    def depth_at_m(self, uv_m: Floats) -> float:
        """The thickness at a point."""
        return next(
            leaf.depth_m for leaf in self.leaves if leaf.region is None or shapely.contains_xy(leaf.region, *uv_m)
        )
