"""From a labelled cloud to a settlement's site."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.ids import global_id
from hbim.core.progress import step
from hbim.core.shapes import Mesh
from hbim.core.site import Building, Element, Section, Settlement, Site
from hbim.geometry.density import strays
from hbim.reconstruction import Brief, reconstruct
from hbim.settlement.houses import House, find_houses
from hbim.settlement.land import land_of
from hbim.settlement.network import cut_network
from hbim.settlement.paths import sections_of
from hbim.settlement.pieces import Ids, elements_of
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role, roles_of
from hbim.settlement.rules import BUILDING, PATH
from hbim.settlement.shells import shell_of
from hbim.settlement.splitting import split_roofs
from hbim.settlement.stations import Gauge
from hbim.settlement.things import things_in
from hbim.settlement.ways import find_ways
from hbim.taxonomy import Taxonomy


def model_settlement(
    cloud: Cloud,
    concept_ids: Ints,
    class_ids: Ints,
    taxonomy: Taxonomy,
    *,
    name: str,
    confidence: Floats | None = None,
    brief: Brief = Brief(),  # noqa: B008 (it is frozen)
    footprints: Sequence[shapely.Polygon] = (),
    left_out: Mask | None = None,
) -> tuple[Site, Ints]:
    """The site, and each point's row in its elements or -1. The arguments are those of `reconstruct`.

    `footprints` in local metres replace the buildings found where they lie. Points that are `left_out` are not used.
    """
    roles = roles_of(concept_ids)
    roles[strays(cloud.xyz_m) if left_out is None else left_out | strays(cloud.xyz_m)] = Role.IGNORED
    if np.count_nonzero(roles) < 100:
        raise HbimError(f"{name} has too few points of any class that a settlement is made of. Check its labels.")
    ids = Ids(cloud.frame)
    with step("Finding the buildings"):
        plan = Plan(cloud, roles, is_predicted=confidence is not None)
        scape = split_roofs(plan)
        houses = find_houses(plan, scape, footprints)
        codes = [
            (ids.at("building", each.footprint.centroid.coords[0]), f"B{k:03}") for k, each in enumerate(houses, 1)
        ]
        shells = [shell_of(plan, house, *code) for house, code in zip(houses, codes)]
    with step("Tracing the lanes"):
        ways = find_ways(plan, houses)
        stretches = cut_network(ways, Gauge(plan, ways, scape.building > 0))
        sections, paving, section_of_cell = sections_of(plan, ways, stretches, ids)
    with step("Modelling the land"):
        outlines = [shapely.Polygon(each.outline_m[0], each.outline_m[1:]) for each in sections]
        terrain, land = land_of(plan, concept_ids, scape.building > 0, section_of_cell > 0, outlines, ids)
        pieces = [each for each in (*(each for _, shell in shells for each in shell), *paving, *land) if each.shapes]
        elements = elements_of(pieces, plan, concept_ids, class_ids, confidence, taxonomy)
        is_wanted = (
            [brief.wants(each.class_id, taxonomy) for each in elements] if brief.classes else [True] * len(elements)
        )
        elements = [each for each, wanted in zip(elements, is_wanted) if wanted]
        of_point = np.full(len(cloud), -1, np.int32)
        for row, piece in enumerate(each for each, wanted in zip(pieces, is_wanted) if wanted):
            of_point[piece.points] = row
        things = things_in(plan, scape, houses, section_of_cell > 0, concept_ids)
        found = reconstruct(
            cloud.take(things), concept_ids[things], class_ids[things], taxonomy, name=name,
            confidence=None if confidence is None else confidence[things], brief=brief,
        )  # fmt: skip
        of_point[things] = np.where(found.element_of_point < 0, -1, found.element_of_point + len(elements))
        elements += map(_on_the_site, found.site.elements)
    buildings = _with_neighbours([building for building, _ in shells], houses)
    notes = [
        "The labels do not tell paving from other ground, so the paths are the even, open ground. Check them."
    ] * bool(ways.is_inferred and sections) + [
        "The scan is too sparse to show most walls, so rows were cut into houses by their roofs and a usual width. "
        "Give --footprints for surveyed ones."
    ] * bool(plan.is_sparse and len(houses) > len(footprints))
    if missed := len(footprints) - sum(house.facts["split_by"] == "your footprint" for house in houses):
        notes.append(f"Footprints of yours over which the scan shows no roof, and which are left out: {missed}.")
    site = Site(
        global_id("site", name), name, cloud.frame, taxonomy.to_data(), buildings, tuple(elements), counts(class_ids),
        counts(class_ids[of_point < 0]), notes=tuple(notes),
        settlement=Settlement(terrain, _with_buildings(sections, outlines, buildings, houses)),
    )  # fmt: skip
    return site, of_point


def counts(class_ids: Ints) -> dict[int, int]:
    """How many points each class has."""
    return {class_id: count for class_id, count in enumerate(np.bincount(class_ids).tolist()) if count}


def _on_the_site(element: Element) -> Element:
    """Meshes are rounded to a tenth of a millimetre, which halves their text."""
    shapes = tuple(
        Mesh(each.vertices_m.round(4), each.faces) if isinstance(each, Mesh) else each for each in element.shapes
    )
    return replace(element, storey=None, spaces=(), shapes=shapes)


def _with_neighbours(buildings: list[Building], houses: list[House]) -> tuple[Building, ...]:
    tree = shapely.STRtree([house.footprint for house in houses])
    near = [
        sorted(set(tree.query(each, "dwithin", BUILDING.neighbour_m)) - {row})
        for row, each in enumerate(tree.geometries)
    ]
    return tuple(
        replace(each, neighbours=tuple(buildings[row].global_id for row in rows)) for each, rows in zip(buildings, near)
    )


def _with_buildings(
    sections: list[Section], outlines: list[shapely.Polygon], buildings: Sequence[Building], houses: list[House]
) -> tuple[Section, ...]:
    tree = shapely.STRtree([house.footprint for house in houses])
    near = [sorted(tree.query(outline, "dwithin", PATH.beside_m)) for outline in outlines]
    return tuple(
        replace(each, beside=tuple(buildings[row].global_id for row in rows)) for each, rows in zip(sections, near)
    )
