"""Which points each element explains, how closely, and how much of it the scan saw."""

from dataclasses import replace
from functools import cache

import numpy as np

from hbim.core import spill
from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.shapes import Mesh
from hbim.core.site import Survey, Tally
from hbim.core.threads import thread_map
from hbim.geometry.deviation import coverage, deviation_of
from hbim.geometry.groups import rows_by, spread
from hbim.geometry.solids import joined
from hbim.geometry.triangles import TriangleTree
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import FILLERS, PLANAR, Evidence, Kind
from hbim.taxonomy import concept, concepts

_MEASURED_POINTS = 1000
_SLENDER = (*FILLERS, "beam", "column")


def owners(evidence: Evidence, drafts: list[Draft], meshes: list[Mesh]) -> Ints:
    """Each point's draft, or -1. Points that no fitter claimed go to the nearest draft of their kind, if close."""
    of_sample = np.full(len(evidence.xyz_m), -1, np.int32)
    for row, samples in reversed(
        list(enumerate(thread_map(lambda job: _explained(evidence, *job), zip(drafts, meshes))))
    ):
        of_sample[samples] = row
    of_point = of_sample[evidence.sample_of_point]
    of_point[evidence.kind_of_point != evidence.kind[evidence.sample_of_point]] = -1
    for row, draft in enumerate(drafts):
        of_point[draft.points] = row
    left = np.flatnonzero((of_point < 0) & (evidence.kind_of_point > 0))
    for kind, rows in zip(evidence.kinds, rows_by(evidence.kind_of_point[left])):
        if len(rows):
            own = _Solids(meshes, [row for row, draft in enumerate(drafts) if draft.kind.index == kind.index])
            of_point[left[rows]] = own.nearest(evidence.cloud_m[left[rows]], 2 * kind.tolerance_m)

    @cache
    def peers_of(kind: Kind) -> _Solids:
        return _Solids(meshes, [row for row, other in enumerate(drafts) if _are_alike(evidence, kind, other.kind)])

    # One cluster of labels may run over several openings, or on past a member's end, and yet be one draft's.
    for draft, mesh in zip(drafts, meshes):
        if draft.kind.shape in _SLENDER and not _is_all_near(
            evidence.cloud_m[spread(draft.points, 200)], mesh, _reach_m(evidence, draft)
        ):
            of_point[draft.points] = peers_of(draft.kind).nearest(
                evidence.cloud_m[draft.points], _reach_m(evidence, draft)
            )
    return of_point


def _are_alike(evidence: Evidence, kind: Kind, other: Kind) -> bool:
    """A classifier may take a door for a window, and a given label stands."""
    return kind == other or (evidence.is_predicted and {kind.shape, other.shape} <= {*FILLERS})


class _Solids:
    """Some rows of the meshes, indexed together."""

    def __init__(self, meshes: list[Mesh], rows: list[int]) -> None:
        mesh = joined([meshes[row] for row in rows])
        self._tree = TriangleTree(mesh.vertices_m, mesh.faces)
        self._row_of_face = np.repeat([*rows, -1], [*(len(meshes[row].faces) for row in rows), 1])

    def nearest(self, xyz_m: Floats, reach_m: float) -> Ints:
        """For each point the nearest one's row, or -1 if none is within reach."""
        return self._row_of_face[self._tree.nearest(xyz_m, reach_m).face]


def _reach_m(evidence: Evidence, draft: Draft) -> float:
    return max(6 * draft.kind.tolerance_m, 2 * evidence.cell_m)


def _is_near(xyz_m: Floats, mesh: Mesh, reach_m: float) -> Mask:
    return TriangleTree(mesh.vertices_m, mesh.faces).nearest(xyz_m, reach_m).face >= 0


def _is_all_near(xyz_m: Floats, mesh: Mesh, reach_m: float) -> bool:
    return len(xyz_m) == 0 or bool(_is_near(xyz_m, mesh, reach_m).mean() > 0.99)


def _explained(evidence: Evidence, draft: Draft, mesh: Mesh) -> Ints:
    """A plate's samples without those of any part that came to nothing. They count as unmodelled instead."""
    reach_m = _reach_m(evidence, draft)
    if draft.kind.shape not in PLANAR or _is_all_near(evidence.xyz_m[spread(draft.samples, 300)], mesh, reach_m):
        return draft.samples
    return draft.samples[_is_near(evidence.xyz_m[draft.samples], mesh, reach_m)]


def surveys(
    evidence: Evidence, cloud: Cloud, confidence: Floats | None, drafts: list[Draft], meshes: list[Mesh], of_point: Ints
) -> list[Survey]:
    """Each draft's record, from an even sample of its points against its solid with the openings cut."""

    def survey(job: tuple[Draft, Mesh, Ints]) -> Survey:
        draft, mesh, points = job
        lean_deg = None if draft.lean_deg is None else round(draft.lean_deg, 2)
        is_broad = len(draft.samples) > 0
        seen_m = evidence.xyz_m[draft.samples] if is_broad else evidence.cloud_m[spread(points, 50_000)]
        reach_m = evidence.cell_m if is_broad else 2 * evidence.grain_m
        record = survey_of(mesh, cloud, confidence, points, _MEASURED_POINTS, seen_m, reach_m)
        is_held = concept(draft.kind.concept_id).is_fabric
        return replace(record, lean_deg=lean_deg, tolerance_m=draft.kind.tolerance_m if is_held else None)

    return thread_map(survey, zip(drafts, meshes, rows_by(of_point, len(drafts))))


def survey_of(
    mesh: Mesh, cloud: Cloud, confidence: Floats | None, points: Ints, most: int, seen_m: Floats, reach_m: float
) -> Survey:
    """A solid's record, from `most` of its points. Its surface counts as seen within `reach_m` of `seen_m`."""
    if len(points) == 0:
        return Survey(0, coverage=0.0)
    some = spread(points, most)
    deviation = deviation_of(TriangleTree(mesh.vertices_m, mesh.faces).nearest(cloud.xyz_m[some]).distance_m)
    return Survey(
        points=len(points),
        rms_m=round(deviation.rms_m, 4),
        p95_m=round(deviation.p95_m, 4),
        coverage=round(coverage(mesh, seen_m, reach_m), 2),
        confidence=None if confidence is None else round(float(confidence[some].mean()), 3),
        colour=None if cloud.colour is None else tuple(cloud.colour[some].mean(axis=0).round().astype(int).tolist()),
    )


def tallies_of(class_ids: Ints, concept_ids: Ints, element_of_point: Ints) -> tuple[Tally, ...]:
    """Concepts are counted beside classes, since mapping goes by both."""
    width = max(each.id for each in concepts().values()) + 1

    def codes(class_ids: Ints, concept_ids: Ints, elements: Ints) -> Ints:
        return 2 * (class_ids.astype(np.int32) * width + concept_ids) + (elements < 0)

    counts = spill.tally(spill.mapped(codes, class_ids, concept_ids, element_of_point))
    counts = np.pad(counts, (0, len(counts) % 2)).reshape(-1, 2)
    return tuple(
        Tally(*divmod(code, width), int(counts[code].sum()), int(counts[code, 1]))
        for code in np.flatnonzero(counts.any(axis=1)).tolist()
    )
