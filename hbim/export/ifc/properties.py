"""Property sets and base quantities."""

import math
from collections.abc import Mapping
from functools import cache

from hbim.checking.accuracy import loa
from hbim.core.ids import global_id
from hbim.core.site import Dimension, Element, Value
from hbim.export.ifc.draft import LABEL_LENGTH, Draft, revit_name
from hbim.export.ifc.step import Token, encode, typed

_BAR = {"length_m": "Length", "height_m": "Length", "volume_m3": "NetVolume"}
_FILLING = {"width_m": "Width", "height_m": "Height", "area_m2": "Area"}
# For each IFC4 entity, the base quantity that a dimension is.
_QUANTITIES = {
    "IfcWall": {
        "length_m": "Length",
        "height_m": "Height",
        "thickness_m": "Width",
        "area_m2": "NetSideArea",
        "volume_m3": "NetVolume",
    },
    "IfcSlab": {"thickness_m": "Depth", "area_m2": "NetArea", "volume_m3": "NetVolume"},
    "IfcCovering": {"thickness_m": "Width", "area_m2": "NetArea"},
    "IfcRoof": {"area_m2": "NetArea"},
    "IfcColumn": _BAR,
    "IfcBeam": {"length_m": "Length", "volume_m3": "NetVolume"},
    "IfcMember": {"length_m": "Length", "volume_m3": "NetVolume"},
    "IfcDoor": _FILLING,
    "IfcWindow": _FILLING,
    "IfcRailing": {"length_m": "Length"},
    "IfcStairFlight": {"length_m": "Length", "volume_m3": "NetVolume"},
    "IfcBuildingElementProxy": {"volume_m3": "NetVolume"},
    "IfcSpace": {"height_m": "Height", "area_m2": "NetFloorArea", "volume_m3": "NetVolume"},
}
_FLIGHT = {
    "risers": ("NumberOfRiser", "IfcCountMeasure"),
    "riser_m": ("RiserHeight", "IfcPositiveLengthMeasure"),
    "going_m": ("TreadLength", "IfcPositiveLengthMeasure"),
}
_SPAN = {"length_m": ("Span", "IfcPositiveLengthMeasure"), "slope_deg": ("Slope", "IfcPlaneAngleMeasure")}
# The entities that have a common property set, and the dimensions that it holds.
_COMMON: dict[str, dict[str, tuple[str, str]]] = {
    "IfcSlab": {"slope_deg": ("PitchAngle", "IfcPlaneAngleMeasure")},
    "IfcBeam": _SPAN,
    "IfcMember": _SPAN,
    "IfcStair": _FLIGHT,
    "IfcStairFlight": _FLIGHT,
    "IfcRailing": {"height_m": ("Height", "IfcPositiveLengthMeasure")},
} | {f"Ifc{name}": {} for name in ("Wall", "Covering", "Roof", "Column", "Door", "Window", "BuildingElementProxy")}
_MEASURES = {"m": "Length", "m2": "Area", "m3": "Volume", "deg": "PlaneAngle"}


def write_properties(draft: Draft, holder: Token, guid: str, name: str, values: Mapping[str, object]) -> None:
    """Attach a property set to the object `holder`, whose GlobalId is `guid`."""
    if properties := property_set(draft, guid, name, values):
        _define(draft, holder, global_id(guid, name, "link"), properties)


def property_set(draft: Draft, guid: str, name: str, values: Mapping[str, object]) -> Token | None:
    """Revit skips empty values and renumbers equal names, so neither is written."""
    named: dict[str, object] = {}
    for key, value in values.items():
        if value is not None and str(value).strip():
            unique = revit_name(key)[: LABEL_LENGTH - 8] or "_"
            named[f"{unique} {len(named)}" if unique in named else unique] = value
    properties = [draft.append(f"IFCPROPERTYSINGLEVALUE({encode(key)},$,{_typed(named[key])},$)") for key in named]
    return draft.root("IfcPropertySet", global_id(guid, name), name, HasProperties=properties) if named else None


def write_quantities(draft: Draft, holder: Token, guid: str, entity: str, sizes: Mapping[str, float]) -> None:
    """Attach those of the sizes that are base quantities of the IFC4 `entity`."""
    keys = {quantity: key for key, quantity in _QUANTITIES.get(entity, {}).items() if key in sizes}
    quantities = []
    for quantity, key in keys.items():
        kind = _MEASURES[key.rpartition("_")[2]]
        value = _in_file_units(draft, key, sizes[key])
        quantities.append(draft.add(f"IfcQuantity{kind}", Name=quantity, **{f"{kind}Value": value}))
    if quantities:
        name = "BaseQuantities" if draft.is_ifc2x3 else f"Qto_{entity[3:]}BaseQuantities"
        written = draft.root("IfcElementQuantity", global_id(guid, "quantities"), name, Quantities=quantities)
        _define(draft, holder, global_id(guid, "quantities", "link"), written)


def describe_element(draft: Draft, product: Token, element: Element, entity: str, reference: str) -> None:
    """Attach an element's common properties, quantities, dimensions, survey record and the user's attributes."""
    guid = element.global_id
    sizes = {key: dimension.value for key, dimension in element.dimensions.items()}
    if entity in _COMMON:
        common = {"Reference": typed("IfcIdentifier", reference[:LABEL_LENGTH]), "IsExternal": element.is_external}
        for key, (name, measure) in _COMMON[entity].items():
            if key in sizes:
                common[name] = typed(measure, _in_file_units(draft, key, sizes[key]))
        write_properties(draft, product, guid, f"Pset_{entity[3:]}Common", common)
    write_quantities(draft, product, guid, entity, sizes)
    write_properties(draft, product, guid, "hbim_Dimensions", dimension_values(draft, element.dimensions))
    write_properties(draft, product, guid, "hbim_Survey", _survey_record(draft, element))
    write_properties(draft, product, guid, "hbim_Attributes", element.attributes)


def dimension_values(draft: Draft, dimensions: Mapping[str, Dimension]) -> dict[str, object]:
    return {_title(key): measure(draft, key, dimension.value) for key, dimension in dimensions.items()}


def fact_values(draft: Draft, facts: Mapping[str, Value]) -> dict[str, object]:
    """Sizes as measures, and the user's own attributes under the names that they gave."""
    values: dict[str, object] = {}
    for key, value in facts.items():
        is_size = not isinstance(value, str) and key.rpartition("_")[2] in _MEASURES
        name = key.removeprefix("user:") if key.startswith("user:") else _title(key)
        values[name] = measure(draft, key, float(value)) if is_size else value
    return values


def measure(draft: Draft, key: str, value: float | None) -> Token | None:
    """A value with the IFC measure that the end of its `key` calls for."""
    if value is None:
        return None
    size = _in_file_units(draft, key, value)
    kind = _MEASURES.get(key.rpartition("_")[2], "Count" if isinstance(size, int) else "Numeric")
    return typed(f"Ifc{kind}Measure", size)


def _survey_record(draft: Draft, element: Element) -> dict[str, object]:
    survey = element.survey

    def share(value: float | None) -> Token | None:
        return None if value is None else typed("IfcNormalisedRatioMeasure", round(min(max(float(value), 0.0), 1.0), 3))

    def names(measured: bool) -> str:
        return ", ".join(_title(key) for key, size in element.dimensions.items() if size.measured == measured) or "none"

    return {
        "Points": int(survey.points),
        "DeviationRMS": measure(draft, "rms_m", survey.rms_m),
        "DeviationP95": measure(draft, "p95_m", survey.p95_m),
        "Tolerance": measure(draft, "tolerance_m", survey.tolerance_m),
        "LOA": loa(survey.p95_m) or "not measured",
        "Coverage": share(survey.coverage),
        "Lean": measure(draft, "lean_deg", survey.lean_deg),
        "LabelConfidence": share(survey.confidence),
        "MeanColour": survey.colour and f"#{bytes(survey.colour).hex()}",
        "Measured": names(True),
        "Assumed": names(False),
    }


@cache
def _title(key: str) -> str:
    """`sill_height_m` as `SillHeight`."""
    stem, _, unit = key.rpartition("_")
    return (stem if unit in _MEASURES else key).title().replace("_", "")


def _in_file_units(draft: Draft, key: str, value: float) -> float:
    unit = key.rpartition("_")[2]
    if unit not in _MEASURES:
        return int(value) if float(value).is_integer() else float(value)
    if unit == "deg":
        return round(math.radians(value), 6)
    return round(float(value) / (draft.unit_m if unit == "m" else 1.0), 5)


def _typed(value: object) -> Token:
    if isinstance(value, Token):
        return value
    if isinstance(value, str):
        return typed("IfcLabel" if len(value) <= LABEL_LENGTH else "IfcText", value)
    if isinstance(value, int) and not isinstance(value, bool):
        # Readers hold integers in 32 bits.
        return typed("IfcInteger", value) if abs(value) < 2**31 else typed("IfcLabel", str(value))
    return typed("IfcReal", value) if isinstance(value, float) else typed("IfcBoolean", bool(value))


def _define(draft: Draft, holder: Token, guid: str, definition: Token) -> None:
    draft.root("IfcRelDefinesByProperties", guid, RelatedObjects=[holder], RelatingPropertyDefinition=definition)
