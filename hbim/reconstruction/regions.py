"""Samples into planar regions, and regions joined where they are one face. A region array holds -1 for none."""

from dataclasses import dataclass

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import CENTRE, COUNT, NORMAL, PLANE_COLUMNS, SPREAD, fill_planes, moments_by, planes_of
from hbim.geometry.groups import rows_by
from hbim.geometry.planes import ANY_KIND, contacts, crisp_normals, grow_planes
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.evidence import PLANAR, UNLABELLED, Evidence

_LEAST_SAMPLES = 7
_TRUE_PLANE_M = 0.005  # A face smoother than this was made flat, so a slight angle beside it is a real corner.
_BULGE_M = 0.12  # The RMS by which one face of an old wall may depart from a plane.


def reach_m(evidence: Evidence, tolerance_m: float) -> float:
    """How far from a plane a sample may lie while a region grows."""
    return float(np.clip(0.6 * tolerance_m, 0.22 * evidence.cell_m, 0.7 * evidence.cell_m))


def grow_regions(evidence: Evidence) -> Ints:
    """Planar regions, and then more at a coarser grain where the scan is sparse. Sets the evidence's normals."""
    xyz_m, kind = evidence.xyz_m, evidence.kind
    is_planar = evidence.having(*PLANAR, UNLABELLED)
    wanted = ~evidence.having("plant", "mass", "none")[kind]
    evidence.normals, roughness = crisp_normals(xyz_m, evidence.links, kind, wanted, evidence.cell_m)
    reaches_m = np.array([reach_m(evidence, each.tolerance_m) for each in evidence.kinds]) * is_planar
    roughness[~is_planar[kind]] = np.inf
    region = grow_planes(xyz_m, evidence.links, kind, evidence.normals, roughness, reaches_m, _LEAST_SAMPLES)
    left = np.flatnonzero((region < 0) & evidence.having(*PLANAR)[kind])
    left = left[np.count_nonzero(evidence.links[left] >= 0, axis=1) <= 7]
    if len(left) > 50:
        voxels = voxelise(xyz_m[left], 4 * evidence.cell_m)
        firsts = left[voxels.first]
        normals, roughness = crisp_normals(xyz_m[firsts], voxels.neighbours, kind[firsts], firsts >= 0, voxels.size_m)
        sparse = grow_planes(xyz_m[firsts], voxels.neighbours, kind[firsts], normals, roughness, reaches_m, 15)
        # The other samples of each coarse voxel follow its first if they lie in the same plane.
        lead = voxels.of_member
        offsets_m = np.abs(((xyz_m[left] - xyz_m[firsts][lead]) * normals[lead]).sum(axis=1))
        is_in = (sparse[lead] >= 0) & (kind[left] == kind[firsts][lead]) & (offsets_m < reaches_m[kind[left]])
        region[left[is_in]] = sparse[lead][is_in] + region.max() + 1
    return region


def planes_by_region(evidence: Evidence, region: Ints) -> Floats:
    """Each region's row of a plane table."""
    return planes_of(moments_by(evidence.xyz_m, region, region.max() + 1)).astype(float)


def kinds_by_region(evidence: Evidence, region: Ints) -> Ints:
    """Each region's kind. A few labels do not speak for a region that is otherwise unlabelled."""
    is_labelled, regions = (evidence.kind != ANY_KIND) & (region >= 0), region.max() + 1
    kinds = np.zeros(regions, np.intp)
    kinds[region[is_labelled]] = evidence.kind[is_labelled]
    return kinds * (np.bincount(region[is_labelled], minlength=regions) > 0.25 * np.bincount(region + 1)[1:])


@dataclass(frozen=True, slots=True)
class Seams:
    """A row for each ordered pair of touching regions. `back` is the row of the same pair the other way round.

    The first region's samples at each seam are a run of `xyz_m`, and `middle_m` is their mean.
    """

    first: Ints
    second: Ints
    back: Ints
    xyz_m: Floats
    starts: Ints
    counts: Ints
    middle_m: Floats


def seams_of(evidence: Evidence, region: Ints) -> Seams | None:
    """Where the regions touch, if any do."""
    sample, other = contacts(evidence.links, region).T
    if len(sample) == 0:
        return None
    code = region[sample].astype(np.int64) << 32 | other
    order = np.argsort(code, kind="stable")
    starts = np.flatnonzero(np.diff(code[order], prepend=-1))
    code, counts, xyz_m = (
        code[order][starts],
        np.diff(starts, append=len(sample)),
        evidence.xyz_m[sample[order]].astype(float),
    )
    first, second = code >> 32, code & 0xFFFFFFFF
    back = np.minimum(np.searchsorted(code, second << 32 | first), len(code) - 1)
    return Seams(first, second, back, xyz_m, starts, counts, np.add.reduceat(xyz_m, starts) / counts[:, None])


def join_touching(evidence: Evidence, region: Ints) -> Ints:
    """Join regions that continue each other without a step: one plane, or one bulging face."""
    moments = moments_by(evidence.xyz_m, region, region.max() + 1)
    planes, kinds = planes_of(moments), kinds_by_region(evidence, region)
    if not (met := seams_of(evidence, region)):
        return region
    first, second, back, counts, seam_m = met.first, met.second, met.back, met.counts, met.middle_m
    larger = np.where(planes[first, COUNT] > planes[second, COUNT], first, second)
    step_m = np.abs(((seam_m - seam_m[back]) * planes[larger, NORMAL]).sum(axis=1))
    facing = np.abs((planes[first, NORMAL] * planes[second, NORMAL]).sum(axis=1))
    is_alike = (kinds[first] == kinds[second]) | (kinds[first] * kinds[second] == 0)
    is_seam = (first < second) & (second[back] == first) & is_alike & (facing > 0.94)
    seams = np.flatnonzero(is_seam & (step_m < max(0.05, 0.3 * evidence.cell_m)))
    root, rms_m, trial = np.arange(len(planes)), planes[:, SPREAD][:, 2], np.empty((1, PLANE_COLUMNS), np.float32)
    # Twice over, since two regions may show themselves to be rough only once they have grown.
    for seam in np.tile(seams[np.argsort(-counts[seams], kind="stable")], 2):
        a, b = sorted((_root(root, first[seam]), _root(root, second[seam])), key=lambda k: -moments[k, 0])
        if a == b or (kinds[a] != kinds[b] and kinds[a] * kinds[b]):
            continue
        fill_planes((moments[a] + moments[b])[None], trial)
        is_patch = moments[b, 0] < 0.5 * moments[a, 0]
        is_rough = (max if is_patch else min)(rms_m[a], rms_m[b]) > _TRUE_PLANE_M
        is_scrap = moments[b, 0] < evidence.count_of(0.5)
        if not is_scrap and abs(planes[a, NORMAL] @ planes[b, NORMAL]) < 0.985:
            continue
        if trial[0, SPREAD][2] < (_BULGE_M if is_rough else max(rms_m[a], rms_m[b]) + _TRUE_PLANE_M / 2):
            root[b], planes[a], kinds[a] = a, trial[0], max(kinds[a], kinds[b])
            moments[a] += moments[b]
    return np.append(_groups(root), -1).astype(np.int32)[region]


def _root(root: Ints, node: int) -> int:
    while root[node] != node:
        node = root[node]
    return node


def _groups(root: Ints) -> Ints:
    while (root[root] != root).any():
        root = root[root]
    return np.unique(root, return_inverse=True)[1]


def join_in_line(evidence: Evidence, region: Ints, airward: Floats) -> Ints:
    """Group regions that lie in one plane either side of a partition, a beam or a shadow."""
    members = [evidence.xyz_m[rows[:: len(rows) // 200 + 1]] for rows in rows_by(region)]
    planes, kinds = planes_by_region(evidence, region), kinds_by_region(evidence, region)
    starts = np.cumsum([0] + [len(xyz_m) for xyz_m in members[:-1]])
    low_m, high_m = (extreme.reduceat(np.concatenate(members), starts) for extreme in (np.minimum, np.maximum))
    boxes = shapely.box(*(low_m[:, :2] - 0.6).T, *(high_m[:, :2] + 0.6).T)
    a, b = shapely.STRtree(boxes).query(boxes)
    rms_m, counts = planes[:, SPREAD][:, 2], planes[:, COUNT]
    limit_m = np.minimum(0.012 + 2.5 * rms_m[a], evidence.kinds[0].tolerance_m)
    # Walls in one plane may face opposite ways. A deck cannot, so a scrap of eaves follows the rest of its roof.
    facing = (airward[a] * airward[b]).sum(axis=1)
    keep = (
        (counts[a] > counts[b])
        & (counts[a] > evidence.count_of(0.5))
        & (kinds[a] == kinds[b])
        & (np.where(np.abs(airward[a, 2]) > 0.5, np.abs(facing), facing) > 0.99)
        & (low_m[a, 2] < high_m[b, 2] + 1.2)
        & (low_m[b, 2] < high_m[a, 2] + 1.2)
        & (np.abs(((planes[b, CENTRE] - planes[a, CENTRE]) * airward[a]).sum(axis=1)) < limit_m)
    )
    a, b, limit_m, root = a[keep], b[keep], limit_m[keep], np.arange(len(planes))
    for pair in np.lexsort((-counts[b], -counts[a])):
        head = _root(root, a[pair])
        offsets_m = (members[b[pair]] - planes[head, CENTRE]) @ airward[head]
        if root[b[pair]] == b[pair] and offsets_m @ offsets_m < len(offsets_m) * limit_m[pair] ** 2:
            root[b[pair]] = head
    return _groups(root)


def widened(evidence: Evidence, region: Ints) -> Ints:
    """Give each region the rough samples of its kind at its edges: ridge tiles, gutters and worn corners."""
    region, planes = region.copy(), planes_by_region(evidence, region)
    # Tiles stand further off their plane than anything that can pass for part of a wall or a floor.
    limits_m = np.array([(4 if kind.shape == "roof" else 1.2) * kind.tolerance_m for kind in evidence.kinds])
    left = np.flatnonzero((region < 0) & evidence.having(*PLANAR)[evidence.kind])
    for _ in range(3):
        links = evidence.links[left]
        near = np.where((links >= 0) & (evidence.kind[links] == evidence.kind[left, None]), region[links], -1)
        is_edge = near.max(axis=1, initial=-1) >= 0
        edge, near = left[is_edge], near[is_edge]
        best = near[np.arange(len(near)), np.append(planes[:, COUNT], 0)[near].argmax(axis=1)]
        offsets_m = np.abs(((evidence.xyz_m[edge] - planes[best, CENTRE]) * planes[best, NORMAL]).sum(axis=1))
        region[edge] = np.where(offsets_m < limits_m[evidence.kind[edge]], best, -1)
        left = left[~is_edge]
    return region
