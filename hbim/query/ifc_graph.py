"""Anyone's IFC as the same graph that a run writes, so that the same queries serve both."""

import math
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx
from ifcopenshell.util import element as ifc_element
from ifcopenshell.util.classification import get_references
from ifcopenshell.util.placement import get_local_placement
from ifcopenshell.util.unit import calculate_unit_scale

from hbim.checking.reading import Entity, MapConversion, Model, map_conversion, physical_elements, read_ifc, read_parts
from hbim.core.cloud import Frame
from hbim.core.ids import global_id
from hbim.core.shapes import Mesh
from hbim.core.site import Dimension, Element, Provenance, Site, Survey
from hbim.export.rdf.relations import element_graph
from hbim.export.rdf.triples import to_turtle
from hbim.taxonomy import Concept, concept_named, concepts, load_taxonomy
from hbim.taxonomy.ontology import concept_called

_ZONES = {"IfcBuilding": "Building", "IfcBuildingStorey": "Storey", "IfcSpace": "Space"}
# Entities and types that no concept is exported as, but that clearly are one.
_ALSO = {
    "IfcWall.RETAININGWALL": "retaining_wall",
    "IfcSlab.ROOF": "roof",
    "IfcSlab.BASESLAB": "foundation",
    "IfcCovering.FLOORING": "floor",
    "IfcCovering.ROOFING": "roof",
    "IfcMember.POST": "column",
    "IfcWall": "wall",
    "IfcSlab": "floor",
    "IfcCovering": "trim",
    "IfcMember": "superstructure",
    "IfcCurtainWall": "enclosure",
    "IfcStairFlight": "stair",
    "IfcRampFlight": "ramp",
    "IfcPile": "foundation",
    "IfcFurnishingElement": "furniture",
    "IfcGeographicElement": "landscape",
    "IfcDistributionElement": "service",
    "IfcCivilElement": "other",
    "IfcElementAssembly": "other",
}
# Standard quantities, the less apt before the more apt.
_QUANTITIES = {
    "Length": "length_m",
    "Height": "height_m",
    "Width": "width_m",
    "Depth": "depth_m",
    **dict.fromkeys(("GrossArea", "GrossSideArea", "Area", "NetArea", "NetSideArea"), "area_m2"),
    **dict.fromkeys(("GrossVolume", "Volume", "NetVolume"), "volume_m3"),
}
_UNIT_TYPES = {"m": "LENGTHUNIT", "m2": "AREAUNIT", "m3": "VOLUMEUNIT", "deg": "PLANEANGLEUNIT"}
_ENDINGS = {"IfcLengthMeasure": "m", "IfcAreaMeasure": "m2", "IfcVolumeMeasure": "m3", "IfcPlaneAngleMeasure": "deg"}

Sets = Mapping[str, Mapping[str, Any]]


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
    elements = tuple(_element(each, meshes.get(each.id()), sets[key], units) for key, each in products.items())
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


@cache
def _keys() -> Mapping[str, str]:
    """The concept of an entity, or of an entity and type. Ids run from the common concepts to the rare."""
    keys: dict[str, str] = {}
    for each in concepts().values():
        for entity, kind in ((each.ifc_entity, each.predefined_type), each.ifc4x3):
            if kind not in ("USERDEFINED", None):
                keys.setdefault(entity, each.key)
            if kind not in ("USERDEFINED", "NOTDEFINED", None):
                keys.setdefault(f"{entity}.{kind}", each.key)
    return keys | _ALSO


def _concept(product: Entity, sets: Sets) -> Concept:
    if ours := concepts().get(sets.get("hbim_Class", {}).get("Concept", "")):
        return ours
    kind = ifc_element.get_predefined_type(product)
    entity = next((name for name in _supertypes(product.declaration) if name in _keys()), None)
    by_entity = concept_named(_keys().get(f"{entity}.{kind}") or _keys().get(entity or "", "other"))
    # A proxy called "Buttress" is one; a wall called "Roof" is still a wall.
    said = concept_called(kind or "") or concept_called(product.ObjectType or "")
    return said if said and (by_entity.key in (*said.kinds, "other") or said.ifc_entity == entity) else by_entity


def _supertypes(declaration: Any) -> Iterator[str]:
    while declaration:
        yield declaration.name()
        declaration = declaration.supertype()


def _element(product: Entity, mesh: Mesh | None, sets: Sets, units: Mapping[str, float]) -> Element:
    meant, uniclass = _concept(product, sets), load_taxonomy("uniclass")
    codes = sorted(str(reference[1]) for reference in get_references(product))
    coded = next((uniclass.by_code[code] for code in reversed(codes) if code in uniclass.by_code), None)
    if coded and meant.key == "other":
        meant = concept_named((uniclass.meaning(coded.id) or ("other",))[0])
    record = sets.get("hbim_Survey", {})

    def surveyed(name: str, unit: str = "") -> float | None:
        return record[name] * units.get(unit, 1) if isinstance(record.get(name), int | float) else None

    survey = Survey(
        int(surveyed("Points") or 0),
        rms_m=surveyed("DeviationRMS", "m"),
        p95_m=surveyed("DeviationP95", "m"),
        coverage=surveyed("Coverage"),
        lean_deg=surveyed("Lean", "deg"),
        confidence=surveyed("LabelConfidence"),
    )
    materials = ", ".join(dict.fromkeys(each.Name for each in ifc_element.get_materials(product) if each and each.Name))
    external = next((values["IsExternal"] for values in sets.values() if "IsExternal" in values), None)
    return Element(
        product.GlobalId,
        product.Name or product.is_a(),
        meant.id,
        coded.id if coded else uniclass.unlabelled_id,
        (mesh,) if mesh else (),
        survey,
        is_external=external if isinstance(external, bool) else None,
        dimensions=dict(_dimensions(product, meant, sets, units)),
        attributes={"material": materials} | dict(_values(sets.get("hbim_Attributes", {}))),
    )


def _dimensions(product: Entity, meant: Concept, sets: Sets, units: Mapping[str, float]) -> Iterator[Any]:
    """Pairs of name and size, in which a later one outranks an earlier."""
    if "hbim_Dimensions" in sets:
        assumed = sets.get("hbim_Survey", {}).get("Assumed", "").split(", ")
        for each in product.file.by_id(sets["hbim_Dimensions"]["id"]).HasProperties:
            ending = _ENDINGS.get(each.NominalValue.is_a(), "")
            name = "_".join(filter(None, [*re.findall(r"[A-Z][^A-Z]*", each.Name), ending])).lower()
            yield name, Dimension(each.NominalValue.wrappedValue * units.get(ending, 1), each.Name not in assumed)
        return
    # Some tools write their quantities as properties, in a set named Dimensions.
    apt = (values for name, values in sets.items() if re.search("Qto_|Quantities|Dimensions", name or ""))
    quantities = {quantity: value for values in apt for quantity, value in values.items()}
    overall = {"Width": getattr(product, "OverallWidth", None), "Height": getattr(product, "OverallHeight", None)}
    quantities |= {quantity: value for quantity, value in overall.items() if value}
    is_sheet = meant.shape in ("wall", "slab", "ceiling", "roof")
    for quantity, name in (_QUANTITIES | {"Thickness": "thickness_m"}).items():
        if isinstance(value := quantities.get(quantity), float):
            is_thickness = is_sheet and quantity == ("Width" if "Depth" not in quantities else "Depth")
            yield "thickness_m" if is_thickness else name, Dimension(value * units[name.rpartition("_")[2]])


def _values(properties: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    return ((k, v) for k, v in properties.items() if k != "id" and isinstance(v, str | float | int))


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
            facts |= {f"pset:{name}.{prop}": value for prop, value in _values(values)}
