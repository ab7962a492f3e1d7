"""A cloud too large for memory, sorted by place into files and merged to one point, a grain, in each small voxel.

A bucket is a box of the plan with a few hundred thousand points. A tile is a run of buckets with a halo around it.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hbim.clouds.tables import Table, as_cloud, joined, load_table, merged, save_table, taken
from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints
from hbim.core.cloud import Cloud, Frame, Whole
from hbim.core.progress import step
from hbim.core.resources import current, scratch_folder
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.boxes import Boxes, Node, places_in_order
from hbim.geometry.density import sample_rows
from hbim.geometry.frames import Grid
from hbim.geometry.voxels import voxelise

_BUCKETS_PER_TILE = 8
_MOST_BUCKETS = 20_000
_WEIGHED_EVERY = 128


@dataclass(frozen=True, slots=True)
class Tile:
    """Where a tile's grains are kept: it holds paths and a box, never points. Its own buckets come first."""

    files: tuple[Path, ...]
    own: Node
    halo_m: float
    frame: Frame
    whole: Whole

    def read(self) -> tuple[Cloud, Table, int]:
        """The grains, their other columns, and how many of them come before the halo."""
        tables = thread_map(self._read, range(len(self.files)))
        own = sum(len(table["xyz_m"]) for table in tables[: len(self.own.leaves)])
        return *as_cloud(joined(tables), self.frame, self.whole), own

    def _read(self, number: int) -> Table:
        table = load_table(self.files[number])
        if number < len(self.own.leaves):
            return table
        return taken(table, np.flatnonzero(self.own.holds(_grid(self.whole).place(table["xyz_m"]), self.halo_m)))


class Store:
    """Grains are numbered bucket by bucket. `more` columns take the value of one of the grain's points."""

    def __init__(
        self, folder: Path, cloud: Cloud, whole: Whole, grain_m: float, more: Mapping[str, Array], merges: bool
    ) -> None:
        """Unless it `merges`, every point is a grain, and `grain_m` only says where buckets may be cut."""
        self.folder, self.frame, self.whole, self.grain_m = folder, cloud.frame, whole, grain_m
        self._grid, self._merges = _grid(whole), merges
        self._bucket_points = max(current().most_tile_points // _BUCKETS_PER_TILE, len(cloud) // _MOST_BUCKETS, 1)
        sample_m = sample_rows(cloud.xyz_m, 400 * (len(cloud) // self._bucket_points + 250))
        most = self._bucket_points * len(sample_m) / len(cloud)
        self.boxes = Boxes(self._grid.place(sample_m)[:, :2], most, grain_m, 64 * grain_m)
        self.buckets = range(len(self.boxes.leaves))
        self._bucket_of_point = spill.zeros(len(cloud), np.uint16)
        table = cloud.columns() | dict(more)
        with step("Sorting the points into tiles", len(row_blocks(len(cloud), spill.BLOCK_ROWS))) as advance:
            counts = np.zeros(len(self.buckets), np.int64)
            for rows in spill.blocks(len(cloud)):
                counts += self._deal(table, rows)
                advance()
        self._first_points = np.r_[0, np.cumsum(counts)]
        with step("Arranging the tiles", len(self.buckets)) as advance:
            merged = thread_map(lambda bucket: (self._merge(bucket, table), advance())[0], self.buckets)
        self.starts = np.r_[0, np.cumsum([count for count, _ in merged])]
        self._weighed = np.concatenate([weighed for _, weighed in merged])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def read(self, bucket: int, *names: str) -> Table:
        """A bucket's grains: all their columns, or those named."""
        return load_table(self._path(bucket, "grains.npz"), names)

    def rows_of(self, buckets: range) -> slice:
        """The grains of a run of buckets."""
        return slice(int(self.starts[buckets.start]), int(self.starts[buckets.stop]))

    def tiles(self, halo_m: float, most: float, by_cells: bool = True) -> list[Tile]:
        """The fewest tiles that each cost no more than `most` usual points. Each grain is one tile's own.

        Unless cost goes `by_cells`, as the forest's does, each grain counts as one.
        """
        boxes_m = np.array([leaf.box_m for leaf in self.boxes.leaves])

        def cut(node: Node, weighed: Floats) -> Iterator[Tile]:
            weighed, reach_m = weighed[node.holds(weighed, halo_m)], halo_m
            if weighed[:, 2].sum() > most and node.children:
                for child in node.children:
                    yield from cut(child, weighed)
                return
            while weighed[node.holds(weighed, reach_m), 2].sum() > most and reach_m > self.grain_m:
                reach_m *= 0.8
            is_near = (boxes_m[:, 0] < node.box_m[1] + reach_m) & (boxes_m[:, 1] > node.box_m[0] - reach_m)
            others = [bucket for bucket in np.flatnonzero(is_near.all(axis=1)).tolist() if bucket not in node.leaves]
            files = tuple(self._path(bucket, "grains.npz") for bucket in (*node.leaves, *others))
            yield Tile(files, replace(node, children=()), reach_m, self.frame, self.whole)

        return list(cut(self.boxes.root, self._weighed[:, [0, 1, 2 if by_cells else 3]]))

    def spread(self, columns: Sequence[Array]) -> list[Array]:
        """From a value for each grain to one for each point, in the cloud's order."""
        count = len(self._bucket_of_point)
        by_bucket = [spill.zeros((count, *values.shape[1:]), values.dtype) for values in columns]

        def expand(bucket: int) -> None:
            grain_of_point = self.starts[bucket] + np.fromfile(self._path(bucket, "members"), np.int32)
            for values, out in zip(columns, by_bucket):
                out[self._first_points[bucket] : self._first_points[bucket + 1]] = values[grain_of_point]

        with step("Returning to the points' order"):
            for some in spill.blocks(len(self.buckets), _BUCKETS_PER_TILE):
                thread_map(expand, self.buckets[some])
            spread = [spill.zeros(values.shape, values.dtype) for values in by_bucket]
            next_place = self._first_points[:-1].copy()
            for rows in spill.blocks(count):
                places = places_in_order(self._bucket_of_point[rows], next_place)
                for values, out in zip(by_bucket, spread):
                    np.take(values, places, axis=0, out=out[rows], mode="clip")
        return spread

    def _path(self, bucket: int, name: str) -> Path:
        return self.folder / f"{bucket}.{name}"

    def _deal(self, table: Table, rows: slice) -> Ints:
        """Append some points to their buckets' files, and count them."""
        self._bucket_of_point[rows] = buckets = np.concatenate(
            thread_map(
                lambda some: self.boxes.leaf_of(self._grid.place(table["xyz_m"][rows][some])),
                row_blocks(rows.stop - rows.start),
            )
        )
        counts = np.bincount(buckets, minlength=len(self.buckets))
        starts, order = np.r_[0, np.cumsum(counts)], np.empty(len(buckets), np.int64)
        order[places_in_order(buckets, starts[:-1].copy())] = np.arange(len(buckets))

        def append(bucket: int) -> None:
            for name, values in table.items():
                with self._path(bucket, f"{name}.raw").open("ab") as file:
                    file.write(values[rows].take(order[starts[bucket] : starts[bucket + 1]], axis=0).data)

        thread_map(append, np.flatnonzero(counts).tolist())
        return counts

    def _merge(self, bucket: int, model: Table) -> tuple[int, Floats]:
        """Replace a bucket's points by grains. Returns their count, and some with the cost of those they stand for."""
        tables, count = [taken(model, slice(0, 0))], 0
        weighed: list[Floats] = [np.empty((0, 4))]
        points = int(self._first_points[bucket + 1] - self._first_points[bucket])
        with self._path(bucket, "members").open("wb") as members:
            # Only a heap of points on one spot makes a bucket too large to merge at once.
            for rows in row_blocks(points, 4 * self._bucket_points):
                table = {name: self._raw(bucket, name, values, rows) for name, values in model.items()}
                grain_of_point: Ints = np.arange(rows.stop - rows.start, dtype=np.int32)
                cost = float(len(grain_of_point))
                if self._merges:
                    voxels = voxelise(self._grid.place(table["xyz_m"]), self.grain_m)
                    table, grain_of_point = merged(table, voxels), voxels.of_member
                    # The forest's memory goes by grains and by cells of 4 x 4 x 4, of which foliage has many more.
                    cost = 0.45 * len(voxels) + 4.2 * len(voxels.coarser.coarser)
                tables.append(table)
                members.write((grain_of_point + count).data)
                count += len(table["xyz_m"])
                plan_m = self._grid.place(table["xyz_m"][::_WEIGHED_EVERY])
                shares = np.tile((cost, len(table["xyz_m"])), (len(plan_m), 1)) / len(plan_m)
                weighed.append(np.hstack([plan_m[:, :2], shares]))
        save_table(joined(tables), self._path(bucket, "grains.npz"))
        for name in model:
            self._path(bucket, f"{name}.raw").unlink(missing_ok=True)
        return count, np.concatenate(weighed, dtype=np.float32)

    def _raw(self, bucket: int, name: str, model: Array, rows: slice) -> Array:
        width, path = math.prod(model.shape[1:]), self._path(bucket, f"{name}.raw")
        values = np.fromfile(
            path, model.dtype, (rows.stop - rows.start) * width, offset=rows.start * width * model.itemsize
        )
        return values.reshape(-1, *model.shape[1:])


@contextmanager
def stored(
    cloud: Cloud, whole: Whole, grain_m: float, more: Mapping[str, Array] | None = None, merges: bool = True
) -> Iterator[Store]:
    """The cloud's store, in a scratch folder that is removed at the end."""
    with scratch_folder() as folder:
        yield Store(folder, cloud, whole, grain_m, more or {}, merges)


def _grid(whole: Whole) -> Grid:
    return Grid(whole.origin_m, whole.axes)
