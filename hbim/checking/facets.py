"""Face sets and B-reps as the file states them, before any reader repairs them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from hbim.core.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class Facets:
    """Loops of vertices, one after another in `corners`, of `sizes` each. Equal positions are one vertex."""

    vertices_m: Floats
    corners: Ints
    sizes: Ints

    def edges(self) -> tuple[Ints, Ints]:
        """Each edge's start and end."""
        ends = np.cumsum(self.sizes)
        ahead = np.arange(1, len(self.corners) + 1)
        ahead[ends - 1] = ends - self.sizes
        return self.corners, self.corners[ahead]

    def fault(self) -> str | None:
        """Why this is not a solid, if it is not."""
        start, end = self.edges()
        count = len(self.vertices_m)
        _, uses = np.unique(np.minimum(start, end) * count + np.maximum(start, end), return_counts=True)
        if open_edges := int((uses == 1).sum()):
            return f"is open along {open_edges} edges"
        if crowded := int((uses > 2).sum()):
            return f"is not manifold at {crowded} edges"
        if len(np.unique(start * count + end)) < len(start):
            return "is not consistently wound"
        about_m = self.vertices_m - self.vertices_m[0]
        apex = np.repeat(self.corners[np.cumsum(self.sizes) - self.sizes], self.sizes)
        return "is inside out or flat" if (np.cross(about_m[start], about_m[end]) * about_m[apex]).sum() <= 0 else None

    def least_height_m(self) -> float:
        """Of the narrowest triangle."""
        triangles = self.corners[np.repeat(self.sizes == 3, self.sizes)].reshape(-1, 3)
        a, b, c = self.vertices_m[triangles.T]
        longest_m = np.linalg.norm([b - a, c - b, a - c], axis=2).max(axis=0)
        return float(
            (np.linalg.norm(np.cross(b - a, c - a), axis=1) / np.maximum(longest_m, 1e-30)).min(initial=np.inf)
        )


def least_gap_m(points_m: Floats) -> float:
    """Between two distinct points."""
    points_m = np.unique(points_m, axis=0)
    return float(KDTree(points_m).query(points_m, k=2)[0][:, 1].min(initial=np.inf))


def facets_of(item: Any, unit_m: float) -> Facets | None:
    """None for an item that is not made of flat faces. Raises IndexError where a face names a missing vertex."""
    if item.is_a("IfcTriangulatedFaceSet"):
        triangles = np.array(item.CoordIndex, np.int64)
        points, corners, sizes = _indexed(item, triangles.ravel(), np.full(len(triangles), 3))
    elif item.is_a("IfcPolygonalFaceSet"):
        loops = [loop for face in item.Faces for loop in (face.CoordIndex, *getattr(face, "InnerCoordIndices", ()))]
        points, corners, sizes = _indexed(item, np.concatenate(loops), np.array([len(loop) for loop in loops]))
    elif shells := _shells(item):
        points, corners, sizes = _bounded(shells)
    else:
        return None
    if not len(corners):
        return None
    used, corners = np.unique(corners, return_inverse=True)
    vertices, welded = np.unique((points[used] * unit_m).round(7), axis=0, return_inverse=True)
    return Facets(vertices, welded.ravel()[corners], sizes)


def _indexed(item: Any, numbers: Ints, sizes: Ints) -> tuple[Floats, Ints, Ints]:
    points = np.array(item.Coordinates.CoordList, float)
    if item.PnIndex:
        points = points[np.array(item.PnIndex) - 1]
    if numbers.min() < 1 or numbers.max() > len(points):
        raise IndexError
    return points, numbers - 1, sizes


def _shells(item: Any) -> tuple[Any, ...]:
    if item.is_a("IfcFacetedBrep"):
        return (item.Outer,)
    return getattr(item, "SbsmBoundary", None) or getattr(item, "FbsmFaces", ())


def _bounded(shells: tuple[Any, ...]) -> tuple[Floats, Ints, Ints]:
    rows: dict[int, int] = {}
    points: list[tuple[float, ...]] = []
    corners, sizes = [], []
    # By position, which is several times faster than by name: Bounds; Bound and Orientation; Polygon; Coordinates.
    for bound in (bound for shell in shells for face in shell.CfsFaces for bound in face[0]):
        loop = bound[0]
        if not loop.is_a("IfcPolyLoop"):
            continue
        polygon = loop[0] if bound[1] else loop[0][::-1]
        sizes.append(len(polygon))
        for point in polygon:
            row = rows.setdefault(point.id(), len(rows))
            if row == len(points):
                points.append(point[0])
            corners.append(row)
    return np.array(points, float), np.array(corners, np.int64), np.array(sizes, np.int64)
