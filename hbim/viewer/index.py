"""The subject's points in levels of detail. They are sorted in the background, and a preview grows meanwhile."""

import json
import logging
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from hbim.clouds.part import spread_rows
from hbim.core.arrays import Array, Floats, Ints
from hbim.core.errors import HbimError
from hbim.geometry.density import spacing_m
from hbim.geometry.octree import Node, Octree, build_octree, open_octree
from hbim.viewer.scratch import Scratch
from hbim.viewer.subject import Subject

KEPT_FROM_POINTS = 20_000_000  # A smaller run is sorted in seconds, so nothing is left in its folder.
_KEPT_FOLDER = ".viewer"
_PREVIEW_POINTS = 400_000
_STEP_M = 0.5


def label_pairs(points: Array) -> Ints:
    """Each point's class and concept as one number."""
    return points["class_id"].astype(np.uint32) << 16 | points["concept_id"]


def tally(pairs: Ints) -> Counter[int]:
    return Counter(dict(zip(*(each.tolist() for each in np.unique(pairs, return_counts=True)))))


def meets(node: Node, box_m: Floats) -> bool:
    return bool((node.box_m[0] <= box_m[1]).all() and (node.box_m[1] >= box_m[0]).all())


class Index:
    """`nodes` are by id: the tree's once it is built, and until then a thin sample of each chunk, with negative ids.

    `counts` are the points of each label pair. `failure` says why the tree will never come.
    """

    def __init__(self, subject: Subject, disk: Path) -> None:
        self.nodes: dict[int, Node] = {}
        self.counts: Counter[int] = Counter()
        self.tree: Octree | None = None
        self.spacing_m, self.points_read, self.failure = 0.0, 0, ""
        self._subject, self._is_closed = subject, False
        self._samples: dict[int, Array] = {}
        self._scratch = Scratch(disk)
        self._thread = threading.Thread(target=self._build, daemon=True)
        self._thread.start()

    def read(self, node: Node) -> Array:
        return self._samples[node.start] if node.start < 0 else self.whole().read(node)

    def whole(self) -> Octree:
        if self.tree is None:
            raise HbimError(self.failure or "The points are still being sorted. Try again in a moment.")
        return self.tree

    def reaching(self, is_wanted: Callable[[Node], bool]) -> list[Node]:
        """The root, and the descendants that pass a test as their ancestors do."""
        return self.whole().select(self._subject.count, is_wanted)

    def floor_m(self, x_m: float, y_m: float, feet_m: float) -> float | None:
        """The height to stand at: a step above `feet_m` at most. None over a void."""
        radius_m = max(0.3, 2 * self.spacing_m)
        box_m = np.add((x_m, y_m, feet_m), [(-radius_m, -radius_m, -4), (radius_m, radius_m, 2 * _STEP_M)])
        xyz_m = self._inside(self.whole(), box_m, finest_m=0.025)
        column, row = ((xyz_m - box_m[0])[:, :2] / (radius_m / 2)).astype(int).clip(0, 3).T
        tops_m = np.full((4, 4), -np.inf)
        np.maximum.at(tops_m, (column, row), xyz_m[:, 2])
        tops_m = tops_m[np.isfinite(tops_m) & (tops_m <= feet_m + _STEP_M)]  # The others hold a wall or furniture.
        return float(np.median(tops_m)) if len(tops_m) > 2 else None

    def close(self) -> None:
        self._is_closed = True
        self._thread.join(2)
        self._scratch.remove()

    def _build(self) -> None:
        try:
            folder = self._kept_folder() or self._scratch.folder
            if (tree := open_octree(folder)) and (folder / "labels.json").exists():
                self.counts = Counter(dict(json.loads((folder / "labels.json").read_bytes())))
            else:
                tree = build_octree(self._previewed(), folder)
                (folder / "labels.json").write_text(json.dumps(list(self.counts.items())), encoding="utf-8")
            nodes = tree.root.walk()
            leaves = [node for node in nodes if not node.children]
            some = leaves[:: max(len(leaves) // 5, 1)]
            self.spacing_m = float(np.median([spacing_m(self._inside(tree, leaf.box_m)) for leaf in some]))
            self.nodes, self.tree = self.nodes | {node.start: node for node in nodes}, tree
        except (HbimError, OSError, ValueError, MemoryError) as error:
            self.failure = f"Only a preview can be shown, since the points could not be sorted: {error}"
            if not self._is_closed:
                logging.getLogger(__name__).warning("%s", self.failure)

    def _kept_folder(self) -> Path | None:
        """Where a large run's tree stays for the next time, unless the run is read-only."""
        if self._subject.folder and self._subject.count >= KEPT_FROM_POINTS:
            folder = self._subject.folder / _KEPT_FOLDER / self._subject.stamp[0]
            with suppress(OSError):
                if not open_octree(folder):
                    shutil.rmtree(folder.parent, ignore_errors=True)
                    folder.mkdir(parents=True)
                return folder
        return None

    def _previewed(self) -> Iterator[Array]:
        for chunk in self._subject.chunks():
            if self._is_closed:
                raise HbimError("The viewer was closed.")
            if len(chunk):
                sample = chunk[spread_rows(len(chunk), 1 + _PREVIEW_POINTS * len(chunk) // self._subject.count)]
                key, axes_m = -1 - len(self._samples), np.ascontiguousarray(sample["xyz_m"].T)
                self._samples[key], self.counts = sample, self.counts + tally(label_pairs(chunk))
                box_m = np.array([axes_m.min(axis=1), axes_m.max(axis=1)], np.float64)
                self.nodes = self.nodes | {key: Node(key, len(sample), 0.0, box_m, ())}
                self.points_read += len(chunk)
            yield chunk

    def _inside(self, tree: Octree, box_m: Floats, finest_m: float = 0.0) -> Floats:
        nodes = tree.select(2_000_000, lambda node: meets(node, box_m) and (node.spacing_m >= finest_m or not finest_m))
        xyz_m = np.concatenate([tree.read(node)["xyz_m"] for node in nodes])
        xyz_m = xyz_m[(xyz_m[:, 0] >= box_m[0, 0]) & (xyz_m[:, 0] <= box_m[1, 0])]
        return xyz_m[((xyz_m >= box_m[0]) & (xyz_m <= box_m[1])).all(axis=1)]
