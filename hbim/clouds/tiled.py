"""Do a job that needs only each point's surroundings on a cloud of any size."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hbim.clouds.store import Table, Tile, stored
from hbim.clouds.whole import spacing_of, whole_of
from hbim.core import spill
from hbim.core.arrays import Array, Mask
from hbim.core.cloud import Cloud, Whole
from hbim.core.files import staged_file
from hbim.core.resources import current
from hbim.core.tasks import running

Job = Callable[..., Sequence[Array]]
_PART_TILES, _PART_GRAIN_M, _PART_HALO_M = 8, 0.018, 1.5


def by_tiles(
    description: str,
    job: Job,
    cloud: Cloud,
    halo_m: float,
    voxel_m: float,
    more: Mapping[str, Array] | None = None,
    arguments: Callable[[Path | None], tuple[Any, ...]] = lambda _: (),
) -> Sequence[Array]:
    """`job(cloud, more, *arguments(folder))`, which returns arrays with a row for each point.

    A large cloud goes to it in tiles with a halo, and no tile's border passes through a voxel of `voxel_m`. The folder,
    None for a small cloud, is for arguments that go to a cluster `by_path`.
    """
    if len(cloud) <= current().tile_points:
        return job(cloud, more or {}, *arguments(None))
    with stored(cloud, Whole(0.0, np.zeros(3), np.eye(3), None), voxel_m, more, merges=False) as store:
        tiles, shared = store.tiles(halo_m, current().tile_points), arguments(store.folder)
        tasks = [(job, tile, store.folder / f"{number}.result.npz", *shared) for number, tile in enumerate(tiles)]
        columns: list[Array] = []
        with running(description, _do, tasks, store.folder) as paths:
            for path, tile in zip(paths, tiles):
                with np.load(path) as arrays:
                    found = list(arrays.values())
                path.unlink()
                columns = columns or [spill.zeros((len(store), *each.shape[1:]), each.dtype) for each in found]
                for values, each in zip(columns, found):
                    values[store.rows_of(tile.own.leaves)] = each
                spill.release()
        return store.spread(columns)


def _do(job: Callable[..., Sequence[Array]], tile: Tile, path: Path, *arguments: Any) -> Path:
    cloud, more, own = tile.read()
    with staged_file(path) as staged:
        np.savez(staged, *(values[:own] for values in job(cloud, more, *arguments)))
    return path


def working_rows(cloud: Cloud) -> Mask:
    """One point to each small voxel, in tiles spread over the site if those are still too many: always the same."""
    most = current().most_tile_points
    numbers: Table = {"row": spill.computed(lambda rows: np.arange(rows.start, rows.stop), len(cloud))}
    is_chosen, count = spill.zeros(len(cloud), bool), 0
    with stored(cloud, whole_of(cloud, spacing_of(cloud), _PART_GRAIN_M), _PART_GRAIN_M, numbers) as store:
        tiles = store.tiles(_PART_HALO_M, np.inf if len(store) <= most else most / _PART_TILES)
        for number in np.argsort(np.arange(len(tiles)) * 0.618034 % 1).tolist():
            rows = tiles[number].read()[1]["row"]
            if count and count + len(rows) > most:
                break
            is_chosen[rows], count = True, count + len(rows)
            spill.release()
    return is_chosen
