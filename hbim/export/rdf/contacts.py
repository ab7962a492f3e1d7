"""Which elements touch, and which of two that touch carries the other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.shapes import Mesh
from hbim.geometry.triangles import TriangleTree
from hbim.taxonomy import Concept

REACH_M = 0.08  # Fitted elements stop a point or two short of each other.
_STEP_M = 0.1
_MOST_SAMPLES = 200_000  # For one element: the edges of a village's ground are kilometres long.
_SEATING_M = 0.15
_SPANNING = {"beam", "slab", "roof", "vault", "arch", "ceiling"}
_BEARING = {"wall", "column", "beam", "arch", "vault"}
_STOOD_ON = {"slab", "surface", "stair"}


@dataclass(frozen=True, slots=True)
class Body:
    """An element's concept, triangles and bounding box."""

    concept: Concept
    mesh: Mesh
    low_m: Floats
    high_m: Floats


def contacts(bodies: Sequence[Body]) -> Iterator[tuple[int, int, float]]:
    """Each pair of bodies within `REACH_M` of each other, lower index first, and the mean height at which they meet.

    Two solids come closest on an edge of one of them, so each one's edges are tested against the other's faces.
    """
    if not bodies:
        return
    low_m = np.array([body.low_m for body in bodies]) - REACH_M
    high_m = np.array([body.high_m for body in bodies]) + REACH_M
    boxes = shapely.box(*low_m[:, :2].T, *high_m[:, :2].T)
    first, second = shapely.STRtree(boxes).query(boxes)
    near = (first != second) & (low_m[first, 2] <= high_m[second, 2]) & (low_m[second, 2] <= high_m[first, 2])
    first, second = first[near], second[near]
    neighbours = dict(zip(np.unique(first).tolist(), np.split(second, np.flatnonzero(np.diff(first)) + 1)))
    # The site is swept from west to east, and a body's samples are kept only while a neighbour is waiting for them.
    samples_m: dict[int, Floats] = {}
    waiting = {row: len(others) for row, others in neighbours.items()}
    heights: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(2))  # Their sum and their count.
    for row in sorted(neighbours, key=lambda row: low_m[row, 0]):
        inside_m = []
        for other in neighbours[row].tolist():
            if other not in samples_m:
                samples_m[other] = _along_edges(bodies[other].mesh)
            inside_m.append(_inside(samples_m[other], low_m[row], high_m[row]))
            waiting[other] -= 1
            if not waiting[other]:
                del samples_m[other]
        xyz_m, mesh = np.concatenate(inside_m), bodies[row].mesh
        if len(xyz_m):
            touches = np.isfinite(TriangleTree(mesh.vertices_m, mesh.faces).nearest(xyz_m, REACH_M).distance_m)
            owner = np.repeat(np.arange(len(inside_m)), [len(part) for part in inside_m])[touches]
            sums = np.column_stack([np.bincount(owner, xyz_m[touches, 2]), np.bincount(owner)])
            for other, found in zip(neighbours[row].tolist(), sums):
                if found[1]:
                    heights[min(row, other), max(row, other)] += found
    for pair, (sum_m, count) in sorted(heights.items()):
        yield *pair, float(sum_m / count)


def _along_edges(mesh: Mesh) -> Floats:
    """Points along a mesh's edges, as (3, n) sorted by x."""
    ends = np.sort(mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), axis=1) @ np.array([len(mesh.vertices_m), 1])
    start_m, end_m = (mesh.vertices_m[rows] for rows in np.divmod(np.unique(ends), len(mesh.vertices_m)))
    lengths_m = np.linalg.norm(end_m - start_m, axis=1)
    steps = np.ceil(lengths_m / max(_STEP_M, lengths_m.sum() / _MOST_SAMPLES)).astype(int).clip(1)
    edge = np.repeat(np.arange(len(steps)), steps - 1)
    along = (np.arange(len(edge)) - (np.cumsum(steps - 1) - steps)[edge]) / steps[edge]
    xyz_m = np.concatenate([mesh.vertices_m, start_m[edge] + along[:, None] * (end_m - start_m)[edge]])
    return np.ascontiguousarray(xyz_m[np.argsort(xyz_m[:, 0])].T, np.float32)


def _inside(samples_m: Floats, low_m: Floats, high_m: Floats) -> Floats:
    start, stop = samples_m[0].searchsorted(np.array([low_m[0], high_m[0]], np.float32))
    _, y_m, z_m = strip_m = samples_m[:, start:stop]
    return strip_m[:, (y_m >= low_m[1]) & (y_m <= high_m[1]) & (z_m >= low_m[2]) & (z_m <= high_m[2])].T


def supports(lower: Body, upper: Body, contact_m: float) -> bool:
    """Whether `upper` rests on `lower`, which it meets at that height. This is geometry, not structural analysis."""
    carrier, carried = lower.concept.shape, upper.concept.shape
    rise_m = upper.low_m[2] - lower.low_m[2]
    is_on_top = rise_m > 0.02 and upper.low_m[2] > lower.high_m[2] - _SEATING_M
    if carried == "surface" or lower.concept.key == "water":
        return False
    if carried == "slab" and carrier in ("slab", "surface"):
        return is_on_top or carrier == "surface"
    if carrier in _STOOD_ON and carried not in _SPANNING:
        # What stands on a sheet meets it at its own foot; on a slope, that foot may be below most of the sheet.
        return (rise_m > 0.02 or carrier == "surface") and contact_m < (upper.low_m[2] + upper.high_m[2]) / 2
    if carrier not in _BEARING and "structure" not in lower.concept.kinds:
        return carrier == carried == "object" and is_on_top
    if carried in ("roof", "vault"):  # Their eaves and springings may hang below what carries their middle.
        return carrier != carried and contact_m > lower.low_m[2] + 0.4 * (lower.high_m[2] - lower.low_m[2])
    if carried in _SPANNING:
        return rise_m > (0.02 if carrier in _SPANNING else 2 * _SEATING_M)
    return is_on_top
