"""Does a scan stand on y rather than z? Floors, roofs and doorways tell; proportions only hint."""

import numpy as np

from hbim.clouds.patches import flat_patches
from hbim.core.arrays import Floats
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.density import body_bounds_m, sample_rows
from hbim.geometry.eigen import CENTRE, NORMAL

Y, Z = 1, 2
_STOREY_M = (2.2, 3.6)
_TALLEST_FACADE_M = 60.0
_FEWEST_PATCHES = 100
_JAMB_REACH_M = 0.35  # The cells beside a wall are never counted as open, so a doorway's strip stops short of it.


def signs_of_y_up(xyz_m: Floats) -> tuple[str, bool] | None:
    """What suggests that y is up, and whether that is sure enough to stop; None when nothing does."""
    sample_m = sample_rows(xyz_m, 300_000)
    patches, size_m = flat_patches(sample_m, len(sample_m))
    low_m, high_m = body_bounds_m(sample_m)
    sides_m = high_m - low_m
    if len(patches) < _FEWEST_PATCHES or sides_m.min() < _STOREY_M[0]:
        return None
    heights, facing = (patches[:, CENTRE] - low_m) / sides_m, np.abs(patches[:, NORMAL])
    floor = {axis: _floor_share(patches, size_m, axis) for axis in (Y, Z)}
    if sides_m[Z] > _TALLEST_FACADE_M and min(sides_m[0], sides_m[Z]) > 2.5 * sides_m[Y]:
        return f"it is {sides_m[Z]:.0f} m high and only {sides_m[Y]:.0f} m deep, like a landscape on edge", True
    # A facade that faces along y is one great "floor" too, but has few walls standing on it.
    if floor[Y] < 0.5 or (facing[:, Y] < 0.2).mean() < 0.2:
        return None
    if floor[Z] < 0.2 and (facing[:, Z] < 0.2).mean() < 0.85:
        return "it has a floor across y and none across z", True
    roofs = {axis: _has_roof(heights[:, axis], facing[:, axis]) for axis in (Y, Z)}
    if roofs[Y] != roofs[Z]:
        return ("its roofs or vaults rise along y", True) if roofs[Y] else None
    doors = {axis: _has_doorway(sample_m - low_m, axis) for axis in (Y, Z)}
    if doors[Y] != doors[Z]:
        return ("its doorways stand along y", True) if doors[Y] else None
    is_closed = ((facing[:, Z] > 0.9) & (heights[:, Z] > 0.3)).mean() > 0.05
    if is_closed and sides_m[Z] > 1.2 * sides_m[Y] and sides_m[0] > sides_m[Y]:
        # Towers and narrow houses have these proportions too, so only the plainest cases stop.
        is_sure = sides_m[0] > 1.5 * sides_m[Y] and (sides_m[Y] < _STOREY_M[1] or sides_m[Z] > 2.5 * sides_m[Y])
        return f"it is {sides_m[Z]:.1f} m high and only {sides_m[Y]:.1f} m deep", bool(is_sure)
    return None


def _floor_share(patches: Floats, size_m: float, axis: int) -> float:
    """Seen from below along an axis, the share of the outline where the first surface is level."""
    patches = patches[np.argsort(patches[:, axis])]
    cells = np.floor(np.delete(patches[:, CENTRE], axis, axis=1) / (2 * size_m)).astype(np.int64)
    cell = np.unique(cells @ (1 << 32, 1), return_inverse=True)[1]
    lowest_m = patches[np.unique(cell, return_index=True)[1], axis]
    is_floor = (np.abs(patches[:, NORMAL][:, axis]) > 0.97) & (patches[:, axis] < lowest_m[cell] + size_m)
    return len(np.unique(cell[is_floor])) / len(lowest_m)


def _has_roof(height: Floats, facing: Floats) -> bool:
    is_sloping = (facing > 0.4) & (facing < 0.95)
    return bool(is_sloping.mean() > 0.05 and np.quantile(height[is_sloping], 0.25) > 0.5)


def _has_doorway(above_m: Floats, axis: int) -> bool:
    """Whether some strip between two jambs has wall overhead, and nothing from the floor up to 1.7 m."""
    cell_m, height_m = 0.1, above_m[:, axis]
    plan_m = np.delete(above_m, axis, axis=1)
    cells = np.floor(plan_m / cell_m + 0.5).astype(np.int64) @ (1 << 32, 1)
    is_low = (height_m > 0.15) & (height_m < 1.7)
    blocked = np.unique(cells[is_low])
    blocked = np.unique(blocked[:, None] + [x + y for x in (-1 << 32, 0, 1 << 32) for y in (-1, 0, 1)])
    lintel = np.intersect1d(cells[(height_m > 2) & (height_m < 2.3)], cells[(height_m > 2.4) & (height_m < 2.7)])
    open_m = plan_m[np.isin(cells, np.setdiff1d(lintel, blocked)) & (height_m > 2) & (height_m < 2.7)]
    if not len(open_m):
        return False
    cluster, low_m = connected_clusters(np.pad(open_m, ((0, 0), (0, 1))), cell_m), plan_m[is_low]
    return any(_is_doorway(open_m[cluster == number], low_m) for number in np.argsort(-np.bincount(cluster))[:20])


def _is_doorway(strip_m: Floats, low_m: Floats) -> bool:
    """In plan. Seen along the wrong axis a table top is such a strip too, but it has no jambs."""
    sides_m = np.ptp(strip_m, axis=0)
    if not (0.35 < sides_m.max() < 2 and sides_m.min() < 0.6 * sides_m.max()):
        return False
    along_m = strip_m[:, sides_m.argmax()]
    ends_m = strip_m[[along_m.argmin(), along_m.argmax()]]
    return all((np.hypot(*(low_m - end_m).T) < _JAMB_REACH_M).any() for end_m in ends_m)
