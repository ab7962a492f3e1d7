"""What a gap in a face is: an opening, a recess, the outside, or only the scanner's shadow."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Placement
from hbim.geometry.rasters import Raster, closed, grown, opened, without_holes
from hbim.reconstruction.evidence import FILLERS, PLANAR, UNLABELLED, Evidence

_BRIDGED_M = 0.45  # Half the widest crack that is closed, which a cross wall or a pilaster leaves.
_LINED_SHARE = 0.3
_CORNER_M2 = 8.0
_WIDEST_OPENING_M = 5.5
_OCCLUDERS = ("object", "plant", "none", "column", "railing", "stair", UNLABELLED)


@dataclass(frozen=True, slots=True)
class View:
    """A plate from the front.

    Its faces cover the cells `seen`, scattered samples or its own edges mark those `glimpsed`, and earlier plates hold
    those `taken`. `others` are the samples in its thickness that are not on its faces.
    """

    placement: Placement
    raster: Raster
    seen: Mask
    glimpsed: Mask
    taken: Mask
    depth_m: Floats
    others: Ints
    others_m: Floats
    is_two_sided: bool

    @property
    def is_upright(self) -> bool:
        """Whether it stands like a wall."""
        return abs(self.placement.z_axis[2]) < 0.5


@dataclass(frozen=True, slots=True)
class _Signs:
    """Cells with any surface across the plate, with one of a wall or its joinery, with a door or window, and with
    another sheet; then the face with its cracks closed, and with its holes filled too."""

    lining: Mask
    jambs: Mask
    filled: Mask
    recessed: Mask
    bridged: Mask
    enclosed: Mask


def read_gaps(evidence: Evidence, view: View) -> tuple[Mask, list[Mask]]:
    """The cells of a plate, and those among them that are holes right through a wall.

    A real gap is lined by surfaces that run into the plate's thickness: reveals, a threshold, a vault. A shadow is not.
    """
    seen, signs = view.seen, _signs(evidence, view)
    solid = (signs.enclosed | (_under(seen, view.glimpsed) if view.is_upright else _in_corner(seen))) & (
        seen | ~view.taken
    )
    empty = solid & ~seen & ~signs.lining
    gaps, _ = ndimage.label(opened(empty) | (empty & ~grown(seen)))
    holes = []
    for number, box in enumerate(ndimage.find_objects(gaps), 1):
        wide = (slice(max(box[0].start - 3, 0), box[0].stop + 3), slice(max(box[1].start - 3, 0), box[1].stop + 3))
        gap, sizes_m = gaps[wide] == number, [(span.stop - span.start) * view.raster.cell_m for span in box]
        squareness = np.count_nonzero(gap) * view.raster.cell_m**2 / (sizes_m[0] * sizes_m[1])
        is_recess = _share(signs.recessed[wide], gap) > 0.5
        is_lintel = view.is_upright and sizes_m[1] < 0.45 and _share(signs.filled[wide], gap) > 0.6
        if is_lintel or not _is_open(
            evidence, view, signs, wide, gap, is_recess, squareness > 0.85 and min(sizes_m) > 0.35
        ):
            continue
        whole = np.zeros_like(seen)
        whole[wide] = (grown(gap) | (grown(gap, 2) & signs.lining[wide])) & ~seen[wide] & solid[wide]
        is_hole = view.is_upright and not is_recess and squareness > 0.55 and sizes_m[0] < _WIDEST_OPENING_M
        if (
            is_hole
            and _is_framed(seen | view.taken, wide)
            and (_has_jambs(signs.jambs[wide], gap) or not signs.lining[wide].any())
        ):
            holes.append(whole)
        else:
            solid &= ~whole
    # What is left of a gap between its lining and the outside is a thread.
    return seen | opened(solid), holes


def _signs(evidence: Evidence, view: View) -> _Signs:
    raster, others_m, kind = view.raster, view.others_m, evidence.kind[view.others]
    thickness_m, facing = (
        raster.at(view.depth_m, others_m),
        np.abs(evidence.normals[view.others] @ view.placement.z_axis),
    )
    is_filler, is_shallow = evidence.having(*FILLERS)[kind], others_m[:, 2] < 0.85 * thickness_m
    is_within = (others_m[:, 2] > np.minimum(0.3 * thickness_m, 0.09)) & is_shallow
    is_across = (facing < 0.75) & evidence.normals[view.others].any(axis=1) & ~evidence.having("beam")[kind]
    lining = raster.mask(others_m[is_within & is_across])
    is_sheet = (evidence.having(*PLANAR, "surface", "vault")[kind] & is_shallow) | (is_within & ~is_filler)
    recessed = closed(raster.mask(others_m[is_sheet & (facing >= 0.75)]))
    bridged = closed(view.seen | view.glimpsed, raster.cells(_BRIDGED_M))
    # Glimpses count only where they add up to a surface that joins the face.
    patch, _ = ndimage.label(opened(bridged) | view.seen)
    bridged &= np.isin(patch, np.unique(patch[view.seen]), kind="table")
    if not view.is_upright:
        lining &= ~bridged
    filled = raster.mask(others_m[is_filler])
    is_jamb = evidence.having("wall", UNLABELLED)[kind] | evidence.is_predicted  # A frame is often taken for a post.
    jambs = raster.mask(others_m[is_within & is_across & is_jamb]) | filled
    return _Signs(lining, jambs, filled, recessed, bridged, without_holes(bridged))


def _share(mask: Mask, of: Mask) -> float:
    return int(np.count_nonzero(mask & of)) / max(int(np.count_nonzero(of)), 1)


def _is_open(
    evidence: Evidence,
    view: View,
    signs: _Signs,
    wide: tuple[slice, slice],
    gap: Mask,
    is_recess: bool,
    is_shaped: bool,
) -> bool:
    is_crack = _share(signs.bridged[wide], gap) > 0.9
    if is_crack and not view.is_upright and not is_recess:
        return False
    if view.is_upright and not is_recess and np.count_nonzero(view.glimpsed[wide] & gap & ~grown(~gap)) >= 4:
        return False
    rim = grown(gap) & ~gap
    if (
        view.is_upright
        and _share(signs.filled[wide], gap) > 0.25
        and _share(grown(signs.lining[wide] & ~signs.filled[wide]), rim) < 0.15
    ):
        return False  # Labels will cut their own openings here, and the rest of the gap may be a shadow.
    is_lined = _share(grown(signs.lining[wide] | signs.filled[wide]), rim) > _LINED_SHARE
    if is_lined or is_recess or _share(signs.filled[wide], gap) > 0.3:
        return True
    if view.is_upright:  # Where a wall shows no thickness at all, only a hole's regular shape can speak for it.
        is_bare = (
            is_shaped
            and not view.is_two_sided
            and _is_framed(view.seen, wide)
            and not (view.glimpsed[wide] & gap).any()
        )
    else:
        is_bare = is_shaped or _share(signs.enclosed[wide], gap) < 0.9
    return is_bare and not _is_shadow(evidence, view, wide, gap, is_shaped)


def _under(face: Mask, glimpsed: Mask) -> Mask:
    """The cells under the face down to its lowest course, since a wall stands on something."""
    below = np.logical_or.accumulate(face[:, ::-1], axis=1)[:, ::-1]
    courses = np.count_nonzero(face, axis=0)
    lowest = int(np.argmax(courses >= 0.1 * courses.max()))
    # A few scattered points are as good as a course, if they are spread along the wall.
    columns, rows = np.nonzero(((glimpsed | face) & below)[:, :lowest])
    if len(rows) >= 4 and np.ptp(columns) > 0.25 * courses.max():
        lowest = int(np.sort(rows)[1])
    below[:, :lowest] = False
    return below


def _in_corner(seen: Mask) -> Mask:
    """The cells that have some of the face both in their row and in their column."""
    return np.outer(seen.any(axis=1), seen.any(axis=0))


def _is_framed(seen: Mask, wide: tuple[slice, slice]) -> bool:
    """Whether there is wall above the middle of the cells, and to their left and right."""
    column, row = ((span.start + min(span.stop, size)) // 2 for span, size in zip(wide, seen.shape))
    return bool(seen[column, row:].any() and seen[:column, row].any() and seen[column:, row].any())


def _has_jambs(jambs: Mask, gap: Mask) -> bool:
    """Whether reveals or a frame run up both sides of the gap."""
    columns, rows = np.flatnonzero(gap.any(axis=1)), gap.max(axis=0)
    sides = jambs[: columns[0] + 1], jambs[columns[-1] :]
    return all(_share(side.max(axis=0), rows) > 0.3 for side in sides)


def _is_shadow(evidence: Evidence, view: View, wide: tuple[slice, slice], gap: Mask, is_shaped: bool) -> bool:
    """Whether something stands before the gap or, in a deck, it is an odd corner that walls close in."""
    raster, placement = view.raster, view.placement
    window = Raster(raster.low_m + np.array([span.start for span in wide]) * raster.cell_m, raster.cell_m, gap.shape)
    box_m = np.array([(*window.low_m, -1.3 if view.is_upright else -2.4), (*window.high_m, 0.03)])
    rows, local_m = evidence.within(placement, box_m)
    kind = evidence.kind[rows]
    if _share(closed(window.mask(local_m[evidence.having(*_OCCLUDERS)[kind] & (local_m[:, 2] > -1.3)]), 3), gap) > 0.3:
        return True
    if view.is_upright or np.count_nonzero(gap) * raster.cell_m**2 > _CORNER_M2:
        return False
    walled, rim = grown(window.mask(local_m[evidence.having("wall")[kind]])), grown(gap) & ~gap
    is_well = is_shaped and _share(walled, rim) < 0.3
    return not is_well and _share(walled | grown(view.seen[wide]), rim) > 0.85
