"""Choose as many of a cloud's points as fit in memory: evenly over all of it, or densely in some of its tiles."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np

from hbim.clouds.store import Store, stored
from hbim.clouds.whole import spacing_of, whole_of
from hbim.core import spill
from hbim.core.arrays import Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.resources import current
from hbim.geometry.voxels import voxelise

_GRAIN_M = 0.018
_LEAST_GROWTH = 1.15
_PART_TILES, _PART_HALO_M = 8, 1.5


def fitting_voxel(count_in: Callable[[float], int], count: int, most: int, spacing_m: float) -> tuple[float, int]:
    """A voxel size that leaves at most `most` of `count` points, or 0 if they fit, and how many it leaves."""
    size_m = 0.0
    while count > most:
        # Points lie on surfaces, so their number falls with the square of the size.
        size_m = max(size_m, spacing_m) * max(np.sqrt(count / most), _LEAST_GROWTH)
        count = count_in(size_m)
    return size_m, count


def thinned(cloud: Cloud, most: int) -> tuple[Mask, Ints]:
    """Which points to keep, at most `most`, and for every point the place among those of the one that stands for it."""
    with _numbered(cloud) as store:

        def groups(bucket: int, size_m: float) -> tuple[Ints, Ints]:
            """The bucket's points that are kept, and each grain's among them."""
            table = store.read(bucket, "xyz_m", "row")
            if not (size_m and len(table["row"])):
                return table["row"], np.arange(len(table["row"]))
            voxels = voxelise(table["xyz_m"], size_m)
            return table["row"][voxels.first], voxels.of_member

        size_m, _ = fitting_voxel(
            lambda size_m: sum(len(groups(bucket, size_m)[0]) for bucket in store.buckets),
            len(store), most, max(store.whole.spacing_m, _GRAIN_M),
        )  # fmt: skip
        kept = np.sort(np.concatenate([groups(bucket, size_m)[0] for bucket in store.buckets]))
        is_kept, places = spill.zeros(len(cloud), bool), spill.zeros(len(store), np.int32)
        for bucket in store.buckets:
            rows, of_grain = groups(bucket, size_m)
            is_kept[rows] = True
            places[store.rows_of(range(bucket, bucket + 1))] = np.searchsorted(kept, rows)[of_grain]
            spill.release()
        return is_kept, store.spread([places])[0]


def working_rows(cloud: Cloud) -> Mask:
    """One point to each small voxel, in tiles spread over the site if those are still too many: always the same."""
    most = current().most_tile_points
    is_chosen, count = spill.zeros(len(cloud), bool), 0
    with _numbered(cloud) as store:
        tiles = store.tiles(_PART_HALO_M, np.inf if len(store) <= most else most / _PART_TILES)
        for number in np.argsort(np.arange(len(tiles)) * 0.618034 % 1).tolist():
            rows = tiles[number].read()[1]["row"]
            if count and count + len(rows) > most:
                break
            is_chosen[rows], count = True, count + len(rows)
            spill.release()
    return is_chosen


def _numbered(cloud: Cloud) -> AbstractContextManager[Store]:
    """A store whose grains each have the `row` of one of their points."""
    numbers = spill.computed(lambda rows: np.arange(rows.start, rows.stop), len(cloud))
    return stored(cloud, whole_of(cloud, spacing_of(cloud), _GRAIN_M), _GRAIN_M, {"row": numbers})
