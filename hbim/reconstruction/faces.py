"""The faces of walls, floors, ceilings and roofs: which way each looks, what it meets and what lies behind it."""

from dataclasses import dataclass

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints
from hbim.geometry.eigen import CENTRE, COUNT, NORMAL, PLANE_COLUMNS, SPREAD, fill_planes, moments_by, planes_of
from hbim.geometry.groups import rows_by
from hbim.geometry.planes import ANY_KIND, contacts, crisp_normals, grow_planes
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.evidence import PLANAR, UNLABELLED, Evidence, Kind
from hbim.reconstruction.sides import look_around

THICKEST_M = 2.2
_LEAST_SAMPLES = 7
_TRUE_PLANE_M = 0.005  # A face smoother than this was made flat, so a slight angle beside it is a real corner.
_BULGE_M = 0.07  # The RMS by which one face of an old wall may depart from a plane.


@dataclass(frozen=True, slots=True)
class Face:
    """`normal` points into the air. `touching` counts its samples beside each other face, and `edges_m` holds the
    (n, 2, 3) segments along which it meets them."""

    index: int
    kind: Kind
    samples: Ints
    centre_m: Floats
    normal: Floats
    width_m: float
    is_outdoors: bool
    touching: dict[int, int]
    edges_m: Floats


@dataclass(frozen=True, slots=True)
class Faces:
    """For each sample: its face, and the opposite face's sample through the solid and its distance; else -1 and 0."""

    all: list[Face]
    of_sample: Ints
    behind: Ints
    depth_m: Floats

    def of_shape(self, *shapes: str) -> list[Face]:
        """The faces of the given shapes, largest first."""
        return sorted((face for face in self.all if face.kind.shape in shapes), key=lambda face: -len(face.samples))


def reach_m(evidence: Evidence, tolerance_m: float) -> float:
    """How far from a plane a sample may lie while a region grows."""
    return max(min(0.6 * tolerance_m, 0.04), 0.22 * evidence.cell_m)


def find_faces(evidence: Evidence) -> Faces:
    """Also sets the evidence's normals."""
    region = _regions(evidence)
    if region.max() < 0:
        return Faces([], region, region, np.zeros(len(region), np.float32))
    region = _join_touching(evidence, region)
    planes = _planes(evidence, region)
    airward, sky = look_around(evidence, region, planes[:, NORMAL], _kinds(evidence, region))
    group = _join_in_line(evidence, region, airward)
    counts = planes[:, COUNT]
    region = np.append(group, -1).astype(np.int32)[region]
    planes = _planes(evidence, region)
    agreement = np.bincount(group, counts * (planes[group, NORMAL] * airward).sum(axis=1))
    normals = planes[:, NORMAL] * np.where(agreement < 0, -1, 1)[:, None]
    is_outdoors = np.bincount(group, counts * sky) > 0.3 * np.bincount(group, counts)
    touching, edges_m = _meetings(evidence, region, planes[:, CENTRE], normals)
    widths_m = planes[:, SPREAD][:, 1] * 12**0.5
    faces = [
        Face(
            k,
            evidence.kinds[kind],
            samples,
            planes[k, CENTRE],
            normals[k],
            widths_m[k],
            bool(is_outdoors[k]),
            touching[k],
            edges_m[k],
        )
        for k, (kind, samples) in enumerate(zip(_kinds(evidence, region), rows_by(region)))
    ]
    return Faces(faces, region, *_behind(evidence, region, normals))


def _regions(evidence: Evidence) -> Ints:
    """Planar regions, and then more at a coarser grain where the scan is sparse."""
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
        left = left[voxels.first]
        normals, roughness = crisp_normals(xyz_m[left], voxels.neighbours, kind[left], left >= 0, voxels.size_m)
        sparse = grow_planes(xyz_m[left], voxels.neighbours, kind[left], normals, roughness, reaches_m, 15)
        region[left] = np.where(sparse < 0, -1, sparse + region.max() + 1)
    return region


def _planes(evidence: Evidence, region: Ints) -> Floats:
    return planes_of(moments_by(evidence.xyz_m, region, region.max() + 1)).astype(float)


def _kinds(evidence: Evidence, region: Ints) -> Ints:
    """Each region's kind. One that is nearly all unlabelled stays so."""
    is_labelled = (evidence.kind != ANY_KIND) & (region >= 0)
    kinds = np.zeros(region.max() + 2, np.intp)
    kinds[region[is_labelled]] = evidence.kind[is_labelled]
    return kinds[:-1]


def _pairs(evidence: Evidence, region: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each ordered pair of touching regions, and their samples in runs that begin at the returned starts."""
    sample, other = contacts(evidence.links, region).T
    code = region[sample].astype(np.int64) << 32 | other
    order = np.argsort(code, kind="stable")
    starts = np.flatnonzero(np.diff(code[order], prepend=-1))
    code = code[order][starts]
    return code >> 32, code & 0xFFFFFFFF, sample[order], starts


def _join_touching(evidence: Evidence, region: Ints) -> Ints:
    """Join regions that continue each other without a step: one plane, or one bulging face."""
    moments = moments_by(evidence.xyz_m, region, region.max() + 1)
    planes, kinds = planes_of(moments), _kinds(evidence, region)
    first, second, samples, starts = _pairs(evidence, region)
    if len(first) == 0:
        return region
    counts = np.diff(starts, append=len(samples))
    seam_m = np.add.reduceat(evidence.xyz_m[samples].astype(float), starts) / counts[:, None]
    back = np.minimum(np.searchsorted(first << 32 | second, second << 32 | first), len(first) - 1)
    larger = np.where(planes[first, COUNT] > planes[second, COUNT], first, second)
    step_m = np.abs(((seam_m - seam_m[back]) * planes[larger, NORMAL]).sum(axis=1))
    facing = np.abs((planes[first, NORMAL] * planes[second, NORMAL]).sum(axis=1))
    is_alike = (kinds[first] == kinds[second]) | (kinds[first] * kinds[second] == 0)
    is_seam = (first < second) & (second[back] == first) & is_alike & (facing > 0.94)
    seams = np.flatnonzero(is_seam & (step_m < max(0.04, 0.3 * evidence.cell_m)))
    root, rms_m, trial = np.arange(len(planes)), planes[:, SPREAD][:, 2], np.empty((1, PLANE_COLUMNS), np.float32)
    for seam in seams[np.argsort(-counts[seams], kind="stable")]:
        a, b = sorted((_root(root, first[seam]), _root(root, second[seam])), key=lambda k: -moments[k, 0])
        if a == b or (kinds[a] != kinds[b] and kinds[a] * kinds[b]):
            continue
        fill_planes((moments[a] + moments[b])[None], trial)
        is_rough = min(rms_m[a], rms_m[b]) > _TRUE_PLANE_M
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


def _join_in_line(evidence: Evidence, region: Ints, airward: Floats) -> Ints:
    """Group regions that lie in one plane either side of a partition, a beam or a shadow."""
    members = [evidence.xyz_m[rows[:: len(rows) // 200 + 1]] for rows in rows_by(region)]
    planes, kinds = _planes(evidence, region), _kinds(evidence, region)
    starts = np.cumsum([0] + [len(xyz_m) for xyz_m in members[:-1]])
    low_m, high_m = (extreme.reduceat(np.concatenate(members), starts) for extreme in (np.minimum, np.maximum))
    boxes = shapely.box(*(low_m[:, :2] - 0.6).T, *(high_m[:, :2] + 0.6).T)
    a, b = shapely.STRtree(boxes).query(boxes)
    rms_m, counts = planes[:, SPREAD][:, 2], planes[:, COUNT]
    limit_m = np.minimum(0.012 + 1.5 * rms_m[a], reach_m(evidence, evidence.kinds[0].tolerance_m))
    keep = (
        (counts[a] > counts[b])
        & (counts[a] > evidence.count_of(0.5))
        & (kinds[a] == kinds[b])
        & ((airward[a] * airward[b]).sum(axis=1) > 0.99)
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


def _meetings(
    evidence: Evidence, region: Ints, centres_m: Floats, normals: Floats
) -> tuple[list[dict[int, int]], list[Floats]]:
    first, second, samples, starts = _pairs(evidence, region)
    if len(first) == 0:
        return [{} for _ in normals], [np.empty((0, 2, 3)) for _ in normals]
    counts, xyz_m = np.diff(starts, append=len(samples)), evidence.xyz_m[samples].astype(float)
    seam_m = np.add.reduceat(xyz_m, starts) / counts[:, None]
    back = np.minimum(np.searchsorted(first << 32 | second, second << 32 | first), len(first) - 1)
    along = np.cross(normals[first], normals[second])
    sine = np.linalg.norm(along, axis=1)
    is_edge = (sine > 0.3) & (counts >= 3) & (second[back] == first)
    along /= np.maximum(sine, 0.3)[:, None]
    # Each plane is taken through its own samples at the seam, since a face may bulge elsewhere.
    across = np.cross(along, normals[first])
    slide_m = ((seam_m[back] - seam_m) * normals[second]).sum(axis=1) / np.maximum(sine, 0.3)
    through_m = seam_m + across * slide_m[:, None]
    on_m = ((xyz_m - np.repeat(through_m, counts, axis=0)) * np.repeat(along, counts, axis=0)).sum(axis=1)
    ends_m = np.column_stack([extreme.reduceat(on_m, starts) for extreme in (np.minimum, np.maximum)])
    edges_m = through_m[:, None] + ends_m[:, :, None] * along[:, None]
    pairs = rows_by(first, len(normals))
    touching = [dict(zip(second[rows].tolist(), counts[rows].tolist())) for rows in pairs]
    return touching, [edges_m[rows[is_edge[rows]]] for rows in pairs]


def _behind(evidence: Evidence, region: Ints, normals: Floats) -> tuple[Ints, Floats]:
    behind, depth_m = np.full(len(region), -1, np.int32), np.zeros(len(region), np.float32)
    samples, normals = np.flatnonzero(region >= 0), normals.astype(np.float32)
    inwards = -normals.take(region[samples], axis=0)
    hits = evidence.lattice.first_hits(samples, inwards, THICKEST_M, region)
    facing = np.einsum("ij,ij->i", inwards, normals.take(region[hits], axis=0))
    found = np.flatnonzero((hits >= 0) & (region[hits] >= 0) & (facing > 0.95))
    samples, hits = samples[found], hits[found]
    through_m = evidence.xyz_m.take(hits, axis=0) - evidence.xyz_m.take(samples, axis=0)
    behind[samples], depth_m[samples] = hits, np.einsum("ij,ij->i", through_m, inwards.take(found, axis=0))
    return behind, depth_m
