"""A view of the model as cut outlines and visible lines."""

import math
from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.site import Element
from hbim.export.drawings.views import View
from hbim.export.scene import Scene
from hbim.geometry.solids import to_manifold
from hbim.geometry.triangles import TriangleTree

_CREASE_COSINE = math.cos(math.radians(40))
_SMOOTH_COSINE = math.cos(math.radians(15))
_SEAM_M = 0.015
_CLEARANCE_M = 0.004
_FINEST_STEP_M = 0.01


@dataclass(frozen=True, slots=True)
class Trace:
    """One element in a view, in metres right and up: the rings of its cut, and its (n, 2, 2) visible lines."""

    element: Element
    rings_m: list[Floats]
    lines_m: Floats

    @property
    def is_assumed(self) -> bool:
        """Whether the cut shows a thickness that the scan did not."""
        thickness = self.element.dimensions.get("thickness_m")
        return thickness is not None and not thickness.measured


def traces_of(view: View, samples: int = 400_000) -> list[Trace]:
    """Hidden lines are found with about `samples` rays."""
    scene = view.scene.behind(view.axes[2], view.front_m) if math.isfinite(view.front_m) else view.scene
    lines_m, owner = _visible_lines(scene, view, samples)
    bounds = np.searchsorted(owner, np.arange(len(scene.meshes) + 1))
    traces = []
    for row, (element, mesh) in enumerate(zip(scene.site.elements, view.scene.meshes)):
        depths_m, rings_m = mesh.vertices_m @ view.axes[2], []
        if len(depths_m) and depths_m.min() < view.front_m < depths_m.max():
            cut = to_manifold(mesh).transform(np.column_stack([view.axes, np.zeros(3)])).slice(view.front_m)
            rings_m = [np.array(ring) for ring in cut.simplify(5e-4).to_polygons()]
        if rings_m or bounds[row] < bounds[row + 1]:
            traces.append(Trace(element, rings_m, lines_m[bounds[row] : bounds[row + 1]]))
    return traces


def _visible_lines(scene: Scene, view: View, samples: int) -> tuple[Floats, Ints]:
    """Creases and silhouettes as (n, 2, 2), without their hidden stretches, and the element of each, in order."""
    ends_m, outwards, owner = _feature_edges(scene, view)
    lengths_m = np.linalg.norm((ends_m[:, 1] - ends_m[:, 0]) @ view.axes[:2].T, axis=1)
    counts = np.ceil(lengths_m / max(lengths_m.sum() / samples, _FINEST_STEP_M)).astype(int) * (lengths_m > 1e-4)
    edge = np.repeat(np.arange(len(counts)), counts)
    step = np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge]

    def along_m(rows: Ints | slice, shift: float) -> Floats:
        share = ((step[rows] + shift) / counts[edge[rows]])[:, None]
        return ends_m[edge[rows], 0] * (1 - share) + ends_m[edge[rows], 1] * share

    # Rays start just clear of the edge, so that its own faces do not hide it.
    starts_m = along_m(slice(None), 0.5) + _CLEARANCE_M * outwards[edge]
    facing = scene.normals @ view.axes[2] > 1e-6
    tree = TriangleTree(scene.mesh.vertices_m, scene.mesh.faces[facing])
    seen = tree.cast(starts_m, np.broadcast_to(view.axes[2], starts_m.shape)).face < 0
    sideways = np.cross(ends_m[:, 1] - ends_m[:, 0], view.axes[2]) / np.maximum(lengths_m, 1e-9)[:, None]
    seen[seen] = ~_is_seam(scene, tree, np.flatnonzero(facing), starts_m[seen], sideways[edge[seen]], view.axes[2])
    joins = seen[1:] & seen[:-1] & (step[1:] > 0)
    first, last = (np.flatnonzero(seen & ~np.append(*pair)[: len(seen)]) for pair in ((False, joins), (joins, False)))
    return np.stack([along_m(first, 0), along_m(last, 1)], axis=1) @ view.axes[:2].T, owner[edge[first]]


def _is_seam(scene: Scene, tree: TriangleTree, faces: Ints, at_m: Floats, sideways: Floats, back: Floats) -> Mask:
    """Whether one smooth surface of one concept lies on both sides of each point, as where two walls abut."""
    if not len(faces):
        return np.zeros(len(at_m), bool)
    down = np.broadcast_to(-back, at_m.shape)
    left, right = (tree.cast(at_m + _SEAM_M * (side * sideways + 10 * back), down, 20 * _SEAM_M) for side in (-1, 1))
    both = np.flatnonzero((left.face >= 0) & (right.face >= 0))
    one, other = faces[left.face[both]], faces[right.face[both]]
    step_m = 2 * _SEAM_M * sideways[both] + np.outer(left.distance_m[both] - right.distance_m[both], back)
    concepts = np.array([element.concept_id for element in scene.site.elements])[scene.element_of_face]
    seam = np.zeros(len(at_m), bool)
    seam[both] = (
        (concepts[one] == concepts[other])
        & (np.einsum("ij,ij->i", scene.normals[one], scene.normals[other]) > _SMOOTH_COSINE)
        & (np.abs(np.einsum("ij,ij->i", scene.normals[one], step_m)) < _SEAM_M)
    )
    return seam


def _feature_edges(scene: Scene, view: View) -> tuple[Floats, Floats, Ints]:
    """Each edge's two ends, the direction out of the solid there, and its element."""
    vertices_m, faces = scene.mesh.vertices_m, scene.mesh.faces
    start, end = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    key = np.minimum(start, end) * len(vertices_m) + np.maximum(start, end)
    order = np.argsort(key)
    twins = np.flatnonzero(key[order[1:]] == key[order[:-1]])
    one, other = order[twins], order[twins + 1]
    facing = scene.normals @ view.axes[2] > 1e-3
    shown = facing[one // 3] | facing[other // 3]
    one, other = one[shown], other[shown]
    left, right = scene.normals[one // 3], scene.normals[other // 3]
    feature = (np.einsum("ij,ij->i", left, right) < _CREASE_COSINE) | (facing[one // 3] != facing[other // 3])
    one, outwards = one[feature], left[feature] + right[feature]
    ends_m = vertices_m[np.column_stack([start[one], end[one]])]
    # An edge in the plane of the cut, or of a limit, was made by trimming. Upright views keep the ground line.
    planes = np.vstack([view.limits[: None if view.is_plan else 0], [*view.axes[2], view.front_m]])
    real = ((ends_m @ planes[:, :3].T).min(axis=1) < planes[:, 3] - 1e-6).all(axis=1)
    return ends_m[real], outwards[real], scene.element_of_face[one[real] // 3]
