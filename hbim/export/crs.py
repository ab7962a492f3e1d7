"""A frame's coordinate system in words, for the exports."""

import math
from dataclasses import dataclass
from functools import lru_cache

from hbim.core.cloud import Frame


@dataclass(frozen=True, slots=True)
class CrsNames:
    """`code` is the horizontal system's EPSG code where it has one. `origin_degrees` is longitude, latitude."""

    code: str
    name: str
    datum: str | None = None
    vertical: str | None = None
    origin_degrees: tuple[float, float] | None = None


@lru_cache(maxsize=8)
def describe_crs(frame: Frame) -> CrsNames:
    if frame.crs_wkt is None:
        return CrsNames("Local grid", "The survey's own coordinates, with no coordinate reference system")
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    whole = CRS.from_wkt(frame.crs_wkt)
    plan, *height = [part.source_crs or part if part.is_bound else part for part in whole.sub_crs_list or [whole]]
    codes = [":".join(part.to_authority() or [part.name]) for part in (plan, *height)]
    try:
        to_globe = Transformer.from_crs(plan, plan.geodetic_crs, always_xy=True)
        east, north, _ = (value_m / frame.plan_unit_m for value_m in frame.origin_m)
        angles = to_globe.transform(east, north, errcheck=True)
        globe = to_globe.target_crs
        assert globe is not None
        unit_deg = math.degrees(globe.axis_info[0].unit_conversion_factor)  # Some French systems count in grads.
        meridian = globe.prime_meridian
        east_deg = math.degrees(meridian.longitude * float(meridian.unit_conversion_factor)) if meridian else 0.0
        degrees = (angles[0] * unit_deg + east_deg, angles[1] * unit_deg)
    except ProjError:  # An engineering grid is not on the globe.
        degrees = None
    return CrsNames(
        codes[0], whole.name, plan.datum.name if plan.datum else None, codes[1] if height else None, degrees
    )
