"""A model against a scan: each element's deviation and coverage, and the scanned fabric that the model misses."""

from dataclasses import dataclass

import numpy as np

from hbim.checking.accuracy import loa
from hbim.checking.matching import Matches, match_points
from hbim.checking.reading import MapConversion, Part
from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.shapes import Mesh
from hbim.core.threads import thread_map
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.density import spacing_m
from hbim.geometry.deviation import coverage, deviation_of
from hbim.geometry.groups import commonest, rows_by
from hbim.geometry.voxels import voxelise
from hbim.taxonomy import concept, concepts

LEAST_POINTS = 10
LEAST_PATCH_M2 = 0.25
_LEAST_OVERLAP = 0.001
_INSIDE, _ON, _OUTSIDE = (33, 102, 172), (225, 235, 215), (202, 50, 45)
_MISSED, _IGNORED = (190, 60, 200), (150, 150, 150)


@dataclass(frozen=True, slots=True)
class ElementFit:
    """Deviations are None where fewer than ten points belong to the element. `mean_m` is positive outside it."""

    global_id: str
    name: str | None
    entity: str
    points: int
    rms_m: float | None = None
    p95_m: float | None = None
    mean_m: float | None = None
    loa: str | None = None
    coverage: float = 0.0


@dataclass(frozen=True, slots=True)
class Patch:
    """Connected scan points that belong to no element. `centre` is in survey coordinates."""

    centre: tuple[float, ...]
    size_m: tuple[float, ...]
    area_m2: float
    points: int
    lie: str
    concept: str | None


@dataclass(frozen=True, slots=True)
class Comparison:
    """Shares are of the points that are `counted`: all but those labelled as noise, people or vehicles."""

    elements: tuple[ElementFit, ...]
    missed: tuple[Patch, ...]
    tolerance_m: float
    within_tolerance: float
    missed_share: float
    matches: Matches
    counted: Mask

    def colours(self) -> Ints:
        """Blue inside the model, pale on it and red outside, full at the tolerance; purple where it has nothing."""
        levels = np.linspace(-1, 1, 255)
        ramp = np.column_stack([np.interp(levels, (-1, 0, 1), stops) for stops in zip(_INSIDE, _ON, _OUTSIDE)])
        level = np.rint(127 + 127 * np.clip(np.nan_to_num(self.matches.deviation_m) / self.tolerance_m, -1, 1))
        row = np.where(self.matches.part >= 0, level.astype(np.int16), np.where(self.counted, 255, 256))
        return np.vstack([ramp, _MISSED, _IGNORED]).astype(np.uint8)[row]


def compare(
    parts: list[Part],
    conversion: MapConversion,
    cloud: Cloud,
    concept_ids: Ints | None,
    tolerance_m: float,
    reach_m: float,
) -> Comparison:
    origin_m = np.array(cloud.frame.origin_m)
    parts = [Part(p.entity, Mesh(conversion.to_survey_m(p.mesh.vertices_m) - origin_m, p.mesh.faces)) for p in parts]
    gap_m = spacing_m(cloud.xyz_m)
    matches = match_points(parts, cloud.xyz_m, concept_ids, gap_m, tolerance_m, reach_m)
    _require_overlap(parts, cloud, matches)
    counted = np.ones(len(cloud), bool)
    if concept_ids is not None:
        counted = ~np.isin(concept_ids, [each.id for each in concepts().values() if each.shape == "none"])
        matches.part[~counted], matches.deviation_m[~counted] = -1, np.nan

    def fit(pair: tuple[Part, Ints]) -> ElementFit:
        (part, rows), entity = pair, pair[0].entity
        identity = entity.GlobalId, entity.Name, entity.is_a(), len(rows)
        if len(rows) < LEAST_POINTS:
            return ElementFit(*identity)
        signed_m = matches.deviation_m[rows]
        found = deviation_of(np.abs(signed_m))
        rms_m, p95_m, mean_m = (round(float(size_m), 5) for size_m in (found.rms_m, found.p95_m, signed_m.mean()))
        # The element may stand off its points, so the reach grows by that much.
        seen = coverage(part.mesh, cloud.xyz_m[rows], float(np.hypot(max(2 * gap_m, 0.05), p95_m)))
        return ElementFit(*identity, rms_m, p95_m, mean_m, loa(p95_m), round(seen, 3))

    missed = np.flatnonzero(counted & (matches.part < 0))
    total = max(int(counted.sum()), 1)
    return Comparison(
        tuple(thread_map(fit, zip(parts, rows_by(matches.part, len(parts))))),
        _patches(
            cloud.take(missed), matches.normals[missed], None if concept_ids is None else concept_ids[missed], gap_m
        ),
        tolerance_m,
        round(int((np.abs(matches.deviation_m) <= tolerance_m).sum()) / total, 4),
        round(len(missed) / total, 4),
        matches,
        counted,
    )


def _require_overlap(parts: list[Part], cloud: Cloud, matches: Matches) -> None:
    if not parts:
        raise HbimError(
            "The model has no element with a body, so there is nothing to compare. Check it without a scan."
        )
    if (matches.part >= 0).mean() < _LEAST_OVERLAP:
        middles_m = np.median([part.mesh.vertices_m[0] for part in parts], axis=0), np.median(cloud.xyz_m, axis=0)
        model, scan = (", ".join(f"{value:.0f}" for value in _in_survey(cloud, middle_m)) for middle_m in middles_m)
        raise HbimError(
            f"The model and the scan do not meet: the model is about {model} and the scan about {scan}. "
            "Give the model a map conversion to the scan's coordinates, or state the scan's --units and --up."
        )


def _in_survey(cloud: Cloud, local_m: Floats) -> tuple[float, ...]:
    frame = cloud.frame
    survey = (local_m + np.array(frame.origin_m)) / (frame.plan_unit_m, frame.plan_unit_m, frame.height_unit_m)
    return tuple(survey.round(2).tolist())


def _patches(missed: Cloud, normals: Floats, concept_ids: Ints | None, gap_m: float) -> tuple[Patch, ...]:
    """The largest first."""
    if not len(missed):
        return ()
    cell_m = max(2.5 * gap_m, 0.05)
    cells = voxelise(missed.xyz_m, cell_m)
    cluster = connected_clusters(missed.xyz_m, cell_m)
    # A sloping surface crosses more cells than its area would fill: as many as its normal's components add up to.
    areas_m2 = np.bincount(cluster[cells.first], cell_m**2 / np.abs(normals[cells.first]).sum(axis=1).clip(1))
    large = np.flatnonzero(areas_m2 >= LEAST_PATCH_M2)
    rank = np.full(len(areas_m2), -1)
    rank[large] = np.arange(len(large))
    patches = []
    for area_m2, rows in zip(areas_m2[large].tolist(), rows_by(rank[cluster], len(large))):
        xyz_m, steepness = missed.xyz_m[rows].astype(float), np.abs(normals[rows, 2])
        lie = (
            "upright" if (steepness < 0.3).mean() > 0.7 else "level" if (steepness > 0.95).mean() > 0.7 else "irregular"
        )
        usual = 0 if concept_ids is None else commonest(concept_ids[rows])
        size_m = tuple(np.ptp(xyz_m, axis=0).round(2).tolist())
        name = concept(usual).key if usual else None
        patches.append(Patch(_in_survey(missed, xyz_m.mean(axis=0)), size_m, round(area_m2, 2), len(rows), lie, name))
    return tuple(sorted(patches, key=lambda patch: -patch.area_m2))
