"""Points in levels of detail, on disk, for any number of them.

Each point is in exactly one node, and a node adds detail to its ancestors. Chunks are sorted into Morton order and
spilled, so that a cube of space is one stretch of each. The tree then grows from the leaves: every cube hands its
parent one point from each of the parent's voxels and keeps the rest.
"""

import heapq
import json
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.errors import HbimError
from hbim.geometry.voxels import HALF_SPAN, morton_keys

_FORMAT = {"format": "hbim-octree", "format_version": 1}
_FINEST_M = 1 / 64  # The keys then reach 10 km from the origin. Points beyond are kept, in the outermost cubes.
_TOP = 21  # A cube of level n is 2**n finest voxels wide.
_GRID = 7  # A cube is sampled on a grid 2**7 voxels wide.
# A third of the way across every cube, so that the site, which is about the origin, does not straddle the large ones.
_SHIFT_M = _FINEST_M * HALF_SPAN / 3


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """`count` points, which lie about `spacing_m` apart when drawn with their ancestors' (or closer, in a leaf).

    `box_m` is (2, 3): the least and greatest coordinates of its points and of all its descendants'.
    """

    start: int
    count: int
    spacing_m: float
    box_m: Floats
    children: tuple[Node, ...]

    def walk(self) -> list[Node]:
        """Itself and its descendants, breadth first."""
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes


@dataclass(frozen=True, slots=True)
class Octree:
    """A tree in a folder. Any number of threads may read it."""

    folder: Path
    dtype: np.dtype
    root: Node

    def read(self, node: Node) -> Array:
        """A node's own points, with the fields that they came with."""
        return np.fromfile(self.folder / "points.bin", self.dtype, node.count, offset=node.start * self.dtype.itemsize)

    def select(self, most_points: int, need: Callable[[Node], float] = lambda node: node.spacing_m) -> list[Node]:
        """The root, then the nodes of greatest `need` that fit the budget, parents first. A need of 0 is left out."""
        chosen: list[Node] = []
        waiting = [(0.0, 0, self.root)]
        while waiting:
            node = heapq.heappop(waiting)[2]
            most_points -= node.count
            if chosen and most_points < 0:
                break
            chosen.append(node)
            for child in node.children:
                if (wanted := need(child)) > 0:
                    heapq.heappush(waiting, (-wanted, child.start, child))
        return chosen


def build_octree(
    chunks: Iterable[Array], folder: Path, *, node_points: int = 50_000, held_points: int = 2_000_000
) -> Octree:
    """Sort structured arrays, whose field `xyz_m` is local float32 metres, into an existing folder.

    A leaf has at most `node_points`. Memory holds one chunk, or `held_points`; the disk briefly holds the points twice.
    """
    (folder / "nodes.json").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch, (folder / "points.bin").open("wb") as file:
        spill = _Spill(Path(scratch))
        for chunk in chunks:
            spill.add(chunk)
        if not spill.runs:
            raise HbimError("There are no points to show. Check that the scan is the one that the model was made from.")
        grower = _Grower(spill, file, node_points, held_points)
        top = grower.spilled(_TOP, 0, np.array(spill.runs))
        root = grower.node(top.points, _TOP, top.nodes) if len(top.points) else top.nodes[0]
    header = _FORMAT | {"dtype": dtype_to_descr(spill.dtype), "root": _as_data(root)}
    (folder / "nodes.json").write_text(json.dumps(header), encoding="utf-8")  # Last, to mark the tree as whole.
    return Octree(folder, spill.dtype, root)


def open_octree(folder: Path) -> Octree | None:
    """The tree built there earlier, or None if there is no whole one of this format."""
    try:
        header = json.loads((folder / "nodes.json").read_bytes())
        tree = Octree(folder, descr_to_dtype(header["dtype"]), _from_data(header["root"]))
        is_whole = (folder / "points.bin").stat().st_size == (tree.root.start + tree.root.count) * tree.dtype.itemsize
    except OSError, ValueError, LookupError, TypeError:
        return None
    return tree if is_whole and _FORMAT.items() <= header.items() and not tree.dtype.hasobject else None


@dataclass
class _Spill:
    """Sorted chunks, end to end in two files. `runs` holds the first and last row of each."""

    folder: Path
    dtype: np.dtype = field(default_factory=lambda: np.dtype([]))
    runs: list[tuple[int, int]] = field(default_factory=list)

    def add(self, chunk: Array) -> None:
        if len(chunk):
            keys = morton_keys(chunk["xyz_m"] + np.float32(_SHIFT_M), _FINEST_M)
            order, start = np.argsort(keys), self.runs[-1][1] if self.runs else 0
            for name, values in (("keys", keys), ("points", _opaque(chunk))):
                with (self.folder / name).open("ab") as file:
                    values.take(order).tofile(file)
            self.dtype = chunk.dtype
            self.runs.append((start, start + len(chunk)))

    def cuts(self, start: int, stop: int, edges: Ints) -> Ints:
        """The rows at which a stretch reaches each of some keys."""
        keys = np.memmap(self.folder / "keys", np.int64, "r", 8 * start, (stop - start,))
        return np.r_[start, start + np.searchsorted(keys, edges), stop]

    def merged(self, stretches: Ints) -> tuple[Ints, Array]:
        """The keys and the opaque points of some stretches, in order."""
        keys, points = (
            np.concatenate([np.fromfile(self.folder / name, kind, b - a, offset=a * size) for a, b in stretches])
            for name, kind, size in (("keys", "i8", 8), ("points", f"V{self.dtype.itemsize}", self.dtype.itemsize))
        )
        order = np.argsort(keys, kind="stable")  # Which merges sorted runs.
        return keys.take(order), points.take(order)


@dataclass(frozen=True, slots=True)
class _Handed:
    """What a cube gives its parent: points in Morton order, and the nodes that it has written."""

    keys: Ints
    points: Array
    nodes: tuple[Node, ...] = ()


@dataclass
class _Grower:
    spill: _Spill
    file: BinaryIO
    node_points: int
    held_points: int
    written: int = 0
    handed_at_m: dict[Node, float] = field(default_factory=dict)

    def spilled(self, level: int, first_key: int, stretches: Ints) -> _Handed:
        """Grow the cube whose points are in some stretches of the spill."""
        if level == 0 or np.diff(stretches).sum() <= self.held_points:
            return self.held(level, first_key, *self.spill.merged(stretches))
        edges = _octant_keys(level, first_key)
        cuts = np.array([self.spill.cuts(start, stop, edges[1:]) for start, stop in stretches])
        octants = [(int(key), cuts[cuts[:, n] < cuts[:, n + 1], n : n + 2]) for n, key in enumerate(edges)]
        return self.joined(level, [self.spilled(level - 1, key, inside) for key, inside in octants if len(inside)])

    def held(self, level: int, first_key: int, keys: Ints, points: Array) -> _Handed:
        """Grow a cube whose points are in memory."""
        if level == 0 or len(keys) <= self.node_points:
            return self.joined(level, [_Handed(keys, points)])
        edges = _octant_keys(level, first_key)
        cuts = np.r_[np.searchsorted(keys, edges), len(keys)]
        octants = [(int(key), slice(a, b)) for key, a, b in zip(edges, cuts, cuts[1:]) if a < b]
        return self.joined(level, [self.held(level - 1, key, keys[rows], points[rows]) for key, rows in octants])

    def joined(self, level: int, parts: list[_Handed]) -> _Handed:
        """Keep what the parent does not need as a node, unless that is too little to be worth a file or a message."""
        keys, points = np.concatenate([part.keys for part in parts]), np.concatenate([part.points for part in parts])
        below = tuple(node for part in parts for node in part.nodes)
        voxels = keys >> 3 * max(level + 1 - _GRID, 0)
        starts = np.flatnonzero(np.r_[True, voxels[1:] != voxels[:-1], True])
        if len(keys) - len(starts) < self.node_points // 8:
            return _Handed(keys, points, below)
        middles = (starts[:-1] + starts[1:]) // 2
        kept = np.ones(len(keys), bool)
        kept[middles] = False
        return _Handed(keys.take(middles), points.take(middles), (self.node(points.compress(kept), level, below),))

    def node(self, points: Array, level: int, children: tuple[Node, ...]) -> Node:
        """Write points as a node."""
        points.tofile(self.file)
        axes_m = np.ascontiguousarray(points.view(self.spill.dtype)["xyz_m"].T)
        corners_m = np.vstack([axes_m.min(axis=1), axes_m.max(axis=1), *(child.box_m for child in children)])
        box_m = np.array([corners_m.min(axis=0), corners_m.max(axis=0)], np.float64)
        voxel_m = _FINEST_M * 2.0 ** (level - _GRID)
        leaf_m = min(voxel_m, max(float(np.ptp(box_m, axis=0).max()), _FINEST_M) / 2**_GRID)
        spacing_m = max((self.handed_at_m[child] for child in children), default=leaf_m)
        node = Node(self.written, len(points), spacing_m, box_m, children)
        self.handed_at_m[node] = 2 * voxel_m
        self.written += len(points)
        return node


def _octant_keys(level: int, first_key: int) -> Ints:
    return first_key + (np.arange(8) << 3 * (level - 1))


def _opaque(points: Array) -> Array:
    """As plain bytes, records are copied whole instead of field by field."""
    return np.ascontiguousarray(points).view(f"V{points.dtype.itemsize}")


def _as_data(node: Node) -> list[Any]:
    return [node.start, node.count, node.spacing_m, node.box_m.tolist(), [_as_data(child) for child in node.children]]


def _from_data(data: list[Any]) -> Node:
    start, count, spacing_m, box_m, children = data
    return Node(start, count, spacing_m, np.array(box_m), tuple(map(_from_data, children)))
