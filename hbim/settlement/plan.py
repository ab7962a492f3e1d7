"""The labelled scan seen from above: the terrain, and what stands on each cell of it."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.geometry.density import spacing_m
from hbim.geometry.groups import median, quantile, rows_by
from hbim.geometry.rasters import Raster, closed, from_nearest, grown, opened
from hbim.settlement.grids import cells_in_hull, filled, patches
from hbim.settlement.roles import GROUND, Role, among

_FINEST_M = 0.2
_SPARSE_M = 0.25
_PLANE_M, _ROOF_SHARE = 0.03, 0.2
_MARGIN = 8
_UNDERFOOT_M = 0.35
_EYE_M = (0.8, 1.8)
_SURE_GROUND_M2, _STOREY_M = 200.0, 2.5
_GREY = 0.16  # The most that stone's strongest and weakest colours differ, over the strongest.


class Plan:
    """`cell`, `role` and `above_m` (the terrain) describe the points, and the other arrays the cells."""

    def __init__(self, cloud: Cloud, roles: Array, is_predicted: bool) -> None:
        self.cloud, self.role, self.is_predicted = cloud, roles.copy(), is_predicted
        self.xyz_m, self.z_m = cloud.xyz_m, np.ascontiguousarray(cloud.xyz_m[:, 2])
        used_m = cloud.xyz_m[roles != Role.IGNORED]
        self.spacing_m = spacing_m(used_m)
        self.is_sparse = self.spacing_m > _SPARSE_M
        # Following creases needs a point in every cell. Pooling along lines does not, and gains from finer cells.
        cell_m = max(_FINEST_M, round((0.6 if self.is_sparse else 1.4) * self.spacing_m, 2))
        self.raster = Raster.around(used_m, cell_m, _MARGIN)
        self.cell_m, self.cell = self.raster.cell_m, self.raster.index(cloud.xyz_m)
        if is_predicted and not self.is_sparse:
            self._complete_roofs()
        self.is_pond = np.zeros(self.raster.shape, bool)
        self.ground_m, self.is_ground_seen = self._terrain()
        self.above_m = self.z_m - self.ground_m.ravel()[self.cell]
        self._settle_roles()
        self.at_eye = (self.above_m > _EYE_M[0]) & (self.above_m < _EYE_M[1])
        self.is_walled = self.count(self.having(Role.BUILT) & self.at_eye) > 0
        self.sees_walls = not self.is_sparse and self.is_walled.any()

    @cached_property
    def is_grey(self) -> Mask | None:
        """The points that have the colour of stone. None if the scan has no colour, or only shades of grey."""
        if self.cloud.colour is None:
            return None
        red, green, blue = self.cloud.colour.T
        strongest = np.maximum(np.maximum(red, green), blue)
        chroma = strongest - np.minimum(np.minimum(red, green), blue)
        return chroma < np.float32(_GREY) * strongest if chroma.any() else None

    def having(self, *roles: Role) -> Mask:
        """The points of the roles."""
        return among(self.role, *roles)

    def cells_of(self, area_m2: float) -> float:
        """How many cells an area holds."""
        return area_m2 / self.cell_m**2

    def count(self, points: Mask | Ints, weights: Floats | None = None) -> Array:
        """How many of the points each cell holds, or the sum of their weights."""
        shape = self.raster.shape
        return np.bincount(self.cell[points], weights, shape[0] * shape[1]).reshape(shape)

    def top_m(self, points: Mask, sign: float = 1.0) -> Floats:
        """The height of each cell's highest point, or minus infinity. A negative sign gives the lowest."""
        top_m = np.full(self.raster.shape, -np.inf, np.float32)
        np.maximum.at(top_m.reshape(-1), self.cell[points], self.z_m[points] * np.float32(sign))
        return top_m * np.float32(sign)

    def _complete_roofs(self) -> None:
        """A plane that is labelled roof in good part is a roof throughout. On a hillside the rest passes for ground."""
        points = self.role != Role.IGNORED
        top_m = self.top_m(points)
        is_seen = np.isfinite(top_m)
        top_m = from_nearest(top_m, is_seen)
        smooth_m = ndimage.uniform_filter(top_m, 3)
        bend_m = np.abs(ndimage.uniform_filter(smooth_m, 5) - smooth_m)
        is_plane = is_seen & (ndimage.maximum_filter(np.maximum(bend_m, np.abs(top_m - smooth_m) / 2), 2) < _PLANE_M)
        plane, count = ndimage.label(is_plane)
        on_top = np.flatnonzero(points & (self.z_m > top_m.ravel()[self.cell] - 1.5 * self.cell_m))
        own = plane.ravel()[self.cell[on_top]]
        built, every = (np.bincount(own, weights, count + 1) for weights in (self.role[on_top] == Role.BUILT, None))
        is_roof = (built > _ROOF_SHARE * every) & (np.bincount(plane.ravel()) > self.cells_of(3.0))
        is_roof[0] = False
        roofs = is_roof[plane]
        # Out to the eaves, where the surface stops being plane.
        roofs = grown(roofs, 3) & (np.abs(top_m - from_nearest(top_m, roofs)) < 3 * self.cell_m)
        self.role[
            on_top[roofs.ravel()[self.cell[on_top]] & among(self.role[on_top], Role.LAND, Role.STAIR, Role.THING)]
        ] = Role.BUILT

    def _terrain(self) -> tuple[Floats, Mask]:
        points = self.having(*GROUND)
        if not points.any():  # The feet of what stands on the ground are all that is known of it.
            lowest_m = ndimage.minimum_filter(self.top_m(self.role != Role.IGNORED, -1), self.raster.cells(15.0))
            return filled(lowest_m, np.isfinite(lowest_m)), np.zeros(self.raster.shape, bool)
        points &= self.z_m < self.top_m(points, -1).ravel()[self.cell] + 2 * self.cell_m
        counts = self.count(points)
        heights_m, is_seen = self.count(points, self.z_m[points]) / np.maximum(counts, 1), counts > 0
        if self.is_predicted:
            # Flat roofs are taken for ground. They cannot be walked onto, and lie far above what can.
            patch = patches(from_nearest(heights_m, is_seen), grown(is_seen), max(0.5, 1.5 * self.cell_m))
            sizes = np.bincount(patch[is_seen], minlength=patch.max() + 1)
            is_sure = is_seen & (sizes >= min(self.cells_of(_SURE_GROUND_M2), int(sizes.max())))[patch]
            if self.is_sparse:
                is_sure &= ~_is_raised(heights_m, patch, is_sure)
            is_off = np.abs(heights_m - filled(heights_m, is_sure)) > 1.5
            is_seen &= (np.bincount(patch[is_seen], is_off[is_seen], len(sizes)) < 0.5 * sizes)[patch]
        self._flood(heights_m, is_seen)
        return filled(heights_m, is_seen | self.is_pond), is_seen

    def _flood(self, heights_m: Floats, is_seen: Mask) -> None:
        """Water returns few pulses, so a gap in the ground that holds some of its points is water at their level."""
        water = np.flatnonzero(self.role == Role.WATER)
        if len(water) == 0:
            return
        is_dry = closed(
            self.count(self.having(Role.LAND, Role.ROAD, Role.PAVING, Role.BUILT)) > 0, self.raster.cells(1.5)
        )
        gap, _ = ndimage.label(~is_dry & cells_in_hull(is_dry))
        members = rows_by(gap.ravel()[self.cell[water]] - 1)
        for number, (rows, box) in enumerate(zip(members, ndimage.find_objects(gap)), 1):
            if len(rows) >= 10 and np.subtract(*quantile(self.z_m[water[rows]], 0.9, 0.1)) < 0.4:
                is_still = (gap[box] == number) & ~is_seen[box]
                heights_m[box][is_still], self.is_pond[box][is_still] = median(self.z_m[water[rows]]), True

    def _settle_roles(self) -> None:
        """Stairs on the ground are paths, and others belong to a building. Height overrules predicted labels."""
        is_low = np.abs(self.above_m) < _UNDERFOOT_M
        is_stair = self.role == Role.STAIR
        if self.is_predicted:
            is_high = self.above_m > 1.8
            roofed = closed(self.count(self.having(Role.BUILT) & is_high) > 0, self.raster.cells(1.0))
            is_doubted = is_high & self.having(*GROUND, Role.STAIR)
            is_decked = self.count(is_doubted) > 0
            roofed |= grown(opened(closed(is_decked, 2) if self.is_sparse else is_decked, self.raster.cells(0.8)), 3)
            self.role[is_doubted] = np.where(roofed.ravel()[self.cell[is_doubted]], Role.BUILT, Role.IGNORED)
            self.role[is_stair & ~is_high] = np.where(is_low[is_stair & ~is_high], Role.LAND, Role.IGNORED)
        elif is_stair.any():
            is_indoors = (self.top_m(self.having(Role.BUILT)).ravel()[self.cell] > self.z_m) | (self.above_m > 1.0)
            self.role[is_stair] = np.where(is_indoors[is_stair], Role.BUILT, Role.PAVING)
            treads = is_stair & ~is_indoors
            counts = self.count(treads)
            self.ground_m[counts > 0] = (self.count(treads, self.z_m[treads]) / np.maximum(counts, 1))[counts > 0]
            self.above_m = self.z_m - self.ground_m.ravel()[self.cell]


def _is_raised(heights_m: Floats, patch: Ints, is_sure: Mask) -> Mask:
    """The patches, but for the largest, that stand a storey above the nearest others nearly all round."""
    owner, level_m = from_nearest(patch, is_sure), from_nearest(heights_m, is_sure)
    border = ndimage.maximum_filter(owner, 3) != ndimage.minimum_filter(owner, 3)
    is_over = (level_m - ndimage.minimum_filter(level_m, 3))[border] > _STOREY_M
    sizes = np.bincount(patch[is_sure], minlength=patch.max() + 1)
    over, whole = (np.bincount(owner[border], weights, len(sizes)) for weights in (is_over, None))
    return ((over > 0.8 * whole) & (sizes < sizes.max()))[patch]
