"""A model against a scan: each element's deviation and coverage, and the scanned fabric that the model misses."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from ifcopenshell.util.element import get_pset

from hbim.checking.accuracy import DEVIATION_RAMP, loa, ramp_steps
from hbim.checking.matching import Matches, match_points
from hbim.checking.parts import Part
from hbim.checking.position import MapConversion
from hbim.checking.reading import MALFORMED, Entity
from hbim.core import spill
from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.resources import current
from hbim.core.shapes import Mesh
from hbim.core.threads import thread_map
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.density import sample_rows, spacing_m
from hbim.geometry.deviation import coverage, deviation_of
from hbim.geometry.groups import commonest, counts_by, drawn_from_each, rows_by
from hbim.geometry.voxels import voxelise
from hbim.taxonomy import concept, concepts

LEAST_POINTS = 10
LEAST_PATCH_M2 = 0.25
_LEAST_OVERLAP = 0.001
_LEAST_DRAWN = 2000
_MISSED, _IGNORED = (190, 60, 200), (150, 150, 150)


@dataclass(frozen=True, slots=True)
class ElementFit:
    """Deviations are None where fewer than ten points belong to the element. `mean_m` is positive outside it.

    `built` is false for ground and plants.
    """

    global_id: str
    name: str | None
    entity: str
    built: bool
    points: int
    rms_m: float | None = None
    p95_m: float | None = None
    mean_m: float | None = None
    loa: str | None = None
    coverage: float = 0.0


@dataclass(frozen=True, slots=True)
class Patch:
    """Connected scan points that belong to no element. `centre` is in survey coordinates.

    `built` is false where labels say that they are ground or plants.
    """

    centre: tuple[float, ...]
    size_m: tuple[float, ...]
    area_m2: float
    points: int
    lie: str
    concept: str | None
    built: bool


@dataclass(frozen=True, slots=True)
class Comparison:
    """Shares are of the points that are `counted`: all but those labelled as noise, people or vehicles.

    `built_within_tolerance` is, as in the report, of the points that belong to built elements; None without any.
    """

    elements: tuple[ElementFit, ...]
    missed: tuple[Patch, ...]
    tolerance_m: float
    reach_m: float
    within_tolerance: float
    built_within_tolerance: float | None
    missed_share: float
    matches: Matches
    counted: Mask

    def colours(self) -> Ints:
        """Blue inside the model, pale on it and red outside, full at the tolerance; purple where it has nothing."""
        palette = np.vstack([DEVIATION_RAMP, _MISSED, _IGNORED]).astype(np.uint8)

        def coloured(deviation_m: Floats, part: Ints, counted: Mask) -> Ints:
            others = len(DEVIATION_RAMP) + (~counted).astype(np.int16)
            return palette[np.where(part >= 0, ramp_steps(deviation_m, self.tolerance_m), others)]

        return spill.mapped(coloured, self.matches.deviation_m, self.matches.part, self.counted)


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
    if not parts:
        raise HbimError(
            "The model has no element with a body, so there is nothing to compare. Check it without a scan."
        )
    gap_m, most = spacing_m(cloud.xyz_m), current().tile_points
    matches = match_points(parts, cloud, concept_ids, gap_m, tolerance_m, reach_m)
    _require_overlap(parts, cloud, matches)
    counted, is_missed, within = spill.zeros(len(cloud), bool), spill.zeros(len(cloud), bool), 0
    passing = [each.id for each in concepts().values() if each.shape == "none"]
    is_built, built_within = np.array([*(_is_built(part.entity) for part in parts), False]), 0
    for rows in spill.blocks(len(cloud)):
        counted[rows] = True if concept_ids is None else ~np.isin(concept_ids[rows], passing)
        matches.part[rows][~counted[rows]], matches.deviation_m[rows][~counted[rows]] = -1, np.nan
        is_missed[rows] = counted[rows] & (matches.part[rows] < 0)
        is_within = np.abs(matches.deviation_m[rows]) <= tolerance_m
        within += int(np.count_nonzero(is_within))
        built_within += int(np.count_nonzero(is_within & is_built[matches.part[rows]]))
    counts = counts_by(matches.part, len(parts))
    built_count = int(counts[is_built[:-1]].sum())
    drawn = drawn_from_each(matches.part, counts, most if len(cloud) <= most else max(most // len(parts), _LEAST_DRAWN))
    xyz_m, deviation_m, owner = (
        spill.take(values, drawn) for values in (cloud.xyz_m, matches.deviation_m, matches.part)
    )

    def fit(job: tuple[Part, bool, int, Ints]) -> ElementFit:
        part, built, count, rows = job
        identity = part.entity.GlobalId, part.entity.Name, part.entity.is_a(), built, count
        if count < LEAST_POINTS:
            return ElementFit(*identity)
        signed_m = deviation_m[rows]
        found = deviation_of(np.abs(signed_m))
        rms_m, p95_m, mean_m = (round(float(size_m), 5) for size_m in (found.rms_m, found.p95_m, signed_m.mean()))
        # The element may stand off its points, so the reach grows by that much.
        seen_m = float(np.hypot(max(2 * gap_m * np.sqrt(count / len(rows)), 0.05), p95_m))
        return ElementFit(
            *identity, rms_m, p95_m, mean_m, loa(p95_m), round(coverage(part.mesh, xyz_m[rows], seen_m), 3)
        )

    missed_count, total = spill.count_of(is_missed), max(spill.count_of(counted), 1)
    missed = drawn_from_each(spill.mapped(lambda some: some - np.int8(1), is_missed), np.array([missed_count]), most)
    missed_ids = None if concept_ids is None else spill.take(concept_ids, missed)
    weight = max(missed_count, 1) / max(len(missed), 1)
    return Comparison(
        tuple(thread_map(fit, zip(parts, is_built.tolist(), counts.tolist(), rows_by(owner, len(parts))))),
        _patches(cloud.take(missed), spill.take(matches.normals, missed), missed_ids, gap_m, weight),
        tolerance_m,
        reach_m,
        round(within / total, 4),
        round(built_within / built_count, 4) if built_count else None,
        round(missed_count / total, 4),
        matches,
        counted,
    )


def _is_built(entity: Entity) -> bool:
    """By the concept that hbim gave it, or else by its entity."""
    with suppress(*MALFORMED):
        if ours := concepts().get(str(get_pset(entity, "hbim_Class", "Concept"))):
            return ours.is_fabric
    return not entity.is_a("IfcGeographicElement")


def _require_overlap(parts: list[Part], cloud: Cloud, matches: Matches) -> None:
    if counts_by(matches.part, len(parts)).sum() < _LEAST_OVERLAP * len(cloud):
        corners_m = [part.mesh.vertices_m[0] for part in parts]
        middles_m = np.median(corners_m, axis=0), np.median(sample_rows(cloud.xyz_m, 100_000), axis=0)
        model, scan = (", ".join(f"{value:.0f}" for value in _in_survey(cloud, middle_m)) for middle_m in middles_m)
        raise HbimError(
            f"The model and the scan do not meet: the model is about {model} and the scan about {scan}. "
            "Give the model a map conversion to the scan's coordinates, or state the scan's --units and --up."
        )


def _in_survey(cloud: Cloud, local_m: Floats) -> tuple[float, ...]:
    frame = cloud.frame
    survey = (local_m + np.array(frame.origin_m)) / (frame.plan_unit_m, frame.plan_unit_m, frame.height_unit_m)
    return tuple(survey.round(2).tolist())


def _patches(
    missed: Cloud, normals: Floats, concept_ids: Ints | None, gap_m: float, weight: float
) -> tuple[Patch, ...]:
    """Built fabric first, the largest first. Each of the points stands for `weight` of the scan's."""
    if not len(missed):
        return ()
    cell_m = max(2.5 * gap_m * weight**0.5, 0.05)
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
        name, built = (concept(usual).key, concept(usual).is_fabric) if usual else (None, True)
        centre = _in_survey(missed, xyz_m.mean(axis=0))
        patches.append(Patch(centre, size_m, round(area_m2, 2), round(weight * len(rows)), lie, name, built))
    return tuple(sorted(patches, key=lambda patch: (not patch.built, -patch.area_m2)))
