"""The labelled scan as the fitters see it: one sample to a voxel for broad surfaces, and clusters for small things."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.shapes import Placement
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.density import spacing_m, strays
from hbim.geometry.groups import rows_by
from hbim.geometry.lattice import Lattice
from hbim.geometry.planes import ANY_KIND
from hbim.geometry.solids import axes_of
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.brief import Brief
from hbim.taxonomy import Taxonomy, concept, hub

UNLABELLED = "unlabelled"
PLANAR = ("wall", "slab", "ceiling", "roof")  # The shapes that are made from faces.
FILLERS = ("door", "window")


@dataclass(frozen=True, slots=True)
class Kind:
    """A pair of hub concept and user's class that occurs in the scan."""

    index: int
    concept_id: int
    class_id: int
    shape: str
    tolerance_m: float
    is_wanted: bool


@dataclass(frozen=True, slots=True)
class Cluster:
    """`xyz_m` are the positions without duplicates or needless density, and `own` each one's row in the cloud.

    `points` are all the cluster's rows in the cloud, or only `own` for a part, whose others are found by distance.
    """

    kind: Kind
    points: Ints
    own: Ints
    xyz_m: Floats

    def part(self, rows: Ints) -> Cluster:
        """Some of the positions."""
        return Cluster(self.kind, self.own[rows], self.own[rows], self.xyz_m[rows])


class Evidence:
    """`xyz_m`, `kind` and `links` describe the samples. `kind_of_point` and `sample_of_point` describe the cloud."""

    def __init__(self, cloud_m: Floats, kinds: list[Kind], kind_of_point: Ints, is_pinned: Mask | None) -> None:
        """`is_pinned` marks the predicted labels that geometry may not change; given labels need none."""
        self.cloud_m, self.kinds, self.is_predicted = np.asarray(cloud_m, np.float32), kinds, is_pinned is not None
        self.pinned = np.empty(0, np.intp) if is_pinned is None else np.flatnonzero(is_pinned)
        self.pinned_kind = kind_of_point[self.pinned]
        self.spacing_m = max(spacing_m(self.cloud_m), 0.005)
        finest_m = min(kind.tolerance_m for kind in kinds)
        # Rounded, so that a few points more or fewer leave the grid where it was.
        self.cell_m = round(max(float(np.clip(2 * finest_m, 0.05, 0.1)), 2 * self.spacing_m) * 50) / 50
        self.grain_m = max(self.spacing_m, 0.025)
        voxels = voxelise(self.cloud_m, self.cell_m)
        self.sample_of_point, self.links = voxels.of_member, voxels.neighbours
        chosen = _one_each(self.cloud_m, voxels.order, voxels.starts)
        self.xyz_m = self.cloud_m.take(chosen, axis=0)
        self.lattice = Lattice(self.xyz_m, self.cell_m)
        self.kind_of_point, self.kind = kind_of_point, kind_of_point[chosen]
        self.normals = np.zeros_like(self.xyz_m)  # They depend on the final kinds, so `grow_regions` sets them.

    def of_shape(self, *shapes: str) -> list[Kind]:
        """The kinds that have one of the shapes."""
        return [kind for kind in self.kinds if kind.shape in shapes]

    def having(self, *shapes: str) -> Mask:
        """For each kind, whether it has one of the shapes."""
        return np.array([kind.shape in shapes for kind in self.kinds])

    def count_of(self, area_m2: float) -> float:
        """How many samples an area of surface holds."""
        return area_m2 / self.cell_m**2

    def within(self, placement: Placement, box_m: Floats) -> tuple[Ints, Floats]:
        """The samples between a low and a high corner in a frame, and their positions in that frame."""
        return self.lattice.within(np.array(placement.origin_m), axes_of(placement), *box_m)

    def is_vouched(self, points: Ints) -> bool:
        """Whether most of these points have labels that geometry may not change."""
        return len(self.pinned) > 0 and 2 * int(np.isin(points, self.pinned).sum()) > len(points)

    def clusters(self, kind: Kind, gap_m: float, least_m2: float) -> Iterator[Cluster]:
        """The kind's points in clusters, each with at least `least_m2` of surface."""
        points = np.flatnonzero(self.kind_of_point == kind.index)
        if len(points) == 0:
            return
        voxels = voxelise(self.cloud_m[points], 0.6 * self.grain_m)
        xyz_m = self.cloud_m[points[voxels.first]].astype(float)
        cluster = connected_clusters(xyz_m, max(gap_m, 1.5 * self.spacing_m))
        for thinned, members in zip(rows_by(cluster), rows_by(cluster[voxels.of_member])):
            if len(thinned) >= max(0 if self.is_vouched(points[members]) else least_m2 / self.grain_m**2, 8):
                yield Cluster(kind, points[members], points[voxels.first[thinned]], xyz_m[thinned])

    def sample_clusters(self, samples: Ints, gap_m: float, least_m2: float) -> list[Ints]:
        """The samples in clusters, each with at least `least_m2` of surface."""
        if len(samples) == 0:
            return []
        groups = rows_by(connected_clusters(self.xyz_m[samples], max(gap_m, self.cell_m)))
        return [samples[rows] for rows in groups if len(rows) >= max(self.count_of(least_m2), 8)]


@numba.njit(cache=True, nogil=True)
def _one_each(xyz_m: Floats, order: Ints, starts: Ints) -> Ints:
    """A point from each voxel, by a hash of its position: a mean would round corners, and the first is biased."""
    chosen = np.empty(len(starts) - 1, np.int64)
    for voxel in range(len(chosen)):
        least = 1 << 32
        for row in order[starts[voxel] : starts[voxel + 1]]:
            mixed = (
                int(xyz_m[row, 0] * 1024) * 73856093
                ^ int(xyz_m[row, 1] * 1024) * 19349663
                ^ int(xyz_m[row, 2] * 1024) * 83492791
            )
            mixed = mixed * 2654435761 >> 8 & 0xFFFFFF
            if mixed < least:
                least, chosen[voxel] = mixed, row
    return chosen


def gather(
    xyz_m: Floats, concept_ids: Ints, class_ids: Ints, taxonomy: Taxonomy, brief: Brief, confidence: Floats | None
) -> Evidence:
    """Number the kinds in the scan, and sample it. Strays count as unlabelled."""
    width = int(class_ids.max()) + 1
    code = concept_ids.astype(np.int32) * width + class_ids
    counts = np.bincount(code)
    kinds, index_of_code = (
        [Kind(ANY_KIND, 0, taxonomy.unlabelled_id, UNLABELLED, brief.tolerance_m, False)],
        np.zeros(len(counts), np.uint16),
    )
    for concept_id, class_id in (divmod(int(present), width) for present in np.flatnonzero(counts)):
        if concept_id != hub().unlabelled_id:
            index_of_code[concept_id * width + class_id] = len(kinds)
            tolerance_m = brief.tolerance_of_m(class_id, concept_id, taxonomy)
            is_wanted = brief.wants(class_id, concept_id, taxonomy)
            kinds.append(Kind(len(kinds), concept_id, class_id, concept(concept_id).shape, tolerance_m, is_wanted))
    kind_of_point = index_of_code[code]
    kind_of_point[strays(xyz_m)] = ANY_KIND
    if confidence is None:
        return Evidence(xyz_m, kinds, kind_of_point, None)
    # Geometry knows only concepts, so it cannot judge a class that has none, or one of two that share one.
    sharing = Counter(kind.concept_id for kind in kinds)
    is_users_own = [
        bool(taxonomy.get(kind.class_id)) and (sharing[kind.concept_id] > 1 or not taxonomy.meaning(kind.class_id))
        for kind in kinds
    ]
    return Evidence(xyz_m, kinds, kind_of_point, (confidence >= 1) | np.array(is_users_own)[kind_of_point])
