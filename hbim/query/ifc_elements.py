"""An IFC product as an Element: its concept, sizes and survey record."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from ifcopenshell.util import element as ifc_element
from ifcopenshell.util.classification import get_references

from hbim.checking.reading import Entity
from hbim.core.shapes import Mesh
from hbim.core.site import Dimension, Element, Survey
from hbim.taxonomy import Concept, Taxonomy, concept_named, concepts, load_taxonomy
from hbim.taxonomy.ontology import concept_called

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
_ENDINGS = {"IfcLengthMeasure": "m", "IfcAreaMeasure": "m2", "IfcVolumeMeasure": "m3", "IfcPlaneAngleMeasure": "deg"}

Sets = Mapping[str, Mapping[str, Any]]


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


def element_of(
    product: Entity, mesh: Mesh | None, sets: Sets, units: Mapping[str, float], taxonomy: Taxonomy
) -> Element:
    """`sets` are its property sets, and `units` the size of the file's own for each ending, such as `m2`."""
    meant, uniclass = _concept(product, sets), load_taxonomy("uniclass")
    codes = sorted(str(reference[1]) for reference in get_references(product))
    coded = next((uniclass.by_code[code] for code in reversed(codes) if code in uniclass.by_code), None)
    if coded and meant.key == "other":
        meant = concept_named((uniclass.meaning(coded.id) or ("other",))[0])
    stated = sets.get("hbim_Class", {})
    own = taxonomy.get(stated.get("ClassId", -1)) if stated.get("Taxonomy") == taxonomy.name else None
    taxon = own or (coded if taxonomy is uniclass else None)
    record = sets.get("hbim_Survey", {})

    def surveyed(name: str, unit: str = "") -> float | None:
        return record[name] * units.get(unit, 1) if isinstance(record.get(name), int | float) else None

    survey = Survey(
        int(surveyed("Points") or 0),
        rms_m=surveyed("DeviationRMS", "m"),
        p95_m=surveyed("DeviationP95", "m"),
        tolerance_m=surveyed("Tolerance", "m"),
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
        taxon.id if taxon else taxonomy.unlabelled_id,
        (mesh,) if mesh else (),
        survey,
        is_external=external if isinstance(external, bool) else None,
        dimensions=dict(_dimensions(product, meant, sets, units)),
        attributes={"material": materials} | dict(plain_values(sets.get("hbim_Attributes", {}))),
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


def plain_values(properties: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A property set's texts and numbers."""
    return ((k, v) for k, v in properties.items() if k != "id" and isinstance(v, str | float | int))
