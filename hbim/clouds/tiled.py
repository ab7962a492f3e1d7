"""Do a job that needs only each point's surroundings on a cloud of any size."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hbim.clouds.store import Tile, stored
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.cloud import Cloud, Whole
from hbim.core.files import staged_file
from hbim.core.resources import current
from hbim.core.tasks import running

Job = Callable[..., Sequence[Array]]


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
