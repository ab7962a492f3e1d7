"""A floor divided into areas: by its walls, by its column grid, and at the edge of its roofs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.groups import median
from hbim.geometry.outlines import outline_of, polygons_in
from hbim.geometry.rasters import Raster, closed, grown, opened, without_holes
from hbim.reconstruction.partition.grid import ColumnGrid, find_columns
from hbim.reconstruction.partition.layouts import HEADROOM_M, Layout

_DOORWAY_M, _GATEWAY_M = 1.4, 2.6  # Necks narrower than these part two rooms, and two yards.
_SMALLEST_ROOM_M2, _SMALLEST_YARD_M2 = 2.0, 6.0
_THICKEST_WALL_M = 2.0
_NARROW_M = 1.8  # A strip no wider may be eaves, or the inside of a wall.


@dataclass(eq=False)
class Area:
    """A part of a floor. `walled` is the share of its edge that is not open.

    `ways` are the widths of the ways on foot to other areas, and under None to the outside.
    """

    plan: shapely.Polygon
    floor_m: float
    height_m: float
    is_covered: bool
    walled: float
    columns_m: Floats
    ways_m: dict[Area | None, float] = field(default_factory=dict)
    kind: str = "room"

    @property
    def is_open(self) -> bool:
        """Whether it has a side without a wall."""
        return self.walled < 0.8


class _Patch:
    """Some cells of a layout, held in a window about them."""

    def __init__(self, layout: Layout, mask: Mask, corner: Ints) -> None:
        raster, rim = layout.raster, layout.raster.cells(0.8) + 1
        low = np.maximum(corner - rim, 0)
        high = np.minimum(corner + mask.shape + rim, raster.shape)
        self.layout, self.window = layout, (slice(low[0], high[0]), slice(low[1], high[1]))
        self.mask = np.pad(mask, np.column_stack([corner - low, high - corner - mask.shape]))
        self.raster = Raster(raster.low_m + low * raster.cell_m, raster.cell_m, self.mask.shape)
        self.area_m2 = mask.sum() * raster.cell_m**2

    def share(self, of: Mask) -> float:
        return float(of[self.window][self.mask].mean())

    def edge_share(self, beside: Mask) -> float:
        """The share of the outer edge that is close to the given cells of others."""
        whole = without_holes(np.pad(self.mask, 1))[1:-1, 1:-1]
        edge = whole & grown(~whole)
        is_close = grown(beside[self.window] & ~whole, max(self.raster.cells(0.3), 2))
        return float(is_close[edge].mean()) if edge.any() else 0.0

    def is_above(self, height_m: float) -> bool:
        """Whether the ground about it mostly lies below a height, as it does about a flat roof."""
        about = grown(self.mask, self.raster.cells(0.8)) & ~self.mask
        return bool(np.count_nonzero(self.layout.floor_m[self.window][about] < height_m) > 0.25 * about.sum())

    def width_m(self, of: Mask) -> float:
        """The widest circle among those of its cells that are given."""
        return 2 * float(ndimage.distance_transform_edt(self.mask & of[self.window]).max()) * self.raster.cell_m

    def outline(self) -> shapely.Polygon:
        """The cells' largest polygon, without the notches of open doors or any hole smaller than a room."""
        parts = polygons_in(outline_of(self.raster, closed(self.mask, self.raster.cells(0.2)))) or [shapely.Polygon()]
        plan = max(parts, key=lambda part: part.area)
        return shapely.Polygon(plan.exterior, [ring for ring in plan.interiors if shapely.Polygon(ring).area > 4])

    def within(self, plan: shapely.Polygon) -> _Patch:
        mask = np.zeros_like(self.mask)
        mask[self.mask] = shapely.contains_xy(plan, *self.raster.centres_m(self.mask).T)
        return _Patch(self.layout, mask, np.array([side.start for side in self.window]))


def find_areas(layout: Layout) -> list[Area]:
    """The covered areas and the yards of a floor."""
    floor = _Floor(layout)
    for patch in _patches(layout, floor.free & floor.cover, _DOORWAY_M, _SMALLEST_ROOM_M2):
        floor.add_covered(patch)
    if layout.is_ground:
        built, left = layout.walls | (floor.numbers > 0), floor.free & ~grown(floor.numbers > 0)
        for patch in _patches(layout, left, _GATEWAY_M, _SMALLEST_YARD_M2):
            floor.add_open(patch, built)
    _link(layout, floor.areas, np.where(floor.outside, len(floor.areas) + 1, floor.numbers))
    return floor.areas


class _Floor:
    """A layout while its areas are found. `numbers` count them from 1 in their cells."""

    def __init__(self, layout: Layout) -> None:
        raster, walls = layout.raster, layout.walls
        self.layout, self.columns_m, self.areas = layout, find_columns(layout), list[Area]()
        self.numbers, self.outside = np.zeros(raster.shape, np.int32), np.zeros(raster.shape, bool)
        self.free, self._beyond, self._lofty = layout.extent & ~walls, ~layout.extent, layout.headroom_m > HEADROOM_M
        self.cover = opened(closed(np.isfinite(layout.headroom_m), raster.cells(0.2)), raster.cells(0.3))
        self._seen = closed(layout.is_seen & ~walls, raster.cells(0.2))
        self._sky = opened(self.free & ~self.cover, raster.cells(0.2))
        self._open_air = self._sky & ~grown(walls, raster.cells(0.2))
        # Upstairs, a floor ends at glass or under a sloping roof as well as at a wall.
        self._bounds = walls if layout.is_ground else walls | self._beyond | ~layout.is_seen | (layout.headroom_m < 1.2)

    def add_covered(self, patch: _Patch) -> None:
        """Add its frames of columns or else, unless it is only eaves or a tree's shade, the whole of it."""
        layout, is_broad = self.layout, patch.width_m(self.cover) > _NARROW_M
        own, seen = patch.share(layout.own), patch.share(self._seen)
        if seen < (0.25 if is_broad else 0.6) or patch.share(self._lofty) < 0.3 or own < 0.1:
            return  # The inside of a thick wall, a loft too low to enter, or a part of another floor.
        plan, walled, open_air = patch.outline(), patch.edge_share(layout.walls), patch.edge_share(self._open_air)
        grid, is_straight = ColumnGrid.through(self._columns_of(plan)), _is_straight(plan)
        is_loose = open_air > 0.1 or plan.area < 0.7 * plan.convex_hull.area
        if grid and is_loose and (is_straight or len(grid.columns_m) >= 4):
            frames = grid.frames(plan, outline_of(patch.raster, layout.walls[patch.window]))
            for part in (max(polygons_in(frame & plan), key=lambda part: part.area) for frame in frames):
                self._add(patch.within(part), part, True)
            if frames:
                return
        is_upstairs = not layout.is_ground and (walled > 0.2 or own > 0.8)
        is_porch = walled > 0.45 and patch.edge_share(self._beyond) < 0.3
        if (walled > 0.8 and (is_broad or open_air < 0.05)) or (is_broad and is_straight and (is_porch or is_upstairs)):
            self._add(patch, plan, True)

    def add_open(self, patch: _Patch, built: Mask) -> None:
        """Add it as a yard if it is built round and more than an alley, or note it as the outside."""
        floor_m = median(self.layout.floor_m[patch.window][patch.mask])
        if patch.share(self._seen) < 0.4 or patch.is_above(floor_m - HEADROOM_M):
            return
        if patch.edge_share(built) < (0.75 if patch.area_m2 > 30 else 0.9):
            self.outside[patch.window] |= patch.mask & (patch.edge_share(self._beyond) > 0.05)
        elif (width_m := patch.width_m(self._sky)) >= 2.0 and (width_m > 3.0 or patch.area_m2 < 6 * width_m**2):
            self._add(patch, patch.outline(), False)

    def _columns_of(self, plan: shapely.Polygon) -> Floats:
        return self.columns_m[shapely.dwithin(plan, shapely.points(self.columns_m), 0.6)]

    def _add(self, patch: _Patch, plan: shapely.Polygon, is_covered: bool) -> None:
        if plan.area < _SMALLEST_ROOM_M2 or not patch.mask.any():
            return
        layout, walled = self.layout, patch.edge_share(self._bounds)
        # A yard is as high as the eaves about it.
        over_m = layout.headroom_m[patch.window][patch.mask if is_covered else grown(patch.mask, 3)]
        over_m = over_m[np.isfinite(over_m) & (over_m > HEADROOM_M)]
        floor_m, height_m = median(layout.floor_m[patch.window][patch.mask]), median(over_m) if len(over_m) else 2.5
        self.areas.append(Area(plan, floor_m, height_m, is_covered, walled, self._columns_of(plan)))
        self.numbers[patch.window][patch.mask] = len(self.areas)


def _is_straight(plan: shapely.Polygon) -> bool:
    """Whether its edge is mostly long and square, as that of the shade under a tree is not."""
    edges = np.diff(shapely.get_coordinates(plan.exterior), axis=0) @ (1, 1j)
    long = edges[np.abs(edges) > 1.0]
    return bool(abs(np.sum(long**4 / np.abs(long) ** 3)) > 0.6 * plan.exterior.length)


def _spread(numbers: Ints, into: Mask, cells: int) -> Ints:
    """Numbered regions grown through the given cells, never across others."""
    width = numbers.shape[1] + 2
    flat, is_open = np.pad(numbers, 1).ravel(), np.pad(into & (numbers == 0), 1).ravel()
    front = np.flatnonzero(flat.astype(bool) & grown(is_open.reshape(-1, width)).ravel())
    for _ in range(cells):
        done = len(front)
        for step in (1, -1, width, -width):  # Each from the last one's cells too, so that corners grow square.
            fresh = front[is_open[front + step]]
            flat[fresh + step], is_open[fresh + step] = flat[fresh], False
            front = np.append(front, fresh + step)
        front = front[done:]
    return flat.reshape(-1, width)[1:-1, 1:-1]


def _patches(layout: Layout, mask: Mask, neck_m: float, least_m2: float) -> Iterator[_Patch]:
    """The mask's connected parts, cut at necks. What is narrower all along, as a passage is, is a part of its own."""
    raster = layout.raster
    reach = raster.cells(neck_m / 2)
    numbers, count = ndimage.label(~grown(~mask, reach))
    numbers = _spread(numbers, mask, reach)
    narrow, _ = ndimage.label(opened(mask & (numbers == 0), raster.cells(0.3)))
    narrow[(np.bincount(narrow.ravel()) * raster.cell_m**2 < least_m2)[narrow]] = 0
    numbers = _spread(np.where(narrow > 0, narrow + count, numbers), mask, raster.cells(0.3))
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        if box and (own := numbers[box] == number).sum() * raster.cell_m**2 >= least_m2:
            yield _Patch(layout, own, np.array([side.start for side in box]))


def _link(layout: Layout, areas: list[Area], numbers: Ints) -> None:
    """Note the ways on foot. `numbers` count the areas from 1, and then the outside."""
    raster, ends = layout.raster, [None, *areas, None]
    walkable = layout.extent & ~grown(layout.barriers)
    numbers = _spread(numbers * walkable, walkable, raster.cells(_THICKEST_WALL_M / 2))
    pairs = np.hstack([[view[:-1].ravel(), view[1:].ravel()] for view in (numbers, numbers.T)])
    pairs = np.sort(pairs[:, (pairs[0] != pairs[1]) & pairs.all(axis=0)], axis=0)
    for (first, second), count in zip(*map(np.transpose, np.unique(pairs, axis=1, return_counts=True))):
        one, other, width_m = areas[first - 1], ends[second], (count + 2) * raster.cell_m
        if width_m >= 0.55 and (other is None or abs(one.floor_m - other.floor_m) < HEADROOM_M):
            one.ways_m[other] = width_m
            if other:
                other.ways_m[one] = width_m
