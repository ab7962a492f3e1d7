"""The ground, paving and water as thin sheets, and whole buildings as masses."""

import numpy as np
from scipy import ndimage

from hbim.geometry.groups import quantile
from hbim.geometry.rasters import Raster, closed, grown, opened, without_holes
from hbim.reconstruction.drafts import Draft, assumed, measured
from hbim.reconstruction.drapes import envelope_m, sheet_over, surface_area_m2, with_small_holes_filled
from hbim.reconstruction.evidence import PLANAR, UNLABELLED, Evidence, Kind

_SHEET_M = 0.1


def fit_surface(evidence: Evidence, kind: Kind) -> list[Draft]:
    """One sheet for each stretch. It runs on under plants and loose things, but not through buildings."""
    drafts, cell_m = [], max(2 * evidence.cell_m, 0.2) if evidence.cell_m < 0.3 else evidence.cell_m
    for samples in evidence.sample_clusters(np.flatnonzero(evidence.kind == kind.index), 1.0, 3.0):
        xyz_m = evidence.xyz_m[samples].astype(float)
        raster = Raster.around(xyz_m, cell_m, 3)
        # Mislabelled ledges and roofs lie far above the lowest ground about them.
        lowest_m = ndimage.grey_opening(-envelope_m(raster, xyz_m * (1, 1, -1)), raster.cells(2.0) | 1)
        is_low = xyz_m[:, 2] - raster.at(lowest_m, xyz_m) < max(0.6, 2 * cell_m)
        heights_m, seen = raster.heights_m(xyz_m[is_low], 1), closed(raster.mask(xyz_m[is_low]))
        box_m = np.array([(*raster.low_m, xyz_m[:, 2].min() - 1), (*raster.high_m, xyz_m[:, 2].max() + 1)])
        near, near_m = evidence.lattice.within(np.zeros(3), np.eye(3), *box_m)
        is_foreign = evidence.kind[near] != kind.index
        is_level = np.abs(near_m[:, 2] - raster.at(heights_m, near_m)) < 1.5
        built = closed(
            raster.mask(near_m[is_foreign & is_level & evidence.having("slab", "surface", "mass")[evidence.kind[near]]])
        )
        hidden = raster.mask(near_m[evidence.having("plant", "object", "none", UNLABELLED)[evidence.kind[near]]])
        walled = raster.mask(near_m[evidence.having(*PLANAR)[evidence.kind[near]]])
        overgrown = closed(hidden, 2) & ~walled
        plan = closed(seen, raster.cells(0.6)) | (closed(seen, raster.cells(3.0)) & overgrown)
        # A thicket of any width is crossed where the sheet and walls enclose it.
        plan = ndimage.binary_propagation(plan, mask=overgrown & without_holes(plan | closed(walled, 2)))
        plan = opened(with_small_holes_filled(raster, plan, 30.0) & (seen | ~opened(built)))
        plan |= grown(plan, 2) & grown(raster.mask(near_m[evidence.having("wall", "mass")[evidence.kind[near]]]))
        heights_m = np.where(seen, heights_m, ndimage.uniform_filter(heights_m, 9))
        shapes = sheet_over(raster, plan, heights_m - _SHEET_M, heights_m, max(kind.tolerance_m, 0.2 * cell_m))
        dimensions = measured(area_m2=surface_area_m2(raster, plan, heights_m)) | {"thickness_m": assumed(_SHEET_M)}
        drafts.append(Draft(kind, shapes, samples=samples[is_low], dimensions=dimensions))
    return drafts


def fit_mass(evidence: Evidence, kind: Kind) -> list[Draft]:
    """Each cluster as a solid from its roofs down to its lowest ground."""
    drafts = []
    for samples in evidence.sample_clusters(np.flatnonzero(evidence.kind == kind.index), 0.3, 8.0):
        xyz_m = evidence.xyz_m[samples].astype(float)
        raster = Raster.around(xyz_m, max(evidence.cell_m, 0.25) if evidence.cell_m < 0.4 else 0.6 * evidence.cell_m, 3)
        plan = opened(with_small_holes_filled(raster, closed(raster.mask(xyz_m), 2), 12.0))
        top_m = ndimage.median_filter(envelope_m(raster, xyz_m), 3)
        # From the air only the roofs are seen, so the ground beside them gives the base.
        box_m = np.array([(*raster.low_m, xyz_m[:, 2].min() - 40), (*raster.high_m, xyz_m[:, 2].min() + 1)])
        near, near_m = evidence.lattice.within(np.zeros(3), np.eye(3), *box_m)
        ground_m = near_m[evidence.having("surface")[evidence.kind[near]] & raster.at(grown(plan, 3), near_m), 2]
        base_m = min(quantile(heights_m, 0.01)[0] for heights_m in (xyz_m[:, 2], ground_m) if len(heights_m))
        top_m = np.maximum(top_m, base_m + 0.2)
        shapes = sheet_over(
            raster, plan, np.full(raster.shape, base_m), top_m, max(kind.tolerance_m, 0.5 * raster.cell_m), 1
        )
        dimensions = measured(height_m=top_m.max() - base_m, area_m2=np.count_nonzero(plan) * raster.cell_m**2)
        drafts.append(Draft(kind, shapes, samples=samples, dimensions=dimensions))
    return drafts
