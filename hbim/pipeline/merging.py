"""One site from those fitted to reduced pieces of a scan, with its counts and deviations from the scan itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hbim.core import spill
from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.core.progress import step
from hbim.core.shapes import Mesh
from hbim.core.site import Element, Site
from hbim.core.threads import thread_map
from hbim.export.scene import voids_of
from hbim.geometry.deviation import deviation_of
from hbim.geometry.groups import counts_by, drawn_from_each, rows_by
from hbim.geometry.solids import mesh_of
from hbim.geometry.triangles import TriangleTree
from hbim.reconstruction.survey import tallies_of

_MEASURED_POINTS = 1000


def joined_sites(sites: Sequence[Site]) -> Site:
    """The elements and buildings of all. Notes of the form "what: count." add up."""
    if len(sites) == 1:
        return sites[0]
    elements: list[Element] = []
    for number, site in enumerate(sites, 1):
        # Copies of a component have the very same shape, which holds only within a piece.
        earlier = {element.component for element in elements} - {None}
        elements += [
            replace(each, component=f"{each.component}, group {number}") if each.component in earlier else each
            for each in site.elements
        ]
    buildings = [building for site in sites for building in site.buildings]
    if len(buildings) > 1:
        buildings = [replace(building, name=f"Building {number}") for number, building in enumerate(buildings, 1)]
    counts: Counter[str] = Counter()
    for note in (note for site in sites for note in site.notes):
        what, _, count = note.removesuffix(".").rpartition(": ")
        counts[what if count.isdecimal() else note] += int(count) if count.isdecimal() else 0
    notes = tuple(f"{what}: {count}." if count else what for what, count in counts.items())
    return replace(sites[0], buildings=tuple(buildings), elements=tuple(elements), notes=notes)


def remeasured(site: Site, cloud: Cloud, class_ids: Ints, concept_ids: Ints, element_of_point: Ints) -> Site:
    """Count every point, and measure each element against an even sample of its own, at the scan's full density."""
    counts = counts_by(element_of_point, len(site.elements))
    sample = drawn_from_each(element_of_point, counts, _MEASURED_POINTS)
    xyz_m, voids = spill.take(cloud.xyz_m, sample), voids_of(site)

    def measured(job: tuple[Element, int, Ints]) -> Element:
        element, count, drawn = job
        survey, mesh = replace(element.survey, points=count), mesh_of(element.shapes, voids[element.global_id])
        if len(drawn) and len(mesh.faces) and survey.rms_m is not None:
            survey = replace(survey, **_deviation(mesh, xyz_m[drawn]))
        return replace(element, survey=survey)

    with step("Measuring the elements against the whole scan"):
        drawn = rows_by(spill.take(element_of_point, sample), len(site.elements))
        elements = thread_map(measured, zip(site.elements, counts.tolist(), drawn))
    return replace(site, elements=tuple(elements), tallies=tallies_of(class_ids, concept_ids, element_of_point))


def _deviation(mesh: Mesh, xyz_m: Floats) -> dict[str, Any]:
    found = deviation_of(TriangleTree(mesh.vertices_m, mesh.faces).nearest(xyz_m).distance_m)
    return {"rms_m": round(found.rms_m, 4), "p95_m": round(found.p95_m, 4)}
