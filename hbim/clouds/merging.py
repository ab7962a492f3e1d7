"""Bring the parts of a survey into one CRS, unit and up axis."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hbim.clouds.options import UP_AXES, ReadOptions, unit_name
from hbim.clouds.part import Part, spread_rows
from hbim.clouds.scan import Scan
from hbim.core.arrays import Floats
from hbim.core.errors import HbimError

if TYPE_CHECKING:
    from pyproj import CRS

log = logging.getLogger(__name__)
# A file with no CRS is taken to share that of the others only if it then lies this near them.
_SAME_SITE_M = 5000.0


def merged(parts: list[Part], options: ReadOptions) -> Scan:
    """One scan in the system of the first part that has a projected CRS, or else of the first part."""
    if options.crs is not None or any(part.crs for part in parts):
        parts = _with_crs(parts, options)
    if units_m := options.units_m():
        parts = _with_units(parts, units_m)
    if up := options.up_axis():
        all_say = all(part.up for part in parts)
        parts = [replace(part, up=up) if all_say or not part.up else part for part in parts]
    model = parts[0]
    if referenced := [part for part in parts if part.crs]:
        from hbim.clouds.crs import measures_lengths

        model = next((part for part in referenced if part.crs and measures_lengths(part.crs)), referenced[0])
    return Scan(tuple(part if part is model else _like(part, model) for part in parts), options)


def _with_crs(parts: list[Part], options: ReadOptions) -> list[Part]:
    from hbim.clouds.crs import crs_units_m, stated_crs

    stated = None if options.crs is None else stated_crs(options.crs)
    all_say = all(part.crs for part in parts)
    result = []
    for part in parts:
        crs = stated if stated and (all_say or not part.crs) else part.crs
        if crs and part.crs and not _same(crs, part.crs):
            log.warning("%s declares %s; --crs makes it %s without moving it.", part.name, part.crs.name, crs.name)
        if crs and crs.is_geographic and np.abs(_middle(part)[:2]).max() > 360:
            if crs is stated:
                raise HbimError(f"{crs.name} is in degrees, and {part.name} is not. Give --crs the survey's own CRS.")
            log.warning("%s declares %s but is not in degrees. State its CRS with --crs.", part.name, crs.name)
            crs = None
        result.append(replace(part, crs=crs, units_m=crs_units_m(crs) if crs else part.units_m))
    return result


def _with_units(parts: list[Part], units_m: tuple[float, float]) -> list[Part]:
    all_say = all(part.units_m for part in parts)
    result = []
    for part in parts:
        if all_say or not part.units_m:
            if part.units_m and not np.allclose(part.units_m, units_m, rtol=1e-9):
                said, taken = unit_name(part.units_m[0]), unit_name(units_m[0])
                log.warning("%s is said to be in %s; --units makes it %s.", part.name, said, taken)
            part = replace(part, units_m=units_m)
            if part.crs:
                from hbim.clouds.crs import crs_units_m, with_units

                crs = with_units(part.crs, units_m)
                part = replace(part, crs=crs, units_m=crs_units_m(crs))
        result.append(part)
    return result


def _like(part: Part, model: Part) -> Part:
    if part.crs and model.crs:
        if _same(part.crs, model.crs):
            return part
        log.warning("%s is reprojected from %s to %s.", part.name, part.crs.name, model.crs.name)
        if len(part.crs.axis_info) > 2 or len(model.crs.axis_info) > 2:
            log.warning("Heights change datum only if both CRSs name one and PROJ has its geoid file: check them.")
        return reprojected(part, model.crs)
    # A file that names no unit is in that of the CRS beside it, or else in metres.
    units_m = part.units_m or (model.units_m if model.crs else None)
    matrix = np.linalg.solve(upright_metres(model.up, model.units_m), upright_metres(part.up, units_m))
    if not np.allclose(matrix, np.eye(3), rtol=0, atol=1e-12):
        part = part.moved(lambda xyz: xyz @ matrix.T)
    if model.crs:
        metres_per_unit = 111_000 if model.crs.is_geographic else (model.units_m or (1,))[0]
        if np.linalg.norm((_middle(part) - _middle(model))[:2]) * metres_per_unit > _SAME_SITE_M:
            raise HbimError(
                f"{part.name} has no CRS and lies far from {model.name}, which is in {model.crs.name}. "
                "State its CRS with --crs, or register it to the others first."
            )
    return replace(part, crs=model.crs, units_m=model.units_m, up=model.up)


def upright_metres(up: str | None, units_m: tuple[float, float] | None) -> Floats:
    """The 3 x 3 matrix that takes coordinates to metres with z up."""
    matrix = np.zeros((3, 3))
    for row, (axis, sign) in enumerate(UP_AXES[up or "z"]):
        matrix[row, axis] = sign * (units_m or (1.0, 1.0))[row == 2]
    return matrix


def reprojected(part: Part, target: CRS) -> Part:
    """The part's points and stations in another CRS."""
    from hbim.clouds.crs import crs_units_m, reproject

    source = part.crs
    assert source is not None
    return replace(part.moved(lambda xyz: reproject(xyz, source, target)), crs=target, units_m=crs_units_m(target))


def _same(one: CRS, other: CRS) -> bool:
    return one.equals(other, ignore_axis_order=True) or (one.to_epsg() or -1) == other.to_epsg()


def _middle(part: Part) -> Floats:
    return np.median(part.xyz(spread_rows(len(part), 1024)), axis=0)
