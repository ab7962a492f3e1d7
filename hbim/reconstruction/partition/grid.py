"""The column grid, and the halls and walks that its bays make up."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import shapely
from scipy import ndimage
from scipy.spatial import KDTree

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.frames import turn
from hbim.geometry.rasters import grown
from hbim.reconstruction.partition.layouts import Layout

_THICKEST_M = 1.4
_BAY_M = (1.0, 8.0)
_IN_LINE_M = 0.3
_BEARING_M = 0.55  # How far a bay's corner may be from the column or wall that carries it.
_MOST_LINES = 16  # That one hall is sought across.
_SAMPLE_M = 0.2
_SMALLEST_M2 = 4.0


def find_columns(layout: Layout) -> Floats:
    """(n, 2): the centres of slender shafts under cover that have another within a bay's length."""
    raster = layout.raster
    shaft, _ = ndimage.label(grown(layout.shafts))
    centres_m, rim = [], raster.cells(0.4)
    for box in ndimage.find_objects(shaft):
        low, high = np.array([(side.start, side.stop) for side in box]).T
        sizes_m = (high - low - 2) * raster.cell_m
        is_slender = sizes_m.max() <= min(_THICKEST_M, 2 * sizes_m.min() + 0.25)
        about = tuple(slice(max(side.start - rim, 0), side.stop + rim) for side in box)
        # A strand of foliage or a scrap of wall has more of the like about it, or no floor.
        ring = shaft[about] == 0
        is_clear = ring.any() and layout.barriers[about][ring].mean() < 0.1 and layout.is_seen[about][ring].mean() > 0.3
        if is_slender and (is_clear or layout.knows_columns) and np.isfinite(layout.headroom_m[box]).mean() > 0.7:
            centres_m.append(raster.low_m + (low + high) / 2 * raster.cell_m)
    found_m = np.reshape(centres_m, (-1, 2))
    return found_m[np.unique(_neighbours(found_m))]


def _neighbours(columns_m: Floats) -> Ints:
    pairs = KDTree(columns_m).query_pairs(_BAY_M[1], output_type="ndarray")
    return pairs[np.hypot(*(columns_m[pairs[:, 0]] - columns_m[pairs[:, 1]]).T) > _BAY_M[0]]


@dataclass(frozen=True, slots=True)
class ColumnGrid:
    """`columns_m` are (n, 2) along the grid, which is turned by `angle` radians."""

    angle: float
    columns_m: Floats

    @classmethod
    def through(cls, columns_m: Floats) -> ColumnGrid | None:
        """The grid that puts most neighbours in line, without the columns that are in line with none."""
        pairs = _neighbours(columns_m)
        if len(pairs) == 0:
            return None
        spans = (columns_m[pairs[:, 0]] - columns_m[pairs[:, 1]]) @ (1, 1j)
        # The walls' own direction comes first, and so wins a tie with the diagonals. A few columns get no other.
        angles = np.radians(sorted(np.arange(-45, 45, 0.5), key=abs))[: None if len(columns_m) >= 4 else 1]
        turned = spans * np.exp(-1j * angles)[:, None]
        is_in_line = np.minimum(np.abs(turned.real), np.abs(turned.imag)) < _IN_LINE_M
        best = int((is_in_line / np.abs(spans)).sum(axis=1).argmax())
        lined = spans[is_in_line[best]]
        if len(lined) == 0:
            return None
        angle = float(np.angle(np.sum(lined**4 / np.abs(lined) ** 2))) / 4 if len(columns_m) >= 4 else 0.0
        return cls(angle, columns_m[np.unique(pairs[is_in_line[best]])] @ turn(angle)[:2, :2])

    def frames(self, plan: shapely.Polygon, walls: shapely.Geometry) -> list[shapely.Polygon]:
        """Rectangles of whole bays within the plan, largest first. Each corner is on a column or a wall."""
        axes = turn(self.angle)[:2, :2]
        plan, walls = shapely.transform([plan, walls], lambda xy_m: xy_m @ axes)
        corners_m, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(walls)), return_index=True)
        edges_m = np.diff(corners_m, axis=0) * (ring[1:] == ring[:-1])[:, None]
        lines_m = []
        for axis in (0, 1):
            is_along = (np.abs(edges_m[:, 1 - axis]) > 1.0) & (np.abs(edges_m[:, axis]) < _IN_LINE_M)
            faces_m = (corners_m[:-1] + edges_m / 2)[is_along, axis]
            own_m = lines_through(self.columns_m[:, axis])
            apart = np.abs(faces_m[:, None] - own_m).min(axis=1) > _BEARING_M
            lines_m.append(np.sort(np.append(own_m, lines_through(faces_m[apart]))))
        crossings_m = np.stack(np.meshgrid(*lines_m, indexing="ij"), axis=-1)
        on_column = KDTree(self.columns_m).query(crossings_m)[0] < _BEARING_M
        crossings = shapely.points(crossings_m)
        is_borne = on_column | shapely.dwithin(walls, crossings, _BEARING_M)
        boxes_m = _boxes_m(lines_m, is_borne, on_column & ~shapely.dwithin(walls, crossings, _IN_LINE_M))
        return [shapely.transform(shapely.box(*box_m), lambda uv_m: uv_m @ axes.T) for box_m in _fitting(boxes_m, plan)]


def lines_through(places_m: Floats) -> Floats:
    """The middle of each group of places that are in line, in order."""
    ordered_m = np.sort(places_m)
    groups = np.split(ordered_m, np.flatnonzero(np.diff(ordered_m) > _IN_LINE_M) + 1)
    return np.array([group.mean() for group in groups if len(group)])


def _boxes_m(lines_m: list[Floats], is_borne: Mask, is_free: Mask) -> Floats:
    """(n, 4): each rectangle with four borne corners and two or more columns that stand free."""
    boxes_m = []
    for first, last in combinations(range(len(lines_m[0])), 2):
        rows = np.flatnonzero(is_borne[first] & is_borne[last])
        if last - first > _MOST_LINES or lines_m[0][last] - lines_m[0][first] < _BAY_M[0]:
            continue
        columns = np.append(0, is_free[first : last + 1].sum(axis=0).cumsum())
        boxes_m += [
            (lines_m[0][first], lines_m[1][low], lines_m[0][last], lines_m[1][high])
            for low, high in combinations(rows, 2)
            if high - low <= _MOST_LINES
            and lines_m[1][high] - lines_m[1][low] >= _BAY_M[0]
            and columns[high + 1] - columns[low] >= 2
        ]
    return np.reshape(boxes_m, (-1, 4))


def _fitting(boxes_m: Floats, plan: shapely.Polygon) -> list[Floats]:
    """Take the largest box that lies within the plan, and again from what is left."""
    low_m, high_m = np.reshape(plan.bounds, (2, 2)) + np.array([[-1.0], [1.0]])
    u_m, v_m = (np.arange(low + _SAMPLE_M / 2, high, _SAMPLE_M) for low, high in zip(low_m, high_m))
    free = shapely.contains_xy(plan, u_m[:, None], v_m)
    # Walls stand on the grid's lines, so a box is tested without its rim.
    inner_m = boxes_m + np.array([1, 1, -1, -1]) * 0.35 - np.tile(low_m, 2)
    u0, v0, u1, v1 = np.clip(np.round(inner_m / _SAMPLE_M).astype(int), 0, free.shape * 2).T
    areas_m2, cells = np.prod(boxes_m[:, 2:] - boxes_m[:, :2], axis=1), (u1 - u0) * (v1 - v0)
    sums = np.pad(free.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    is_left = sums[u1, v1] - sums[u0, v1] - sums[u1, v0] + sums[u0, v0] > 0.93 * cells
    is_left &= areas_m2 >= _SMALLEST_M2
    taken = []
    while is_left.any():
        taken.append(boxes_m[(areas_m2 * is_left).argmax()])
        shared_m = np.minimum(boxes_m[:, 2:], taken[-1][2:]) - np.maximum(boxes_m[:, :2], taken[-1][:2])
        is_left &= shared_m.min(axis=1) < 1e-6
    return taken
