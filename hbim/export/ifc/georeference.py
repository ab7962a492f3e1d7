"""Units, and the map conversion that leads from the model's origin back to the survey."""

import math

from hbim.core.cloud import Frame
from hbim.export.crs import describe_crs
from hbim.export.ifc.draft import LABEL_LENGTH, Draft
from hbim.export.ifc.properties import write_properties
from hbim.export.ifc.step import Token, enum, typed

_PREFIXES = {1.0: None, 0.1: "DECI", 0.01: "CENTI", 0.001: "MILLI", 1000.0: "KILO"}
_NAMED_UNITS_M = {"foot": 0.3048, "US survey foot": 1200 / 3937, "inch": 0.0254, "yard": 0.9144}


def write_units(draft: Draft) -> Token:
    """Lengths in the survey's plan unit; areas, volumes and angles in SI."""
    kinds = {"AREAUNIT": "SQUARE_METRE", "VOLUMEUNIT": "CUBIC_METRE", "PLANEANGLEUNIT": "RADIAN"}
    others = [draft.add("IfcSIUnit", UnitType=enum(kind), Name=enum(name)) for kind, name in kinds.items()]
    return draft.add("IfcUnitAssignment", Units=[_length_unit(draft), *others])


def site_position(frame: Frame) -> dict[str, object]:
    """IfcSite's latitude and longitude, from which Revit sets the sun and the weather."""
    degrees = describe_crs(frame).origin_degrees
    return dict(zip(("RefLongitude", "RefLatitude"), map(_sexagesimal, degrees))) if degrees else {}


def write_map_conversion(draft: Draft, frame: Frame, context: Token, holders: dict[str, Token]) -> None:
    """IFC2X3 has no entities for this: it gets the customary property sets on `holders`, by GlobalId."""
    crs = describe_crs(frame)
    offsets = dict(zip(("Eastings", "Northings", "OrthogonalHeight"), map(draft.length, frame.origin_m)))
    rotation = {"XAxisAbscissa": 1.0, "XAxisOrdinate": 0.0, "Scale": 1.0}
    names = {"Name": crs.code, "Description": crs.name, "GeodeticDatum": crs.datum, "VerticalDatum": crs.vertical}
    names = {key: name[:LABEL_LENGTH] for key, name in names.items() if name}
    if not draft.is_ifc2x3:
        target = draft.add("IfcProjectedCRS", MapUnit=_length_unit(draft), **names)
        draft.add("IfcMapConversion", SourceCRS=context, TargetCRS=target, **offsets, **rotation)
        return
    conversion = {name: typed("IfcLengthMeasure", offset) for name, offset in offsets.items()}
    for guid, holder in holders.items():
        write_properties(draft, holder, guid, "ePSet_MapConversion", conversion | rotation)
        write_properties(draft, holder, guid, "ePSet_ProjectedCRS", names)


def _length_unit(draft: Draft) -> Token:
    def si_unit(prefix: str | None) -> Token:
        return draft.share("IfcSIUnit", UnitType=enum("LENGTHUNIT"), Prefix=prefix and enum(prefix), Name=enum("METRE"))

    if draft.unit_m in _PREFIXES:
        return si_unit(_PREFIXES[draft.unit_m])
    names = [name for name, unit_m in _NAMED_UNITS_M.items() if math.isclose(unit_m, draft.unit_m)]
    exponents = (
        "Mass",
        "Time",
        "ElectricCurrent",
        "ThermodynamicTemperature",
        "AmountOfSubstance",
        "LuminousIntensity",
    )
    # All digits: at map coordinates the tenth decimal of the factor is a millimetre.
    factor = Token(f"IFCLENGTHMEASURE({f'{draft.unit_m:.16f}'.rstrip('0')})")
    return draft.share(
        "IfcConversionBasedUnit",
        Dimensions=draft.share("IfcDimensionalExponents", LengthExponent=1, **{f"{e}Exponent": 0 for e in exponents}),
        UnitType=enum("LENGTHUNIT"),
        Name=names[0] if names else "survey unit",
        ConversionFactor=draft.share("IfcMeasureWithUnit", ValueComponent=factor, UnitComponent=si_unit(None)),
    )


def _sexagesimal(degrees: float) -> list[int]:
    """Degrees, minutes, seconds and millionths, all of one sign."""
    seconds, millionths = divmod(round(abs(degrees) * 3600e6), 10**6)
    parts = seconds // 3600, seconds // 60 % 60, seconds % 60, millionths
    return [part if degrees >= 0 else -part for part in parts]
