"""The shapes of an element made of plates: extrusions where its faces are plane enough, and otherwise faceted."""

from dataclasses import dataclass, replace

import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.shapes import Extrusion, Mesh, Shape
from hbim.geometry.outlines import extruded, without_slivers
from hbim.geometry.sheets import between, sound, triangulated
from hbim.geometry.solids import axes_of, mesh_of, to_site
from hbim.reconstruction.drafts import Draft, assumed, fits, measured, placed
from hbim.reconstruction.plates import Leaf, Plate

_THINNEST_M = 0.015


@dataclass(frozen=True, slots=True)
class _Piece:
    """`back` gives the far side's depth as a u + b v + c, and `offsets_m` how far its samples are from that."""

    plate: Plate
    leaf: Leaf
    polygons: list[shapely.Polygon]
    back: Floats
    offsets_m: Floats


def drafts_of(plates: list[Plate]) -> list[tuple[Plate, Draft]]:
    """One draft for each plate that heads an element. It is also stored on the element's plates."""
    families: dict[Plate, list[Plate]] = {}
    for plate in plates:
        families.setdefault(plate.root, []).append(plate)
    drafts = []
    for family in families.values():
        pieces = [piece for plate in family for piece in _pieces(plate)]
        if not pieces:
            continue
        head = pieces[0].plate
        offsets_m = np.concatenate([plate.front_m[:, 2] for plate in family] + [piece.offsets_m for piece in pieces])
        shapes = _parametric(pieces) if fits(offsets_m, head.face.kind) else _faceted(pieces)
        draft = Draft(head.face.kind, shapes, samples=np.concatenate([plate.samples for plate in family]))
        draft.anchor_m = to_site(head.placement, np.reshape(head.outline.bounds, (2, 2)).mean(axis=0) @ np.eye(2, 3))
        main = head.leaves[-1]
        draft.dimensions = {"thickness_m": assumed(main.depth_m, main.is_measured)}
        draft.dimensions |= measured(
            area_m2=sum(plate.outline.area for plate in family if plate is head or not plate.is_trim)
        )
        draft.is_external = any(face.is_outdoors for face in (head.face, *main.faces))
        for plate in family:
            plate.draft = draft
        drafts.append((head, draft))
    return drafts


def _pieces(plate: Plate) -> list[_Piece]:
    pieces, left = [], plate.outline
    for leaf in plate.leaves:
        part, left = (left, left) if leaf.region is None else (left & leaf.region, left - leaf.region)
        if polygons := without_slivers(part, 0.04, 0.02):
            back = _back_plane(leaf, shapely.get_coordinates(polygons), plate.face.kind.tolerance_m)
            pieces.append(_Piece(plate, leaf, polygons, back, leaf.back_m @ (*back[:2], -1) + back[2]))
    return pieces


def _back_plane(leaf: Leaf, corners_m: Floats, tolerance_m: float) -> Floats:
    """The far side is parallel unless it plainly is not, and a plane that runs wild beyond its samples is refused."""
    parallel = np.array([0.0, 0.0, leaf.depth_m])
    if len(leaf.back_m) < 10:
        return parallel
    mean_m = leaf.back_m.mean(axis=0)
    centred_m = leaf.back_m - mean_m
    moments = centred_m.T @ centred_m
    slopes = np.linalg.solve(moments[:2, :2] + 1e-3 * len(centred_m) * np.eye(2), moments[:2, 2])
    depths_m = (corners_m - mean_m[:2]) @ slopes + mean_m[2]
    if np.abs(centred_m[:, :2] @ slopes).max() < 0.25 * tolerance_m:
        return np.array([0.0, 0.0, max(mean_m[2], _THINNEST_M)])
    if depths_m.min() < max(0.25 * mean_m[2], _THINNEST_M) or depths_m.max() > 2 * mean_m[2]:
        return parallel
    return np.array([*slopes, mean_m[2] - slopes @ mean_m[:2]])


def _extrusions(piece: _Piece, is_clipped: bool) -> list[Extrusion]:
    placement, (a, b, c) = piece.plate.placement, piece.back
    if not is_clipped:
        return [extruded(polygon, placement, c) for polygon in piece.polygons]
    clip = placed(to_site(placement, np.array([0, 0, c])), np.array([-a, -b, 1]) @ axes_of(placement))
    depth_m = (shapely.get_coordinates(piece.polygons) @ (a, b)).max() + c + 0.05
    return [replace(extruded(polygon, placement, depth_m), clips=(clip,)) for polygon in piece.polygons]


def _parametric(pieces: list[_Piece]) -> list[Shape]:
    # IFC has no representation type for clipped and plain solids together.
    is_clipped = any(piece.back[:2].any() for piece in pieces)
    return [shape for piece in pieces for shape in _extrusions(piece, is_clipped)]


def _faceted(pieces: list[_Piece]) -> list[Shape]:
    meshes: list[Mesh] = []
    for piece in pieces:
        plate, tolerance_m = piece.plate, piece.plate.face.kind.tolerance_m
        if max(np.abs(plate.front_m[:, 2]).max(), np.abs(piece.offsets_m).max(initial=0)) < tolerance_m:
            meshes += [sound(mesh_of([shape])) for shape in _extrusions(piece, bool(piece.back[:2].any()))]
            continue
        raster, back_m = plate.raster, piece.leaf.back_m
        near_m = raster.heights_m(plate.front_m)
        far_m = raster.heights_m(np.column_stack([back_m[:, :2], -piece.offsets_m])) if len(back_m) else near_m
        for polygon in piece.polygons:
            uv_m, faces = triangulated(polygon, raster, (near_m, far_m), 0.5 * tolerance_m, finest=4)
            if len(faces):
                front_m = raster.between(near_m, uv_m)
                behind_m = np.maximum(
                    raster.between(far_m, uv_m) + uv_m @ piece.back[:2] + piece.back[2], front_m + _THINNEST_M
                )
                first_m, second_m = (
                    to_site(plate.placement, np.column_stack([uv_m, w_m])) for w_m in (front_m, behind_m)
                )
                meshes.append(between(first_m, second_m, faces))
    return list(meshes)
