"""A site's elements as triangles, for pictures and drawings."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Extrusion, Mesh, Shape
from hbim.core.site import Element, Site
from hbim.core.threads import row_blocks
from hbim.geometry.solids import from_manifold, joined, mesh_of, to_manifold


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Scene:
    """`meshes` follow the site's elements, with openings cut; `mesh` is all of them.

    `boxes_m` is (n, 2, 3): the low and high corners of each, and zeros for one that is empty.
    """

    site: Site
    meshes: tuple[Mesh, ...]
    mesh: Mesh
    element_of_face: Ints
    normals: Floats
    areas_m2: Floats
    boxes_m: Floats

    def faces_of(self, row: int) -> slice:
        """Where an element's triangles lie in `mesh`."""
        return slice(*self.element_of_face.searchsorted([row, row + 1]))

    def behind(self, normal: Sequence[float] | Floats, offset_m: float) -> Scene:
        """The scene without all that lies beyond `offset_m` along a unit normal. The cut faces are closed."""
        return _scene(self.site, tuple(_trimmed(mesh, normal, offset_m) for mesh in self.meshes))

    def holding(self, meshes: Mapping[int, Mesh]) -> Scene:
        """A scene of only the elements in some rows, with these meshes. Its site has no other element."""
        elements = tuple(self.site.elements[row] for row in meshes)
        return _scene(replace(self.site, elements=elements), tuple(meshes.values()))

    def within(self, limits: Floats, is_wanted: Callable[[Element], bool]) -> Scene:
        """The wanted elements, cut to some planes. Each row of `limits` is an outward unit normal and an offset."""
        low_m, high_m, normals = self.boxes_m[:, 0], self.boxes_m[:, 1], limits[:, :3].T
        nearest_m = low_m @ normals.clip(min=0) + high_m @ normals.clip(max=0)
        meshes = {}
        for row in np.flatnonzero((nearest_m <= limits[:, 3]).all(axis=1)).tolist():
            if is_wanted(self.site.elements[row]):
                meshes[row] = self.meshes[row]
                for *normal, offset_m in limits:
                    meshes[row] = _trimmed(meshes[row], normal, offset_m)
        return self.holding(meshes)

    def bearing_deg(self) -> float:
        """The direction, within 45 degrees of north, in which most upright faces run."""
        upright = np.abs(self.normals[:, 2]) < 0.3
        # Four times the angle makes faces at right angles agree.
        turns = np.exp(4j * np.arctan2(self.normals[upright, 0], self.normals[upright, 1]))
        votes = turns * self.areas_m2[upright]
        best = votes.sum()
        for window_deg in (15, 5, 2):  # Close in on the commonest, so that one skew wall does not turn the rest.
            near = np.abs(np.angle(turns * np.conj(best))) < np.radians(4 * window_deg)
            best = votes[near].sum() if near.any() else best
        return round(float(np.degrees(np.angle(best))) / 4, 2)


_HELD: WeakValueDictionary[int, Scene] = WeakValueDictionary()  # A scene keeps its site alive, so ids are not reused.


def scene_of(site: Site) -> Scene:
    """The scene. One that is still held elsewhere is shared, so that several exports mesh a site once."""
    if (held := _HELD.get(id(site))) is not None:
        return held
    voids = voids_of(site)
    meshes = tuple(_cut_mesh(element.shapes, voids[element.global_id]) for element in site.elements)
    return _HELD.setdefault(id(site), _scene(site, meshes))


def voids_of(site: Site) -> defaultdict[str | None, list[Extrusion]]:
    """By an element's GlobalId, the openings that cut it."""
    voids: defaultdict[str | None, list[Extrusion]] = defaultdict(list)
    for element in site.elements:
        if element.opening:
            voids[element.host].append(element.opening)
    return voids


def _cut_mesh(shapes: Sequence[Shape], voids: Sequence[Extrusion]) -> Mesh:
    """A lone mesh is shared with the site: those are most of a large model."""
    return shapes[0] if len(shapes) == 1 and isinstance(shapes[0], Mesh) and not voids else mesh_of(shapes, voids)


def _trimmed(mesh: Mesh, normal: Sequence[float] | Floats, offset_m: float) -> Mesh:
    """A solid without all that lies beyond `offset_m` along a unit normal."""
    beyond = mesh.vertices_m @ np.asarray(normal) > offset_m
    if not beyond.any():
        return mesh
    if beyond.all():
        return joined([])
    return from_manifold(to_manifold(mesh).trim_by_plane(tuple(np.negative(normal)), -offset_m))


def _scene(site: Site, meshes: tuple[Mesh, ...]) -> Scene:
    mesh = joined(meshes)
    normals, double_areas_m2 = np.empty((len(mesh.faces), 3)), np.empty(len(mesh.faces))
    for rows in row_blocks(len(normals)):
        a, b, c = mesh.vertices_m[mesh.faces[rows].T]
        across = np.cross(b - a, c - a)
        double_areas_m2[rows] = np.linalg.norm(across, axis=1)
        normals[rows] = across / np.maximum(double_areas_m2[rows], 1e-30)[:, None]
    sizes, boxes_m = np.array([len(part.vertices_m) for part in meshes], int), np.zeros((len(meshes), 2, 3))
    starts = (np.cumsum(sizes) - sizes)[sizes > 0]
    boxes_m[sizes > 0] = np.stack([end.reduceat(mesh.vertices_m, starts) for end in (np.minimum, np.maximum)], axis=1)
    return Scene(
        site,
        meshes,
        mesh,
        np.repeat(np.arange(len(meshes)), [len(part.faces) for part in meshes]),
        normals,
        double_areas_m2 / 2,
        boxes_m,
    )
