"""Anyone's IFC as the same graph that a run writes, so that the same queries serve both."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

import networkx as nx
from ifcopenshell.util import element as ifc_element
from ifcopenshell.util.placement import get_local_placement
from ifcopenshell.util.unit import calculate_unit_scale

from hbim.checking.parts import read_parts
from hbim.checking.position import MapConversion, map_conversion
from hbim.checking.reading import Entity, Model, physical_elements, read_ifc
from hbim.core.cloud import Frame
from hbim.core.ids import global_id
from hbim.core.shapes import Mesh
from hbim.core.site import Provenance, Site
from hbim.export.rdf.relations import element_graph
from hbim.export.rdf.triples import to_turtle
from hbim.query.ifc_elements import Sets, element_of, plain_values
from hbim.taxonomy import load_taxonomy

_ZONES = {"IfcBuilding": "Building", "IfcBuildingStorey": "Storey", "IfcSpace": "Space"}
_UNIT_TYPES = {"m": "LENGTHUNIT", "m2": "AREAUNIT", "m3": "VOLUMEUNIT", "deg": "PLANEANGLEUNIT"}


def ifc_to_turtle(path: Path, *, bodies: bool = True) -> str:
    """Classes come from entities, types and Uniclass references; extents and contacts come from the `bodies`."""
    model = read_ifc(path)
    conversion = map_conversion(model) or MapConversion()
    units = {ending: calculate_unit_scale(model, kind) for ending, kind in _UNIT_TYPES.items()}
    units["deg"] = math.degrees(units["deg"])
    meshes = {
        part.entity.id(): Mesh(conversion.to_survey_m(part.mesh.vertices_m) - conversion.origin_m, part.mesh.faces)
        for part in (read_parts(model) if bodies else ())
    }
    products = {product.GlobalId: product for product in physical_elements(model)}
    sets = {key: ifc_element.get_psets(product) for key, product in products.items()}
    elements = tuple(element_of(each, meshes.get(each.id()), sets[key], units) for key, each in products.items())
    place = next(iter(model.by_type("IfcSite")), None)
    site = Site(
        place.GlobalId if place else global_id("site", path.name),
        (place and place.Name) or path.stem,
        Frame(conversion.origin_m, _crs_wkt(conversion.crs), conversion.unit_m),
        load_taxonomy("uniclass").to_data(),
        (),
        elements,
        provenance=Provenance(settings={"source": path.name, "schema": model.schema_identifier}),
    )
    graph = element_graph(site)
    _add_zones(graph, model, site, conversion, units)
    for key, product in products.items():
        _add_element(graph, product, sets[key], site)
    return to_turtle(graph, site)


def _crs_wkt(name: str | None) -> str | None:
    if not (code := re.match(r"EPSG:\d+", name or "")):
        return None
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS(code[0]).to_wkt()
    except CRSError:
        return None


def _zone_of(graph: nx.MultiDiGraph, thing: Entity, site: Site) -> str:
    """The nearest zone of the graph that holds a thing."""
    seen = set()
    while (thing := ifc_element.get_aggregate(thing) or _container(thing)) and thing.id() not in seen:
        if thing.GlobalId in graph and graph.nodes[thing.GlobalId]["kind"] != "Element":
            return thing.GlobalId
        seen.add(thing.id())
    return site.global_id


def _container(thing: Entity) -> Entity:
    return next((each.RelatingStructure for each in getattr(thing, "ContainedInStructure", ())), None)


def _add_zones(
    graph: nx.MultiDiGraph, model: Model, site: Site, conversion: MapConversion, units: Mapping[str, float]
) -> None:
    zones = [(zone, kind) for entity, kind in _ZONES.items() for zone in model.by_type(entity)]
    for zone, kind in zones:
        facts = {"kind": kind, "name": zone.Name or zone.LongName or kind, "ifcEntity": zone.is_a()}
        if kind == "Storey":
            height = get_local_placement(zone.ObjectPlacement)[2, 3] if zone.ObjectPlacement else zone.Elevation or 0
            facts["elevation_m"] = float(height * units["m"] * conversion.scale + conversion.origin_m[2])
        for values in ifc_element.get_psets(zone).values() if kind == "Space" else ():
            if isinstance(area := values.get("NetFloorArea") or values.get("Area"), float):
                facts["area_m2"] = area * units["m2"]
            if isinstance(values.get("IsExternal"), bool):
                facts["isExternal"] = values["IsExternal"]
        if kind == "Space" and zone.ObjectType:
            facts["scene"] = zone.ObjectType
        graph.add_node(zone.GlobalId, **facts)
    for zone, _ in zones:
        graph.add_edge(_zone_of(graph, zone, site), zone.GlobalId, "contains")
        for boundary in getattr(zone, "BoundedBy", ()):
            if (element := boundary.RelatedBuildingElement) and element.GlobalId in graph:
                graph.add_edge(zone.GlobalId, element.GlobalId, "bounded_by")


def _add_element(graph: nx.MultiDiGraph, product: Entity, sets: Sets, site: Site) -> None:
    """What an IFC file says of an element and a run's Element has no place for."""
    key = product.GlobalId
    graph.remove_edge(site.global_id, key, "contains")
    graph.add_edge(zone := _zone_of(graph, product, site), key, "contains")
    if graph.nodes[zone]["kind"] == "Space":  # As in a run, what is in a room is on its storey too.
        graph.add_edge(_zone_of(graph, product.file.by_guid(zone), site), key, "contains")
    if (whole := ifc_element.get_aggregate(product)) and graph.nodes.get(whole.GlobalId, {}).get("kind") == "Element":
        graph.add_edge(whole.GlobalId, key, "has_part")
    for filled in product.FillsVoids:
        for voided in filled.RelatingOpeningElement.VoidsElements:
            if (host := voided.RelatingBuildingElement.GlobalId) in graph:
                graph.add_edge(host, key, "hosts")
                graph.remove_edges_from([(other, key, "supports") for other in graph.predecessors(key)])
    facts = graph.nodes[key]
    facts["ifcEntity"] = product.is_a()
    facts["className"] = sets.get("hbim_Class", {}).get("Class") or facts["concept"].replace("_", " ")
    for name, values in sets.items():
        if name and not name.startswith("hbim_"):
            facts |= {f"pset:{name}.{prop}": value for prop, value in plain_values(values)}
