"""A settlement as CityJSON 2.0."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.files import PathLike, staged_file
from hbim.core.shapes import Mesh
from hbim.core.site import Site
from hbim.export.crs import describe_crs
from hbim.export.places import facts_of, settlement_of, to_survey
from hbim.geometry.solids import from_manifold, fused, mesh_of, to_manifold
from hbim.taxonomy import concept

_SCALE = 0.001
_TYPES = {
    "square": "TransportSquare",
    "pavement": "Road",
    "water": "WaterBody",
    "meadow": "PlantCover",
    "vegetation": "SolitaryVegetationObject",
    "bridge": "Bridge",
    "ground": "TINRelief",
    "wall": "OtherConstruction",
}
_SURFACES = [{"type": name} for name in ("WallSurface", "RoofSurface", "GroundSurface", "OuterCeilingSurface")]


def write_cityjson(site: Site, path: PathLike) -> None:
    """Buildings as solids with their walls and roofs named, and all else as surfaces, with the same attributes."""
    settlement, facts, vertices = settlement_of(site), facts_of(site), _Vertices(site)
    objects: dict[str, dict[str, Any]] = {}
    for building in site.buildings:
        whole = objects[building.global_id] = {
            "type": "Building",
            "attributes": {"code": building.name, **facts[building.global_id]},
        }
        # A Building holds one solid, so any others are its parts.
        solids = (
            [from_manifold(each) for each in to_manifold(fused(building.masses)).decompose()] if building.masses else []
        )
        geometries = [solid for each in solids if (solid := _solid(each, vertices))]
        if len(geometries) == 1:
            whole["geometry"] = geometries
        for number, geometry in enumerate(geometries if len(geometries) > 1 else [], 1):
            whole.setdefault("children", []).append(key := f"{building.global_id}-{number}")
            objects[key] = {"type": "BuildingPart", "parents": [building.global_id], "geometry": [geometry]}
    for element in (each for each in site.elements if each.storey is None):
        what = concept(element.concept_id)
        kind = next((_TYPES[key] for key in what.kinds if key in _TYPES), "GenericCityObject")
        mesh = settlement.terrain if kind == "TINRelief" else mesh_of(element.shapes)
        faces, _ = vertices.add(
            Mesh(mesh.vertices_m, mesh.faces[_rises(mesh) > 1e-3]) if what.shape == "surface" else mesh
        )
        geometry = {
            "type": "CompositeSurface" if kind == "TINRelief" else "MultiSurface",
            "lod": "2",
            "boundaries": faces[:, None].tolist(),
        }
        attributes = {
            "code": element.name,
            "concept": what.key,
            **facts.get(element.global_id, {}),
            **element.attributes,
        }
        objects[element.global_id] = {"type": kind, "attributes": attributes, "geometry": [geometry] * bool(len(faces))}
    metadata: dict[str, Any] = {"title": site.name}
    if (code := describe_crs(site.frame).code).startswith("EPSG:"):
        metadata["referenceSystem"] = f"https://www.opengis.net/def/crs/EPSG/0/{code[5:]}"
    if vertical := describe_crs(site.frame).vertical:  # The format takes one code, and few pairs of systems have one.
        metadata["title"] += f" (heights in {vertical})"
    document = {
        "type": "CityJSON",
        "version": "2.0",
        "metadata": metadata,
        "transform": {"scale": [_SCALE] * 3, "translate": vertices.origin.tolist()},
        "CityObjects": objects,
        "vertices": list(vertices.rows),
    }
    with staged_file(Path(path)) as staged:
        staged.write_text(json.dumps(document, ensure_ascii=False, separators=(",", ":")), encoding="utf-8")


class _Vertices:
    """The file's one list of whole-numbered vertices."""

    def __init__(self, site: Site) -> None:
        self._frame, self.origin = site.frame, to_survey(site.frame, np.zeros((1, 3)))[0]
        self.rows: dict[tuple[int, ...], int] = {}

    def add(self, mesh: Mesh) -> tuple[Ints, Mask]:
        """The triangles whose corners stay apart, in the list's rows, and which of the mesh's they are."""
        whole = np.round((to_survey(self._frame, mesh.vertices_m) - self.origin) / _SCALE).astype(np.int64)
        corners = whole[mesh.faces]
        is_kept = (corners != corners[:, (1, 2, 0)]).any(axis=2).all(axis=1)
        used, faces = np.unique(mesh.faces[is_kept], return_inverse=True)
        rows = np.array([self.rows.setdefault(tuple(each), len(self.rows)) for each in whole[used].tolist()], int)
        return rows[faces].reshape(-1, 3), is_kept


def _rises(mesh: Mesh) -> Floats:
    """The upward part of each triangle's unit normal."""
    a, b, c = mesh.vertices_m[mesh.faces.T]
    normals = np.cross(b - a, c - a)
    return normals[:, 2] / np.maximum(np.linalg.norm(normals, axis=1), 1e-30)


def _solid(mesh: Mesh, vertices: _Vertices) -> dict[str, Any] | None:
    """None for a crumb that rounding leaves nothing of."""
    faces, is_kept = vertices.add(mesh)
    if not len(faces):
        return None
    rises, heights_m = _rises(mesh)[is_kept], mesh.vertices_m[mesh.faces[is_kept, 0], 2]
    kinds = np.select([np.abs(rises) < 0.3, rises > 0, heights_m < heights_m.min() + 0.01], [0, 1, 2], 3)
    return {
        "type": "Solid",
        "lod": "2",
        "boundaries": [faces[:, None].tolist()],
        "semantics": {"surfaces": _SURFACES, "values": [kinds.tolist()]},
    }
