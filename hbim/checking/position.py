"""Where an IFC file lies in the survey."""

import math
from dataclasses import dataclass

import numpy as np
from ifcopenshell.util.element import get_psets
from ifcopenshell.util.unit import get_unit_scale

from hbim.checking.reading import Model, instances, length_unit_m
from hbim.core.arrays import Floats


@dataclass(frozen=True, slots=True)
class MapConversion:
    """From the model's metres to the survey's: turn anticlockwise, scale, then add the origin.

    `unit_m` is the survey's plan unit and `crs` and `vertical_crs` name its systems, if the file states them.
    """

    origin_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    turn_rad: float = 0.0
    scale: float = 1.0
    unit_m: float = 1.0
    crs: str | None = None
    vertical_crs: str | None = None

    def to_survey_m(self, model_m: Floats) -> Floats:
        cosine, sine = math.cos(self.turn_rad), math.sin(self.turn_rad)
        return model_m @ (self.scale * np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])) + self.origin_m


def map_conversion(model: Model) -> MapConversion | None:
    """The file's IfcMapConversion or, in IFC2X3, its ePSet_MapConversion."""
    unit_m = model_unit_m = length_unit_m(model)
    if found := instances(model, "IfcMapConversion"):
        values, crs = found[0].get_info(), found[0].TargetCRS
        names = crs.get_info() if crs else {}
        if map_unit := getattr(crs, "MapUnit", None):
            unit_m = get_unit_scale(map_unit)
    else:
        holders = model.by_type("IfcProject") + model.by_type("IfcSite")
        sets = {name.lower(): values for holder in holders for name, values in get_psets(holder).items()}
        if "epset_mapconversion" not in sets:
            return None
        values, names = sets["epset_mapconversion"], sets.get("epset_projectedcrs", {})

    def number(key: str, default: float = 0.0) -> float:
        return float(values[key]) if isinstance(values.get(key), int | float) else default

    # Scale takes the model's unit to the map's. Authors often leave it at 1, or state it and leave the unit out.
    scale = (number("Scale") or 1.0) * unit_m / model_unit_m
    if not 0.9 < scale < 1.1:
        unit_m, scale = (unit_m / scale if unit_m == model_unit_m else unit_m), 1.0
    east_m, north_m, height_m = (number(key) * unit_m for key in ("Eastings", "Northings", "OrthogonalHeight"))
    turn_rad = math.atan2(number("XAxisOrdinate"), number("XAxisAbscissa", 1.0))
    return MapConversion(
        (east_m, north_m, height_m), turn_rad, scale, unit_m, names.get("Name"), names.get("VerticalDatum")
    )
