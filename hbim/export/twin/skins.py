"""The elements in neighbourhoods, each with a texture baked from its points."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.errors import HbimError
from hbim.core.site import Site
from hbim.core.threads import thread_map
from hbim.export.classes import class_colour, is_plant
from hbim.export.points import concatenated
from hbim.export.scene import Scene
from hbim.geometry.atlas import bake, split_vertices
from hbim.geometry.groups import rows_by
from hbim.geometry.solids import joined
from hbim.geometry.triangles import TriangleTree
from hbim.taxonomy import Taxonomy

BAKED_POINTS = 6_000_000
_SKIN_WEIGHT = 1_000_000  # In points; a triangle counts as several.
_TRIANGLE_WEIGHT = 5
_REACH_M = 0.5


@dataclass(frozen=True, slots=True)
class Skin:
    """Some elements' triangles. `elements` are their rows in the site, and `member` counts along them for each vertex.

    Vertices and faces are in the order of `elements`. A textured skin has `uv` and a `jpeg`; another has `normals`.
    """

    elements: Ints
    member: Ints
    vertices_m: Floats
    faces: Ints
    uv: Floats | None = None
    jpeg: bytes | None = None
    normals: Floats | None = None


def require_elements(scene: Scene) -> None:
    if not len(scene.mesh.faces):
        raise HbimError(f"The site {scene.site.name} has no elements to show. Run a scan that holds a building.")


def plain_colours(site: Site) -> Ints:
    """Each element's mean colour in the scan, or else its class's."""
    taxonomy = Taxonomy.from_data(site.taxonomy)
    return np.array([each.survey.colour or class_colour(taxonomy, each) for each in site.elements], np.uint8)


def skins_of(scene: Scene, chunks: list[Array]) -> list[Skin]:
    """Every element that has a surface. With no `chunks` of POINT, the skins have no texture."""
    site, samples = scene.site, concatenated(chunks) if chunks else None
    require_elements(scene)
    solid = np.flatnonzero([len(mesh.faces) for mesh in scene.meshes])
    weights = _TRIANGLE_WEIGHT * np.array([len(mesh.faces) for mesh in scene.meshes])
    if samples is not None:
        own = rows_by(samples["element_id"].astype(np.intp) - 1, len(site.elements))
        # A crown's points fill it, so they are the slowest to place on its surface and add the least.
        own = [rows[:: 1 + 2 * is_plant(element)] for rows, element in zip(own, site.elements)]
        weights += [len(rows) for rows in own]
    plain = plain_colours(site)

    def skin(elements: Ints) -> Skin:
        meshes = [scene.meshes[row] for row in elements]
        mesh, face_counts = joined(meshes), [len(each.faces) for each in meshes]
        member = np.repeat(np.arange(len(meshes)), [len(each.vertices_m) for each in meshes])
        if samples is None:
            normals = np.concatenate([scene.normals[scene.faces_of(row)] for row in elements])
            normals[np.abs(normals).max(axis=1) < 0.5] = 0, 0, 1  # A triangle with no area has none of its own.
            source, faces = split_vertices(mesh.faces, np.rint(50 * normals + 50).astype(int) @ (1, 101, 101**2))
            at_vertex = np.empty((len(source), 3), np.float32)
            at_vertex[faces] = normals[:, None]
            return Skin(elements, member[source], mesh.vertices_m[source].astype("f4"), faces, normals=at_vertex)
        parts = []
        for row, each, first in zip(elements, meshes, np.cumsum([0, *face_counts])):
            points = samples.take(own[row])
            face = TriangleTree(each.vertices_m, each.faces).nearest(points["xyz_m"], _REACH_M).face
            points = points.compress(face >= 0)
            parts.append((points["xyz_m"], first + face[face >= 0], points["colour"]))
        atlas = bake(mesh, member[mesh.faces[:, 0]], plain[elements], *map(np.concatenate, zip(*parts)))
        jpeg = io.BytesIO()
        Image.fromarray(atlas.picture).save(jpeg, "JPEG", quality=88, subsampling=0)
        vertices_m = mesh.vertices_m[atlas.source].astype(np.float32)
        return Skin(elements, member[atlas.source], vertices_m, atlas.faces, atlas.uv, jpeg.getvalue())

    middles_m = np.array([scene.meshes[row].vertices_m.mean(axis=0) for row in solid])
    return thread_map(skin, _neighbourhoods(solid, middles_m, weights[solid]))


def _neighbourhoods(elements: Ints, middles_m: Floats, weights: Ints) -> list[Ints]:
    """Halve the elements across their longest extent until each part is light enough for one texture."""
    if len(elements) == 1 or weights.sum() <= _SKIN_WEIGHT:
        return [np.sort(elements)]
    order = np.argsort(middles_m[:, np.ptp(middles_m, axis=0).argmax()])
    cut = int(np.abs(np.cumsum(weights[order])[:-1] - weights.sum() / 2).argmin()) + 1
    return [
        part
        for half in (order[:cut], order[cut:])
        for part in _neighbourhoods(elements[half], middles_m[half], weights[half])
    ]
