"""A settlement's attributes and relations, added to the network of its elements."""

from collections import defaultdict
from itertools import compress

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
        low_m, high_m = np.array([bodies[key].low_m for key in keys]), np.array([bodies[key].high_m for key in keys])
        on_ground = low_m[:, 2] < low_m[:, 2].min() + 0.01
        # Rows are what may carry, and columns what may be carried.
        is_over = ((low_m < high_m[:, None] + (-0.3, -0.3, 0.3)) & (high_m > low_m[:, None] + 0.3)).all(axis=2)
        is_over &= (high_m[:, 2] > high_m[:, 2, None] + 0.05) & (low_m[:, 2] > low_m[:, 2, None] + 0.3)
        for key, stands, over in zip(keys, on_ground.tolist(), is_over.tolist()):
            if terrain and stands:
                graph.add_edge(terrain, key, "supports")
            for other in compress(keys, over) if bodies[key].concept.shape in ("wall", "column") else ():
                for edge in ((key, other, "supports"), (key, other, "adjacent"), (other, key, "adjacent")):
                    graph.add_edge(*edge)
    return detailed
