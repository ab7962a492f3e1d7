"""The terrain as a light TIN, and meadow, water and loose paving as sheets on it."""

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Mesh, Shape
from hbim.geometry.groups import rows_by
from hbim.geometry.outlines import offset, polygons_in, without_slivers
from hbim.geometry.rasters import Raster, closed, from_nearest, grown
from hbim.geometry.sheets import between, triangulated
from hbim.geometry.solids import joined
from hbim.reconstruction.drafts import assumed, measured
from hbim.settlement.footprints import regular_outline
from hbim.settlement.grids import window_about, windows, without_specks
from hbim.settlement.pieces import Ids, Piece
from hbim.settlement.plan import Plan
from hbim.settlement.roles import GROUND, Role
from hbim.taxonomy import concept, concept_named

_SHEET_M = 0.15
_BED_M = 0.5
_ERROR_M = 0.08
_LEAST_M2 = 8.0


def sheets_on(raster: Raster, outline: shapely.Geometry, heights_m: Floats, error_m: float) -> list[Shape]:
    """Thin solids whose tops follow the heights."""
    surfaces = [_tin(raster, each, heights_m, error_m) for each in without_slivers(outline, 0.1, 0.1)]
    return [_solid(each, 0.0, _SHEET_M) for each in surfaces if len(each.faces)]


def _tin(raster: Raster, polygon: shapely.Polygon, heights_m: Floats, error_m: float, finest_m: float = 0.4) -> Mesh:
    part, window = window_about(raster, polygon)
    xy_m, faces = triangulated(polygon, part, (heights_m[window],), error_m, part.cells(finest_m))
    return Mesh(np.column_stack([xy_m, part.between(heights_m[window], xy_m)]).round(3), faces)


def _solid(surface: Mesh, sunk_m: Floats | float, thickness_m: float) -> Mesh:
    top_m = surface.vertices_m - np.outer(np.broadcast_to(sunk_m, len(surface.vertices_m)), (0, 0, 1))
    solid = between(top_m - (0, 0, thickness_m), top_m, surface.faces)
    return Mesh(solid.vertices_m.round(4), solid.faces)


def land_of(
    plan: Plan, concept_ids: Ints, is_built: Mask, is_path: Mask, paths: list[shapely.Polygon], ids: Ids
) -> tuple[Mesh, list[Piece]]:
    """The true surface, and the elements: the terrain, which sinks under what covers it, and then the covers."""
    raster, bare = plan.raster, concept_named("ground").id
    is_scanned = closed(plan.count(plan.role != Role.IGNORED) + plan.is_pond > 0, raster.cells(4.0))
    is_scanned = without_specks(ndimage.binary_fill_holes(is_scanned), plan.cells_of(_LEAST_M2))
    points = np.flatnonzero(plan.having(*GROUND) & (np.abs(plan.above_m) < 0.5) & ~is_path.ravel()[plan.cell])
    concepts = np.union1d(np.flatnonzero(np.bincount(concept_ids[points])), bare)
    votes = [
        ndimage.uniform_filter(plan.count(points[concept_ids[points] == each]).astype(np.float32), 3)
        for each in concepts
    ]
    is_seen = np.sum(votes, axis=0) > 0.01
    cover = from_nearest(concepts[np.argmax(votes, axis=0)], is_seen) if is_seen.any() else np.full(raster.shape, bare)
    cover[plan.is_pond] = concept_named("water").id
    is_free = closed(is_seen | plan.is_pond, raster.cells(2.0)) & ~is_built & is_scanned
    pieces, is_covered, tree = list[Piece](), is_path.copy(), shapely.STRtree(paths)
    for each in concepts[concepts != bare]:
        what, first = concept(int(each)), len(pieces)
        patch, _ = ndimage.label(without_specks((cover == each) & is_free & ~is_path, plan.cells_of(_LEAST_M2)))
        members = rows_by(patch.ravel()[plan.cell[points]] - 1, patch.max())
        for number, part, window in windows(raster, patch):
            outline = regular_outline(
                part, (patch[window] == number) | (grown(patch[window] == number) & is_path[window])
            )
            outline = outline.difference(shapely.union_all(tree.geometries[tree.query(outline)]))
            if shapes := sheets_on(raster, offset(offset(outline, -0.2), 0.2), plan.ground_m, _ERROR_M):
                name = f"{{}} {1 + len(pieces) - first}"
                guid, sizes = ids.at(what.key, outline.centroid.coords[0]), measured(area_m2=outline.area)
                pieces.append(Piece(guid, name, what.key, shapes, sizes, points[members[number - 1]]))
                is_covered[window] |= patch[window] == number
    extent = polygons_in(shapely.simplify(regular_outline(raster, is_scanned), 2 * plan.cell_m))
    surfaces = [tin for each in extent if len((tin := _tin(raster, each, plan.ground_m, _ERROR_M, 0.8)).faces)]
    sunk_m = ndimage.uniform_filter(grown(is_covered, raster.cells(0.8)) * np.float32(2 * _SHEET_M), 3)
    shapes = [_solid(each, raster.at(sunk_m, each.vertices_m), _BED_M) for each in surfaces]
    sizes = measured(area_m2=sum(each.area for each in extent)) | {"thickness_m": assumed(_BED_M)}
    own = points[~is_covered.ravel()[plan.cell[points]]]
    return joined(surfaces), [Piece(ids.at("terrain", (0, 0)), "Terrain", "ground", shapes, sizes, own), *pieces]
