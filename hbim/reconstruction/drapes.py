"""Sheets with one height over each spot of the plan: curved roofs, uneven floors and the terrain."""

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Shape
from hbim.geometry.outlines import outline_of, without_slivers
from hbim.geometry.rasters import Raster, closed, from_nearest, opened, without_holes
from hbim.geometry.sheets import between, triangulated
from hbim.reconstruction.drafts import Draft, assumed, measured
from hbim.reconstruction.evidence import Evidence, Kind

_LAYER_M = 0.6  # Samples further than this under a sheet belong to another.


def drape(evidence: Evidence, kind: Kind, samples: Ints, usual_m: float, is_underside: bool) -> list[Draft]:
    """A sheet over the samples with its underside where that was seen, and then others for any layers beneath."""
    sign = -1.0 if is_underside else 1.0
    xyz_m = evidence.xyz_m[samples] * (1.0, 1.0, sign)
    raster = Raster.around(xyz_m, evidence.cell_m, 3)
    below_m = raster.at(envelope_m(raster, xyz_m), xyz_m) - xyz_m[:, 2]
    is_mine = below_m < _LAYER_M
    mine_m = xyz_m[is_mine]
    plan = closed(raster.mask(mine_m), 2)
    plan = opened(with_small_holes_filled(raster, plan, 1.0))
    if np.count_nonzero(plan) * raster.cell_m**2 < 0.4:
        return []
    # Heights are compared with the mean surface, since a steep slope rises a good deal within one cell.
    above_m = mine_m[:, 2] - raster.between(raster.heights_m(mine_m, 5), mine_m)
    spread_m = raster.at(raster.heights_m(np.column_stack([mine_m[:, :2], np.abs(above_m)]), 7), mine_m)
    is_double = spread_m > max(0.8 * kind.tolerance_m, 0.4 * evidence.cell_m)
    top_m = raster.heights_m(mine_m[~is_double | (above_m >= 0)])
    lower_m = mine_m[is_double & (above_m < 0)]
    is_measured = len(lower_m) > 0.15 * len(mine_m)
    thickness_m = np.full(raster.shape, usual_m)
    if is_measured:
        gaps_m = np.column_stack([lower_m[:, :2], raster.between(top_m, lower_m) - lower_m[:, 2]])
        thickness_m = np.clip(raster.heights_m(gaps_m, 5), 0.03, _LAYER_M)
    bottom_m = -top_m if is_underside else top_m - thickness_m
    draft = Draft(
        kind,
        sheet_over(raster, plan, bottom_m, bottom_m + thickness_m, 0.6 * kind.tolerance_m),
        samples=samples[is_mine],
    )
    draft.dimensions = {"thickness_m": assumed(np.median(thickness_m[plan]), is_measured)}
    draft.dimensions |= measured(area_m2=surface_area_m2(raster, plan, top_m))
    drafts = [draft] if draft.shapes else []
    for lower in evidence.sample_clusters(samples[~is_mine], evidence.cell_m, 2.0):
        drafts += drape(evidence, kind, lower, usual_m, is_underside)
    return drafts


def envelope_m(raster: Raster, xyz_m: Floats) -> Floats:
    """The height of the highest point in each cell, with pits that are only one cell wide filled."""
    top_m = np.full(raster.shape, -np.inf)
    np.maximum.at(top_m.reshape(-1), raster.index(xyz_m), xyz_m[:, 2])
    return ndimage.grey_closing(from_nearest(top_m, np.isfinite(top_m)), 3)


def with_small_holes_filled(raster: Raster, plan: Mask, most_m2: float) -> Mask:
    """The plan without the holes that are smaller than `most_m2`."""
    hole, _ = ndimage.label(without_holes(plan) & ~plan)
    return plan | ((hole > 0) & (np.bincount(hole.ravel())[hole] * raster.cell_m**2 < most_m2))


def surface_area_m2(raster: Raster, plan: Mask, heights_m: Floats) -> float:
    """The sloping area over the plan, without its ripples."""
    du, dv = np.gradient(ndimage.uniform_filter(heights_m, 3), raster.cell_m)
    return float(np.sqrt(1 + du**2 + dv**2)[plan].sum() * raster.cell_m**2)


def sheet_over(
    raster: Raster, plan: Mask, lower_m: Floats, upper_m: Floats, error_m: float, finest: int = 2
) -> list[Shape]:
    """A closed mesh between two surfaces over each patch of the plan."""
    meshes: list[Shape] = []
    for polygon in without_slivers(outline_of(raster, plan), 0.5 * raster.cell_m, 8 * raster.cell_m**2):
        uv_m, faces = triangulated(polygon, raster, (upper_m,), error_m, finest)
        if len(faces):
            under_m, over_m = (
                np.column_stack([uv_m, raster.between(heights_m, uv_m)]) for heights_m in (lower_m, upper_m)
            )
            meshes.append(between(under_m, over_m, faces))
    return meshes
