"""How far apart two files lie where both show the same surfaces.

Near and parallel is not enough, since the inside and the outside of a wall are that too. Two files are out of
register only if one rigid motion lays nearly all their facing surfaces on each other.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hbim.clouds.labels import labels_are_files
from hbim.clouds.patches import flat_patches
from hbim.clouds.scan import Scan
from hbim.core.arrays import Floats, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.geometry.density import sample_rows
from hbim.geometry.eigen import CENTRE, NORMAL, SPREAD

_REACH_M = 1.0  # Surfaces farther apart than this are not compared.
_FEWEST_PATCHES = 30
_NEIGHBOURS = 4  # Each file is compared with its nearest few, or a hundred stations would make thousands of pairs.
_AGREEING_SHARE = 0.75
# A shift of over half a wall's thickness pairs faces wrongly at first, so the search has several starts.
_FIRST_SHIFTS_M = 0.3 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])


@dataclass(frozen=True, slots=True)
class Overlap:
    """Two files that both show about `area_m2` of surface, and are out of register there by `gap_m`."""

    first: Path
    second: Path
    gap_m: float
    area_m2: float

    def __str__(self) -> str:
        return (
            f"{self.first.name} and {self.second.name} lie {1000 * self.gap_m:.0f} mm apart "
            f"where they overlap (about {self.area_m2:,.0f} m²)."
        )


def check_overlaps(scan: Scan, cloud: Cloud, tolerance_m: float, label_field: str | None = None) -> list[Overlap]:
    """Measure the overlaps, and stop if one exceeds the tolerance. Files that are each a class are not compared."""
    overlaps = [] if label_field and labels_are_files(scan, label_field) else measure_overlaps(scan, cloud)
    if overlaps and (worst := overlaps[0]).gap_m > tolerance_m:
        raise HbimError(
            f"{worst} That is over the tolerance of {1000 * tolerance_m:g} mm and would double their walls. Register "
            "the scans again, or raise --tolerance. If they show opposite faces, join them first with hbim prepare."
        )
    return overlaps


def measure_overlaps(scan: Scan, cloud: Cloud) -> list[Overlap]:
    """The pairs of files that overlap, worst first."""
    spans: dict[Path, slice] = {}
    for part, span in scan.spans():
        if part.path:
            spans[part.path] = slice(spans.get(part.path, span).start, span.stop)
    if len(spans) < 2:
        return []
    with step("Comparing the scans where they overlap"):
        found = {path: flat_patches(cloud.xyz_m[span], 1_000_000) for path, span in spans.items()}
        paths = [path for path, (patches, _) in found.items() if len(patches) >= _FEWEST_PATCHES]
        middles_m = np.array([np.median(found[path][0][:, CENTRE], axis=0) for path in paths])
        largest = int(np.argmax([len(found[path][0]) for path in paths])) if paths else 0
        pairs = {
            (min(one, other), max(one, other))
            for one, middle_m in enumerate(middles_m)
            for other in (largest, *np.argsort(np.linalg.norm(middles_m - middle_m, axis=1))[: _NEIGHBOURS + 1])
            if one != other
        }
        overlaps = []
        for one, other in sorted(pairs):
            fixed, moving = sorted((found[paths[one]], found[paths[other]]), key=lambda patches: -patches[1])
            if gap := _gap(fixed[0], moving[0], fixed[1]):
                overlaps.append(Overlap(paths[one], paths[other], gap[0], gap[1] * moving[1] ** 2))
    return sorted(overlaps, key=lambda overlap: -overlap.gap_m)


def _gap(fixed: Floats, moving: Floats, size_m: float) -> tuple[float, float] | None:
    """The gap and the number of shared patches, or None where the two share no surface."""
    tree = KDTree(fixed[:, CENTRE])
    near = moving[np.isfinite(tree.query(moving[:, CENTRE], distance_upper_bound=_REACH_M + size_m)[0])]
    if len(near) < _FEWEST_PATCHES:
        return None
    probes = sample_rows(near, 3000).astype(np.float64)
    weight = len(near) / len(probes)
    offsets_m = _offsets_m(probes, fixed, tree, size_m)
    is_facing = np.isfinite(offsets_m).any(axis=1) & ~_back_to_back(probes, fixed, moving)
    probes, offsets_m = probes[is_facing], offsets_m[is_facing]
    # Tiles that only adjoin still share a line of patches.
    fewest = max(_FEWEST_PATCHES, min(0.02 * min(len(fixed), len(moving)), 1000) / weight)
    if len(probes) < fewest:
        return None
    # Rubble and sparse points agree less closely than plaster, however well they are registered.
    close_m = 0.02 + size_m / 50 + 2 * probes[:, SPREAD][:, 2]
    was_close = np.abs(offsets_m).min(axis=1) < close_m
    motion_m = max(
        (_motion_m(probes, offsets_m, shift_m) for shift_m in _FIRST_SHIFTS_M),
        key=lambda motion_m: np.count_nonzero(_agrees(offsets_m, motion_m, close_m)),
    )
    agrees = _agrees(offsets_m, motion_m, close_m)
    is_moved = np.abs(motion_m) > close_m
    if np.count_nonzero(agrees & is_moved) >= _FEWEST_PATCHES and np.count_nonzero(agrees) >= fewest:
        is_better = agrees[is_moved].mean() > max(_AGREEING_SHARE, 1.5 * was_close[is_moved].mean())
        if is_better and agrees.mean() > _AGREEING_SHARE:
            return float(np.quantile(np.abs(motion_m[agrees & is_moved]), 0.9)), weight * np.count_nonzero(agrees)
    if np.count_nonzero(was_close) < fewest:
        return None
    # The fitted motion, unlike the patches' own distances, leaves out noise and roughness.
    motion_m = _motion_m(probes[was_close], offsets_m[was_close], np.zeros(3))
    return float(np.quantile(np.abs(motion_m), 0.95)), weight * np.count_nonzero(was_close)


def _agrees(offsets_m: Floats, motion_m: Floats, close_m: Floats) -> Mask:
    return np.abs(offsets_m - motion_m[:, None]).min(axis=1) < close_m


def _offsets_m(probes: Floats, fixed: Floats, tree: KDTree, size_m: float) -> Floats:
    """(probes, k): how far along each probe's normal parallel patches of the other file lie; infinity for none."""
    along_m = np.arange(-_REACH_M, _REACH_M + 0.01, 0.125)
    stops_m = probes[:, None, CENTRE] + along_m[:, None] * probes[:, None, NORMAL]
    others = fixed[tree.query(stops_m)[1]]
    apart_m = others[..., CENTRE] - probes[:, None, CENTRE]
    cosines = np.einsum("ijk,ik->ij", others[..., NORMAL], probes[:, NORMAL])
    # The mean of the two normals measures true on a curved surface.
    normals = (others[..., NORMAL] * np.sign(cosines)[..., None] + probes[:, None, NORMAL]) / 2
    offsets_m = np.einsum("ijk,ijk->ij", apart_m, normals)
    sideways_m = np.linalg.norm(apart_m - offsets_m[..., None] * normals, axis=2)
    return np.where((np.abs(cosines) > 0.95) & (sideways_m < 0.7 * size_m), offsets_m, np.inf)


def _back_to_back(probes: Floats, fixed: Floats, moving: Floats) -> Mask:
    """Where each file lies wholly on its own side, as do the rooms on either side of a partition."""
    sides = []
    for patches in (fixed, moving):
        heights_m = probes[:, NORMAL] @ sample_rows(patches, 500)[:, CENTRE].T
        heights_m -= np.einsum("ij,ij->i", probes[:, NORMAL], probes[:, CENTRE])[:, None]
        above, below = (heights_m > _REACH_M).mean(axis=1), (heights_m < -_REACH_M).mean(axis=1)
        sides.append((above > 0.02 + 10 * below).astype(int) - (below > 0.02 + 10 * above))
    return sides[0] * sides[1] < 0


def _motion_m(probes: Floats, offsets_m: Floats, shift_m: Floats) -> Floats:
    """How far the small rigid motion that fits best, starting from a shift, carries each probe along its normal."""
    arms_m = probes[:, CENTRE] - probes[:, CENTRE].mean(axis=0)
    design = np.hstack([probes[:, NORMAL], np.cross(arms_m, probes[:, NORMAL]) / max(arms_m.std(), 1)])
    rows, motion_m = np.arange(len(probes)), probes[:, NORMAL] @ shift_m
    for scale_m in np.geomspace(_REACH_M / 2, 0.03, 12):  # Point to plane, with ever less weight on misfits.
        nearest_m = offsets_m[rows, np.abs(offsets_m - motion_m[:, None]).argmin(axis=1)]
        weighted = design.T / (1 + ((nearest_m - motion_m) / scale_m) ** 2) ** 2
        motion_m = design @ np.linalg.solve(weighted @ design + 0.1 * np.eye(6), weighted @ nearest_m)
    return motion_m
