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
from hbim.core.threads import side_by_side
from hbim.geometry.density import strays
from hbim.geometry.groups import commonest
from hbim.reconstruction import Brief, Reconstruction, reconstruct
from hbim.reconstruction.survey import tallies_of
from hbim.settlement.correcting import Relabelling, correct_by_plan, correct_by_shells, may_be_shell
from hbim.settlement.houses import House, find_houses
from hbim.settlement.land import land_of
from hbim.settlement.network import cut_network
from hbim.settlement.paths import sections_of
from hbim.settlement.pieces import Ids, element_of
from hbim.settlement.places import shape_of
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role, roles_of
from hbim.settlement.rules import BUILDING, PATH
from hbim.settlement.shells import shell_of
from hbim.settlement.splitting import split_roofs
from hbim.settlement.stations import Gauge
from hbim.settlement.things import things_in
from hbim.settlement.ways import Ways, find_ways
from hbim.taxonomy import Taxonomy, concept

_Part = tuple[Element, Ints]  # An element and its points.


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
) -> Reconstruction:
    """The site and the points' labels, corrected if they were predicted. The arguments are those of `reconstruct`.

    `footprints` in local metres replace the buildings found where they lie. Points that are `left_out` are not used.
    """
    roles = roles_of(concept_ids)
    roles[strays(cloud.xyz_m) if left_out is None else left_out | strays(cloud.xyz_m)] = Role.IGNORED
    if np.count_nonzero(roles) < 100:
        raise HbimError(f"{name} has too few points of any class that a settlement is made of. Check its labels.")
    ids, labels = Ids(cloud.frame), Relabelling(concept_ids, class_ids, confidence, taxonomy)
    with step("Finding the buildings"):
        plan = Plan(cloud, roles, is_predicted=confidence is not None)
        scape = split_roofs(plan)
        if plan.is_predicted:
            # The terrain and the roofs came from the predicted roles. All that follows uses the corrected ones.
            plan.role = correct_by_plan(plan, scape.building > 0, footprints, labels)
        houses = find_houses(plan, scape, may_be_shell(plan, labels), footprints)
    # Where the labels say only "building", so does the class of its walls and roofs.
    built = [int(concept_ids[house.points[0]]) for house in houses if len(house.points)]
    whole = "building" if built and concept(commonest(np.array(built))).shape == "mass" else None

    def model_things() -> tuple[Ints, Reconstruction]:
        rows = things_in(plan, scape, houses, ways.is_way, labels)
        return rows, reconstruct(
            cloud.take(rows), labels.concept_ids[rows], labels.class_ids[rows], taxonomy, name=name,
            confidence=None if confidence is None else confidence[rows], brief=brief,
        )  # fmt: skip

    def model_houses() -> list[tuple[Building, list[_Part]]]:
        shells = []
        for number, house in enumerate(houses, 1):
            guid = ids.at("building", house.footprint.centroid.coords[0])
            building, pieces = shell_of(plan, house, guid, f"B{number:03}")
            elements = [
                element_of(each, labels.class_of(whole or each.key), taxonomy, plan, confidence) for each in pieces
            ]
            shells.append((building, [(element, each.points) for element, each in zip(elements, pieces)]))
        return shells

    with step("Modelling the buildings, lanes and land"):
        ways = find_ways(plan, houses)
        shells, (things, found), (terrain, sections, land) = side_by_side(
            model_houses, model_things, lambda: _model_ground(plan, ways, scape.building > 0, labels, ids)
        )
    walls_and_roofs = [part for _, parts in shells for part in parts]
    parts = [part for part in (*walls_and_roofs, *land) if brief.wants(part[0].class_id, part[0].concept_id, taxonomy)]
    of_point = np.full(len(cloud), -1, np.int32)
    of_point[things] = np.where(found.element_of_point < 0, -1, found.element_of_point + len(parts))
    for row, (_, points) in enumerate(parts):
        of_point[points] = row
    elements = (*(element for element, _ in parts), *map(_on_the_site, found.site.elements))
    if plan.is_predicted:
        labels.concept_ids[things], labels.class_ids[things] = found.concept_ids, found.class_ids
        correct_by_shells(walls_and_roofs, whole, labels)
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
        global_id("site", name), name, cloud.frame, taxonomy.to_data(), buildings, elements,
        tallies_of(labels.class_ids, labels.concept_ids, of_point), notes=tuple(notes),
        settlement=Settlement(terrain, _with_buildings(sections, buildings, houses)),
    )  # fmt: skip
    return Reconstruction(site, of_point, labels.concept_ids, labels.class_ids)


def _model_ground(
    plan: Plan, ways: Ways, is_roofed: Mask, labels: Relabelling, ids: Ids
) -> tuple[Mesh, list[Section], list[_Part]]:
    """The terrain, the path sections, and the elements of both."""
    sections, paving, section_of_cell = sections_of(plan, ways, cut_network(ways, Gauge(plan, ways, is_roofed)), ids)
    outlines = [shape_of(each) for each in sections]
    terrain, land = land_of(plan, labels.concept_ids, is_roofed, section_of_cell > 0, outlines, ids)
    parts = []
    for piece in (each for each in (*paving, *land) if each.shapes):
        class_id = commonest(labels.class_ids[piece.points]) if len(piece.points) else labels.class_of(piece.key)
        parts.append((element_of(piece, class_id, labels.taxonomy, plan, labels.confidence), piece.points))
    return terrain, sections, parts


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


def _with_buildings(sections: list[Section], buildings: Sequence[Building], houses: list[House]) -> tuple[Section, ...]:
    tree = shapely.STRtree([house.footprint for house in houses])
    near = [sorted(tree.query(shape_of(each), "dwithin", PATH.beside_m)) for each in sections]
    return tuple(
        replace(each, beside=tuple(buildings[row].global_id for row in rows)) for each, rows in zip(sections, near)
    )
