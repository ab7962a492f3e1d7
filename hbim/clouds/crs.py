"""Coordinate reference systems: reading them, their units, and moving points between them."""

import logging
import math
from pathlib import Path

import numpy as np
from pyproj import CRS, Transformer
from pyproj.crs import CompoundCRS
from pyproj.exceptions import ProjError

from hbim.clouds.options import unit_name
from hbim.core.arrays import Floats
from hbim.core.errors import HbimError

log = logging.getLogger(__name__)


def stated_crs(text: object) -> CRS:
    """The CRS that a user names."""
    try:
        crs = CRS.from_user_input(text)
    except ProjError as error:
        raise HbimError(f"The CRS {text!r} is unknown. Give --crs a code such as EPSG:27700, or WKT.") from error
    if len(crs.axis_info) < 2:
        raise HbimError(f"The CRS {text!r} has heights only. Give --crs both parts, as in EPSG:27700+5701.")
    return crs


def declared_crs(text: str, path: Path) -> CRS | None:
    """The CRS that a file names. The points are sound without it, so an unreadable one is only a warning."""
    try:
        return stated_crs(text.strip()) if text.strip() else None
    except HbimError, ValueError:
        log.warning("The CRS in %s cannot be read, so it is taken as a local grid. State it with --crs.", path)
        return None


def portable_wkt(crs: CRS) -> str:
    """WKT 1, which LAS prescribes and survey software reads, unless the CRS can only be said in WKT 2."""
    try:
        return crs.to_wkt("WKT1_GDAL") or crs.to_wkt()
    except ProjError:
        return crs.to_wkt()


def crs_title(crs: CRS) -> str:
    """A CRS's name with its code."""
    codes = [part.to_epsg() for part in crs.sub_crs_list or [crs]]
    return f"{crs.name} (EPSG:{'+'.join(map(str, codes))})" if all(codes) else crs.name


def crs_units_m(crs: CRS) -> tuple[float, float]:
    """The metres in a unit of plan and of height. Heights follow the plan unless they have a unit of their own."""
    axes = crs.axis_info
    plan_m = 1.0 if crs.is_geographic else axes[0].unit_conversion_factor
    return plan_m, axes[2].unit_conversion_factor if len(axes) > 2 else plan_m


def with_units(crs: CRS, units_m: tuple[float, float]) -> CRS:
    """The same system counted in other units, so that every output's CRS tells the truth about its numbers."""
    if crs.is_geographic:
        units_m = (1.0, units_m[1])
    if np.allclose(crs_units_m(crs), units_m, rtol=1e-9, atol=0):
        return crs
    plan, *height = crs.sub_crs_list or [crs.to_2d()]
    if not height and not math.isclose(*units_m):
        height = [CRS('VERT_CS["height",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]')]
    parts = []
    for part, unit_m in zip((plan, *height), units_m):
        part = part.source_crs if part.is_bound and part.source_crs else part
        data = part.to_json_dict()
        if not part.is_geographic and not math.isclose(part.axis_info[0].unit_conversion_factor, unit_m):
            data.pop("id", None)
            data["name"] += f" in {unit_name(unit_m)}"
            for axis in data["coordinate_system"]["axis"]:
                axis["unit"] = {"type": "LinearUnit", "name": unit_name(unit_m), "conversion_factor": unit_m}
        parts.append(CRS.from_json_dict(data))
    return CRS(CompoundCRS(" + ".join(part.name for part in parts), parts).to_wkt()) if height else parts[0]


def measures_lengths(crs: CRS) -> bool:
    """Whether coordinates are true lengths with z up, unlike degrees, earth-centred axes and Web Mercator."""
    operation = (crs.sub_crs_list or [crs])[0].coordinate_operation
    return not (crs.is_geographic or crs.is_geocentric or (operation and "Pseudo Mercator" in operation.method_name))


def utm_around(crs: CRS, point: Floats) -> CRS:
    """The UTM zone that holds a point, with the heights of `crs`."""
    longitude, latitude, _ = reproject(point[None], crs, CRS.from_epsg(4326))[0]
    zone = CRS.from_epsg((32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60)
    if not crs.is_compound:
        return zone
    return CRS(CompoundCRS(f"{zone.name} + {crs.sub_crs_list[1].name}", [zone, crs.sub_crs_list[1]]).to_wkt())


def reproject(xyz: Floats, source: CRS, target: CRS) -> Floats:
    """Move (n, 3) coordinates. Heights change datum only where both systems name one; otherwise only their unit."""
    in_3d = source.is_geocentric or target.is_geocentric or min(len(source.axis_info), len(target.axis_info)) > 2
    try:
        ends = (source.to_3d(), target.to_3d()) if in_3d else (source.to_2d(), target.to_2d())
        x, y, z = Transformer.from_crs(*ends, always_xy=True).transform(xyz[:, 0], xyz[:, 1], xyz[:, 2])
    except ProjError as error:
        raise HbimError(
            f"There is no known way from {source.name} to {target.name}. Export the scans in one projected CRS."
        ) from error
    moved = np.column_stack([x, y, z if in_3d else xyz[:, 2] * (crs_units_m(source)[1] / crs_units_m(target)[1])])
    if not np.isfinite(moved).all():
        raise HbimError(f"Some points lie outside the area of {source.name} or {target.name}. Check the CRS (--crs).")
    return moved
