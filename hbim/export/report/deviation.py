"""How far the scan's points lie from their elements, point by point."""

from dataclasses import dataclass

import numpy as np

from hbim.checking.accuracy import deviation_colours
from hbim.core.arrays import Floats, Ints
from hbim.export.scene import Scene
from hbim.geometry.deviation import deviation_of
from hbim.geometry.groups import rows_by
from hbim.geometry.triangles import TriangleTree

SPAN = 2  # A histogram reaches this many tolerances each way.
_BINS = 40


@dataclass(frozen=True, slots=True)
class Histogram:
    """`bars` are each bin's share of the points and its colour. The first and last hold all that is beyond the span."""

    name: str
    points: int
    bars: list[tuple[float, tuple[int, int, int]]]
    median_m: float
    p95_m: float
    tolerance_m: float
    within: float


def deviations_m(scene: Scene, xyz_m: Floats, element_of_point: Ints) -> Floats:
    """Each point's distance from its own element, positive outside it; NaN for a point that has none."""
    signed_m = np.full(len(xyz_m), np.nan, np.float32)
    for row, (mesh, rows) in enumerate(zip(scene.meshes, rows_by(element_of_point))):
        if len(rows) and len(mesh.faces):
            own_m = xyz_m.take(rows, axis=0)
            hits = TriangleTree(mesh.vertices_m, mesh.faces).nearest(own_m)
            from_face_m = own_m - mesh.vertices_m.take(mesh.faces[hits.face, 0], axis=0)
            outwards_m = np.einsum("ij,ij->i", from_face_m, scene.normals[scene.faces_of(row)].take(hits.face, axis=0))
            signed_m[rows] = np.copysign(hits.distance_m, outwards_m)
    return signed_m


def histogram_of(name: str, signed_m: Floats, tolerance_m: float) -> Histogram:
    """Sum up one or more deviations."""
    edges = np.linspace(-SPAN, SPAN, _BINS + 1)
    shares = np.bincount(np.searchsorted(edges, signed_m / tolerance_m), minlength=_BINS + 2) / len(signed_m)
    colours = deviation_colours(np.r_[-SPAN, edges + SPAN / _BINS]).tolist()
    distances_m = np.abs(signed_m)
    return Histogram(
        name,
        len(signed_m),
        [(share, tuple(colour)) for share, colour in zip(shares.tolist(), colours)],
        float(np.median(signed_m)),
        deviation_of(distances_m).p95_m,
        tolerance_m,
        float((distances_m <= tolerance_m).mean()),
    )
