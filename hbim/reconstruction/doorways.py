"""Closed doors whose leaf is flush with the wall, known by the architrave or the reveals about them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.geometry.groups import median
from hbim.geometry.rasters import Raster, bounds_m
from hbim.geometry.solids import axes_of, to_local
from hbim.reconstruction.drafts import placed
from hbim.reconstruction.evidence import FILLERS, Evidence

_ARCHITRAVE_M = (0.014, 0.06)  # How far one stands off its wall.
_REVEAL_M = 0.45
_HEIGHT_M, _WIDTH_M = (1.75, 2.6), (0.55, 2.1)


def doorways(
    evidence: Evidence, normals: Floats, wall: Ints, centre_m: Floats, normal: Floats
) -> Iterator[tuple[Ints, Ints]]:
    """For each door in the plane of the samples `wall`: its samples, and those of the wall's faces about it."""
    placement = placed(centre_m, normal)
    own_m = to_local(placement, evidence.xyz_m[wall])
    box_m = bounds_m(own_m) + np.array([[-0.15], [0.15]])
    box_m[:, 2] = -_REVEAL_M, _REVEAL_M
    rows, local_m = evidence.within(placement, box_m)
    local_m[:, 2] -= median(own_m[:, 2])
    raster, off_m = Raster.around(box_m, evidence.cell_m), np.abs(local_m[:, 2])
    facing = np.abs(normals[rows] @ axes_of(placement).T)
    is_flat = facing[:, 2] > 0.8
    is_face = is_flat & (off_m < _ARCHITRAVE_M[1])
    if not is_face.any():
        return
    face_m = raster.heights_m(local_m[is_face], 1)
    steps_m = [
        np.abs(raster.at(face_m, local_m[:, :2] + (du_m, 0)) - local_m[:, 2])
        for du_m in (-raster.cell_m, raster.cell_m)
    ]
    is_step, is_reveal = is_face & (np.maximum(*steps_m) > _ARCHITRAVE_M[0]), (facing[:, 0] > 0.9) & (off_m < 0.16)
    is_labelled = evidence.having(*FILLERS)[evidence.kind[rows]]
    for side, is_edge in ((0, is_step), (-1, is_reveal & (local_m[:, 2] < 0)), (1, is_reveal & (local_m[:, 2] > 0))):
        is_deep = is_flat & (np.abs(local_m[:, 2] - 0.15 * side) < (0.22 if side else 0.12))
        for low_m, high_m in _frames(raster, local_m[is_edge]):
            beyond_m = np.maximum(low_m - local_m[:, :2], local_m[:, :2] - high_m).max(axis=1)
            is_leaf, is_middle = is_deep & (beyond_m < 0), is_deep & (beyond_m < -0.2)
            is_over = (
                is_face
                & (local_m[:, 0] > low_m[0])
                & (local_m[:, 0] < high_m[0])
                & (np.abs(local_m[:, 1] - high_m[1] - 0.3) < 0.2)
            )
            if (
                is_middle.sum() < max(0.3 * evidence.count_of(float(np.prod(high_m - low_m - 0.4))), 5)
                or is_over.sum() < 3
            ):
                continue
            # A niche has reveals too, and a cupboard's front has steps but stands off the wall above it.
            if side:
                is_door = bool(
                    is_labelled[is_leaf].mean() > 0.3 and np.mean(side * local_m[is_middle, 2] > 0.025) > 0.25
                )
            else:
                is_flush = abs(median(local_m[is_middle, 2]) - median(local_m[is_over, 2])) < _ARCHITRAVE_M[0]
                is_door = is_flush and bool(is_edge[is_middle].mean() < 0.15)
            if is_door:
                yield rows[is_leaf], rows[is_deep & (beyond_m >= 0) & (beyond_m < np.where(is_face, 2.5, 0.6))]


def _frames(raster: Raster, edges_m: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The corners of each pair of upright lines that are as tall and as far apart as jambs."""
    mask: Mask = raster.mask(edges_m)
    mask[1:] |= mask[:-1].copy()
    is_line = ndimage.uniform_filter1d(mask.astype(np.float32), raster.cells(1.1), axis=1) > 0.3
    line, _ = ndimage.label(is_line)
    of_edge, jambs = raster.at(line, edges_m), []
    for number, (columns, courses) in enumerate(ndimage.find_objects(line), 1):
        if (columns.stop - columns.start) * raster.cell_m < 0.75 and (
            courses.stop - courses.start
        ) * raster.cell_m > 1.5:
            jambs.append(edges_m[of_edge == number])
    jambs = sorted((own_m for own_m in jambs if len(own_m) >= 7), key=lambda own_m: median(own_m[:, 0]))
    for left_m, right_m in pairwise(jambs):
        (low_m, high_m), tops_m = bounds_m(np.r_[left_m, right_m]), (left_m[:, 1].max(), right_m[:, 1].max())
        low_m[0], high_m[0] = median(left_m[:, 0]), median(right_m[:, 0])
        width_m, height_m = (high_m - low_m)[:2]
        if _WIDTH_M[0] < width_m < _WIDTH_M[1] and _HEIGHT_M[0] < height_m < _HEIGHT_M[1] and np.ptp(tops_m) < 0.35:
            yield low_m[:2] - (0, 0.03), high_m[:2]
