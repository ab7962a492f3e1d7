"""A site as a network: its zones and elements by GlobalId, and what contains, hosts, touches and carries what."""

import re
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import shapely

from hbim.checking.accuracy import loa
from hbim.core.files import staged_file
from hbim.core.site import Element, Site
from hbim.export.classes import bounds_spaces, class_name
from hbim.export.places import users_facts
from hbim.export.rdf.contacts import Body, contacts, supports
from hbim.export.rdf.settlement import add_places, add_shell_supports
from hbim.export.scene import scene_of
from hbim.taxonomy import Taxonomy, concept

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def element_graph(site: Site) -> nx.MultiDiGraph:
    """Nodes have a `kind` (Site, Building, Storey, Space, Element) and plain values; an edge's key is its relation.

    The relations are `contains`, `bounded_by` (from a space), `hosts`, `adjacent` (both ways) and `supports`.
    A settlement adds Spot nodes, and `neighbour`, `joins`, `beside` and `at`.
    Heights are metres above the survey's datum; a `footprint` is the convex hull in plan, as WKT in survey units.
    """
    graph = nx.MultiDiGraph(name=site.name)
    _add_zones(graph, site)
    taxonomy = Taxonomy.from_data(site.taxonomy)
    for element in site.elements:
        graph.add_node(element.global_id, **_facts(element, taxonomy))
    for element in site.elements:
        graph.add_edge(element.storey or site.global_id, element.global_id, "contains")
        relation = "bounded_by" if bounds_spaces(element) else "contains"
        graph.add_edges_from((space, element.global_id, relation, {}) for space in element.spaces)
        if element.host:
            graph.add_edge(element.host, element.global_id, "hosts")
    scene = scene_of(site)
    bodies = {
        element.global_id: Body(concept(element.concept_id), mesh, *box_m)
        for element, mesh, box_m in zip(site.elements, scene.meshes, scene.boxes_m)
        if len(mesh.faces)
    }
    _add_extents(graph, bodies, site)
    add_places(graph, site)
    _add_contacts(graph, add_shell_supports(graph, site, bodies) if site.settlement else bodies)
    return graph


def _add_zones(graph: nx.MultiDiGraph, site: Site) -> None:
    def add(parent: str, key: str, **facts: object) -> None:
        graph.add_node(key, **facts)
        graph.add_edge(parent, key, "contains")

    graph.add_node(site.global_id, kind="Site", name=site.name)
    for building in site.buildings:
        add(site.global_id, building.global_id, kind="Building", name=building.name, **users_facts(building))
        for storey in building.storeys:
            elevation_m = float(storey.elevation_m + site.frame.origin_m[2])
            add(building.global_id, storey.global_id, kind="Storey", name=storey.name, elevation_m=elevation_m)
            for space in storey.spaces:
                facts = {"area_m2": float(space.area_m2), "scene": space.kind, "isExternal": space.is_external}
                add(storey.global_id, space.global_id, kind="Space", name=space.name, **facts, **users_facts(space))


def _facts(element: Element, taxonomy: Taxonomy) -> dict[str, object]:
    survey = element.survey
    measured = {
        key: getattr(survey, key) for key in ("rms_m", "p95_m", "tolerance_m", "coverage", "lean_deg", "confidence")
    }
    sizes = {key: float(size.value) if "_" in key else round(size.value) for key, size in element.dimensions.items()}
    facts = {
        "kind": "Element",
        "name": element.name,
        "concept": concept(element.concept_id).key,
        "class_id": int(element.class_id),
        "className": class_name(taxonomy, element),
        **sizes,
        "assumed": " ".join(key for key, size in element.dimensions.items() if not size.measured) or None,
        "points": int(survey.points) or None,
        **{key: None if value is None else float(value) for key, value in measured.items()},
        "loa": loa(survey.p95_m),
        "isExternal": None if element.is_external is None else bool(element.is_external),
        "component": element.component,
        **users_facts(element),
    }
    return {key: value for key, value in facts.items() if value is not None}


def _add_extents(graph: nx.MultiDiGraph, bodies: dict[str, Body], site: Site) -> None:
    if not bodies:
        return
    *origin_m, datum_m = site.frame.origin_m
    plans_m = [body.mesh.vertices_m[:, :2] for body in bodies.values()]
    rows = np.repeat(np.arange(len(bodies)), [len(plan_m) for plan_m in plans_m])
    hulls = shapely.simplify(shapely.convex_hull(shapely.linestrings(np.concatenate(plans_m), indices=rows)), 0.005)
    surveyed = shapely.transform(hulls, lambda xy_m: (xy_m + origin_m) / site.frame.plan_unit_m)
    for (key, body), footprint in zip(bodies.items(), shapely.to_wkt(surveyed, rounding_precision=3)):
        base_m, top_m = float(body.low_m[2] + datum_m), float(body.high_m[2] + datum_m)
        graph.add_node(key, base_m=base_m, top_m=top_m, footprint=footprint)


def _add_contacts(graph: nx.MultiDiGraph, bodies: dict[str, Body]) -> None:
    keys, hosted = list(bodies), {key for _, key, relation in graph.edges(keys=True) if relation == "hosts"}
    for first, second, height_m in contacts(list(bodies.values())):
        for one, other in ((keys[first], keys[second]), (keys[second], keys[first])):
            graph.add_edge(one, other, "adjacent")
            if other not in hosted and supports(bodies[one], bodies[other], height_m):
                graph.add_edge(one, other, "supports")


def write_graphml(graph: nx.MultiDiGraph, path: Path) -> None:
    """Write the network for Gephi, yEd or Cytoscape, which need each edge's relation as data and its id unique."""
    plain = nx.MultiDiGraph()
    for key, facts in graph.nodes(data=True):
        plain.add_node(key, **{_for_xml(name): _for_xml(value) for name, value in facts.items()})
    for number, (source, target, relation) in enumerate(graph.edges(keys=True)):
        plain.add_edge(source, target, f"e{number}", relation=relation)
    with staged_file(path) as staged:
        nx.write_graphml_xml(plain, staged, infer_numeric_types=True)


def _for_xml(value: Any) -> Any:
    return _NOT_IN_XML.sub(" ", value) if isinstance(value, str) else value
