"""Which points each element explains, how closely, and how much of it the scan saw."""

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.core.shapes import Mesh
from hbim.core.site import Survey
from hbim.core.threads import thread_map
from hbim.geometry.deviation import coverage, deviation_of
from hbim.geometry.groups import rows_by, spread
from hbim.geometry.solids import joined
from hbim.geometry.triangles import TriangleTree
from hbim.reconstruction.drafts import Draft
from hbim.reconstruction.evidence import PLANAR, Evidence

_MEASURED_POINTS = 1000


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
        own = np.array([row for row, draft in enumerate(drafts) if draft.kind.index == kind.index], np.int32)
        if len(own) and len(rows):
            mesh, draft_of_face = (
                joined([meshes[row] for row in own]),
                own.repeat([len(meshes[row].faces) for row in own]),
            )
            hits = TriangleTree(mesh.vertices_m, mesh.faces).nearest(evidence.cloud_m[left[rows]], 2 * kind.tolerance_m)
            of_point[left[rows]] = np.append(draft_of_face, -1)[hits.face]
    return of_point


def _explained(evidence: Evidence, draft: Draft, mesh: Mesh) -> Ints:
    """A plate's samples without those of any part that came to nothing. They count as unmodelled instead."""
    if draft.kind.shape not in PLANAR or len(draft.samples) == 0:
        return draft.samples
    tree, reach_m = TriangleTree(mesh.vertices_m, mesh.faces), max(6 * draft.kind.tolerance_m, 2 * evidence.cell_m)
    if (tree.nearest(evidence.xyz_m[spread(draft.samples, 300)], reach_m).face >= 0).mean() > 0.99:
        return draft.samples
    return draft.samples[tree.nearest(evidence.xyz_m[draft.samples], reach_m).face >= 0]


def surveys(
    evidence: Evidence, cloud: Cloud, confidence: Floats | None, drafts: list[Draft], meshes: list[Mesh], of_point: Ints
) -> list[Survey]:
    """Each draft's record, from an even sample of its points against its solid with the openings cut."""

    def survey(job: tuple[Draft, Mesh, Ints]) -> Survey:
        draft, mesh, points = job
        lean_deg = None if draft.lean_deg is None else round(draft.lean_deg, 2)
        if len(points) == 0:
            return Survey(0, coverage=0.0, lean_deg=lean_deg)
        some = spread(points, _MEASURED_POINTS)
        deviation = deviation_of(TriangleTree(mesh.vertices_m, mesh.faces).nearest(evidence.cloud_m[some]).distance_m)
        is_broad = len(draft.samples) > 0
        seen_m = evidence.xyz_m[draft.samples] if is_broad else evidence.cloud_m[spread(points, 50_000)]
        red, green, blue = (
            (0, 0, 0) if cloud.colour is None else cloud.colour[some].mean(axis=0).round().astype(int).tolist()
        )
        return Survey(
            points=len(points),
            rms_m=round(deviation.rms_m, 4),
            p95_m=round(deviation.p95_m, 4),
            coverage=round(coverage(mesh, seen_m, evidence.cell_m if is_broad else 2 * evidence.grain_m), 2),
            lean_deg=lean_deg,
            confidence=None if confidence is None else round(float(confidence[some].mean()), 3),
            colour=None if cloud.colour is None else (red, green, blue),
        )

    return thread_map(survey, zip(drafts, meshes, rows_by(of_point, len(drafts))))
