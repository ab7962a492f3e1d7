"""What a gap in a face is: an opening, a recess, the outside, or only the scanner's shadow."""

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Placement
from hbim.geometry.rasters import Raster, closed, grown, opened, without_holes
from hbim.geometry.solids import axes_of
from hbim.reconstruction.evidence import FILLERS, PLANAR, UNLABELLED, Evidence

_BRIDGED_M = 0.45  # Half the widest crack that is closed, which a cross wall or a pilaster leaves.
_LINED_SHARE = 0.3
_WIDEST_OPENING_M = 5.5
_OCCLUDERS = ("object", "plant", "none", "column", "railing", "stair", UNLABELLED)


def read_gaps(
    evidence: Evidence,
    placement: Placement,
    raster: Raster,
    seen: Mask,
    taken: Mask,
    depth_m: Floats,
    others: Ints,
    others_m: Floats,
    is_two_sided: bool,
) -> tuple[Mask, list[Mask]]:
    """The cells of a plate, and those among them that are holes right through a wall.

    `others` are the samples near the plate that are not on its faces, and `taken` is what earlier plates hold. A real
    gap is lined by surfaces that run into the plate's thickness: reveals, a threshold, a vault. A shadow is not.
    """
    is_upright = abs(placement.z_axis[2]) < 0.5
    kind, thickness_m = evidence.kind[others], raster.at(depth_m, others_m)
    is_filler, is_across = evidence.having(*FILLERS)[kind], np.abs(evidence.normals[others] @ placement.z_axis) < 0.75
    is_within = (others_m[:, 2] > np.minimum(0.2 * thickness_m, 0.08)) & (others_m[:, 2] < 0.85 * thickness_m)
    lining = raster.mask(others_m[is_within & is_across & ~evidence.having("plant", "beam")[kind]])
    filled = raster.mask(others_m[is_filler])
    is_sheet = evidence.having(*PLANAR, "surface", "vault")[kind] | (is_within & ~is_filler)
    recessed = closed(raster.mask(others_m[is_sheet & ~is_across & (others_m[:, 2] < 0.85 * thickness_m)]))

    bridged = closed(seen, raster.cells(_BRIDGED_M))
    enclosed = without_holes(bridged)
    solid = (enclosed | (_under(seen) if is_upright else _in_corner(seen))) & (seen | ~taken)
    gaps, _ = ndimage.label(opened(solid & ~seen & ~lining) | (solid & ~grown(seen) & ~lining))
    holes = []
    for number, box in enumerate(ndimage.find_objects(gaps), 1):
        wide = tuple(slice(max(span.start - 3, 0), span.stop + 3) for span in box)
        gap = gaps[wide] == number
        cells, around = np.count_nonzero(gap), grown(gap, 2)
        width_m, height_m = ((span.stop - span.start) * raster.cell_m for span in box)
        squareness = cells * raster.cell_m**2 / (width_m * height_m)
        rim = grown(gap) & ~gap
        is_lined = np.count_nonzero(grown(lining[wide] | filled[wide]) & rim) > _LINED_SHARE * np.count_nonzero(rim)
        is_recess = np.count_nonzero(recessed[wide] & gap) > 0.4 * cells
        is_enclosed = np.count_nonzero(enclosed[wide] & gap) > 0.9 * cells
        if not (is_lined or is_recess or np.count_nonzero(filled[wide] & gap) > 0.3 * cells):
            if np.count_nonzero(bridged[wide] & gap) > 0.9 * cells and (
                is_two_sided or not is_upright or squareness < 0.9
            ):
                continue
            is_shaped = squareness > 0.85 and min(width_m, height_m) > 0.35
            if is_upright and (is_two_sided or not is_shaped or not _is_framed(seen[wide], gap)):
                continue
            if (not is_upright and is_enclosed and not is_shaped) or _is_shadow(evidence, placement, raster, wide, gap):
                continue
        whole = np.zeros_like(seen)
        whole[wide] = around & ~seen[wide] & solid[wide]
        is_hole = is_upright and not is_recess and squareness > 0.65 and width_m < _WIDEST_OPENING_M
        if is_hole and _is_framed(seen[wide], gap):
            holes.append(whole)
        else:
            solid &= ~whole
    # What is left of a gap between its lining and the outside is a thread.
    return seen | (opened(solid) & solid), holes


def _under(seen: Mask) -> Mask:
    """The cells under the face down to its lowest course, since a wall stands on something."""
    below = np.logical_or.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    courses = np.count_nonzero(seen, axis=0)
    below[:, : np.argmax(courses >= 0.1 * courses.max())] = False
    return below


def _in_corner(seen: Mask) -> Mask:
    """The cells that have some of the face both in their row and in their column."""
    return seen.any(axis=1)[:, None] & seen.any(axis=0)


def _is_framed(seen: Mask, gap: Mask) -> bool:
    """Whether there is wall above the gap and to its left and right."""
    columns, rows = np.nonzero(gap)
    column, row = (columns.min() + columns.max()) // 2, (rows.min() + rows.max()) // 2
    return bool(seen[column, row:].any() and seen[:column, row].any() and seen[column:, row].any())


def _is_shadow(evidence: Evidence, placement: Placement, raster: Raster, wide: tuple[slice, ...], gap: Mask) -> bool:
    """Whether something stands before the gap."""
    window = Raster(raster.low_m + np.array([span.start for span in wide]) * raster.cell_m, raster.cell_m, gap.shape)
    box_m = np.array([(*window.low_m, -1.3), (*window.high_m, -0.02)])
    rows, local_m = evidence.lattice.within(np.array(placement.origin_m), axes_of(placement), *box_m)
    before = closed(window.mask(local_m[evidence.having(*_OCCLUDERS)[evidence.kind[rows]]]), 3)
    return bool(np.count_nonzero(before & gap) > 0.3 * np.count_nonzero(gap))
