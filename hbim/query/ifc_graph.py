"""Anyone's IFC as the same graph that a run writes, so that the same queries serve both."""

import json
import logging
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import networkx as nx
from ifcopenshell.util import element as ifc_element
from ifcopenshell.util.placement import get_local_placement
from ifcopenshell.util.unit import calculate_unit_scale

from hbim.checking.parts import read_parts
from hbim.checking.position import MapConversion, map_conversion
from hbim.checking.reading import Entity, Model, physical_elements, read_ifc
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.ids import global_id
from hbim.core.shapes import Mesh
from hbim.core.site import Provenance, Site
from hbim.export.rdf.relations import element_graph
from hbim.export.rdf.triples import to_turtle
from hbim.query.ifc_elements import Sets, element_of, plain_values
from hbim.taxonomy import Taxonomy, built_in_names, load_taxonomy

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
    place = next(iter(model.by_type("IfcSite")), None)
    site_sets = ifc_element.get_psets(place) if place else {}
    taxonomy = _taxonomy(site_sets, path)
    elements = tuple(
        element_of(each, meshes.get(each.id()), sets[key], units, taxonomy) for key, each in products.items()
    )
    site = Site(
        place.GlobalId if place else global_id("site", path.name),
        (place and place.Name) or path.stem,
        Frame(conversion.origin_m, _crs_wkt(conversion, site_sets), conversion.unit_m),
        taxonomy.to_data(),
        (),
        elements,
        provenance=Provenance(settings={"source": path.name, "schema": model.schema_identifier}),
    )
    graph = element_graph(site)
    _add_zones(graph, model, site, conversion, units)
    for key, product in products.items():
        _add_element(graph, product, sets[key], site)
    return to_turtle(graph, site)


def _taxonomy(site_sets: Sets, path: Path) -> Taxonomy:
    """The one that hbim made the file under; for others' files, Uniclass."""
    if parts := sorted(plain_values(site_sets.get("hbim_Taxonomy", {}))):
        try:
            return Taxonomy.from_data(dict(json.loads("".join(text for _, text in parts))))
        except ValueError, TypeError, HbimError:
            logging.getLogger(__name__).warning("The taxonomy in %s is damaged, so `my:` names no class.", path.name)
    name = site_sets.get("hbim_Source", {}).get("Taxonomy")
    return load_taxonomy(name if not parts and name in built_in_names() else "uniclass")


def _crs_wkt(conversion: MapConversion, site_sets: Sets) -> str | None:
    """The fullest that can be understood of what the file says. hbim's own files have the whole definition."""
    codes = [re.match(r"EPSG:\d+", str(name)) for name in (conversion.crs, conversion.vertical_crs)]
    plan, height = (code and code[0] for code in codes)
    stated = [site_sets.get("hbim_Source", {}).get("CRS"), plan and height and f"{plan}+{height}", plan]
    if not any(stated):
        return None
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    for text in filter(None, stated):
        with suppress(CRSError):
            return CRS(text).to_wkt()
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
        given = ifc_element.get_pset(zone, "hbim_Attributes") or {}
        facts |= {f"user:{key}": value for key, value in plain_values(given)}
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
