"""A settlement's attributes and relations, added to the network of its elements."""

from collections import defaultdict

import networkx as nx
import numpy as np
import shapely

from hbim.core.site import Building, Section, Site, Spot
from hbim.export.places import places_of, to_survey
from hbim.export.rdf.contacts import Body

_LINKS = {"neighbours": "neighbour", "joins": "joins", "beside": "beside", "places": "at"}


def add_places(graph: nx.MultiDiGraph, site: Site) -> None:
    """Buildings and sections get their facts and true outlines, and spots become nodes."""
    for place in places_of(site):
        if isinstance(place, Spot):
            shape, kind = shapely.Point(place.position_m), {"kind": "Spot", "name": place.name}
        else:
            shell, *holes = place.footprint_m if isinstance(place, Building) else place.outline_m
            shape, kind = shapely.Polygon(shell, holes), {"code": place.name}
        surveyed = shapely.transform(shape, lambda xy_m: to_survey(site.frame, xy_m))
        graph.add_node(place.global_id)
        graph.nodes[place.global_id].update(
            place.facts, **kind, footprint=shapely.to_wkt(surveyed, rounding_precision=3)
        )
        if isinstance(place, Section):
            graph.nodes[place.global_id].setdefault("kind", "Section")
            graph.nodes[place.global_id].setdefault("name", place.name)
        for field, relation in _LINKS.items():
            graph.add_edges_from((place.global_id, other, relation, {}) for other in getattr(place, field, ()))


def add_shell_supports(graph: nx.MultiDiGraph, site: Site, bodies: dict[str, Body]) -> dict[str, Body]:
    """Say what carries what where that is so by construction, and return the bodies that have to be tested."""
    building_of = {storey.global_id: each for each in site.buildings for storey in each.storeys}
    terrain = next((key for key, body in bodies.items() if body.concept.key == "ground"), None)
    shells, detailed = defaultdict(list), {}
    for element in (each for each in site.elements if each.global_id in bodies):
        key, building = element.global_id, building_of.get(element.storey or "")
        if building and building.facts.get("detailed"):
            detailed[key] = bodies[key]
        elif building:
            shells[building.global_id].append(key)
        elif terrain and bodies[key].concept.shape != "surface":
            graph.add_edge(terrain, key, "supports")
    for keys in shells.values():
        foot_m = min(bodies[key].low_m[2] for key in keys)
        for key in keys:
            body = bodies[key]
            if terrain and body.low_m[2] < foot_m + 0.01:
                graph.add_edge(terrain, key, "supports")
            for other in keys if body.concept.shape in ("wall", "column") else ():
                carried = bodies[other]
                is_over = (carried.low_m < body.high_m + np.array([-0.3, -0.3, 0.3])).all() and (
                    carried.high_m > body.low_m + 0.3
                ).all()
                if is_over and carried.high_m[2] > body.high_m[2] + 0.05 and carried.low_m[2] > body.low_m[2] + 0.3:
                    graph.add_edges_from(
                        [(key, other, "supports", {}), (key, other, "adjacent", {}), (other, key, "adjacent", {})]
                    )
    return detailed
