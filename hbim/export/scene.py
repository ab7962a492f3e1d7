"""A site's elements as triangles, for pictures and drawings."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Extrusion, Mesh
from hbim.core.site import Site
from hbim.geometry.solids import from_manifold, joined, mesh_of, to_manifold


@dataclass(frozen=True, slots=True)
class Scene:
    """`meshes` follow the site's elements, with openings cut; `mesh` is all of them.

    `bearing_deg`, within 45 degrees of north, is the direction in which most upright faces run.
    """

    site: Site
    meshes: tuple[Mesh, ...]
    mesh: Mesh
    element_of_face: Ints
    normals: Floats
    bearing_deg: float

    def below(self, height_m: float) -> "Scene":
        """The scene with all that is above a local height cut away."""
        return _scene(self.site, tuple(_trimmed(mesh, height_m) for mesh in self.meshes))


def scene_of(site: Site) -> Scene:
    voids: dict[str | None, list[Extrusion]] = defaultdict(list)
    for element in site.elements:
        if element.opening:
            voids[element.host].append(element.opening)
    return _scene(site, tuple(mesh_of(element.shapes, voids[element.global_id]) for element in site.elements))


def _trimmed(mesh: Mesh, height_m: float) -> Mesh:
    above = mesh.vertices_m[:, 2] > height_m
    if not above.any():
        return mesh
    return joined([]) if above.all() else from_manifold(to_manifold(mesh).trim_by_plane((0, 0, -1), -height_m))


def _scene(site: Site, meshes: tuple[Mesh, ...]) -> Scene:
    mesh = joined(meshes)
    a, b, c = mesh.vertices_m[mesh.faces.T]
    across = np.cross(b - a, c - a)
    double_areas_m2 = np.linalg.norm(across, axis=1)
    return Scene(
        site,
        meshes,
        mesh,
        np.repeat(np.arange(len(meshes)), [len(part.faces) for part in meshes]),
        across / np.maximum(double_areas_m2, 1e-30)[:, None],
        _main_bearing_deg(across, double_areas_m2),
    )


def _main_bearing_deg(across: Floats, double_areas_m2: Floats) -> float:
    upright = np.abs(across[:, 2]) < 0.3 * double_areas_m2
    # Four times the angle makes faces at right angles agree.
    turns = np.exp(4j * np.arctan2(across[upright, 0], across[upright, 1]))
    votes = turns * double_areas_m2[upright]
    best = votes.sum()
    for window_deg in (15, 5, 2):  # Close in on the commonest direction, so that one skew wall does not turn the rest.
        near = np.abs(np.angle(turns * np.conj(best))) < np.radians(4 * window_deg)
        best = votes[near].sum() if near.any() else best
    return round(float(np.degrees(np.angle(best))) / 4, 2)
