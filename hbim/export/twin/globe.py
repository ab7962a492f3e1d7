"""Where a site's local metres lie on the globe."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from hbim.clouds.crs import crs_title, crs_units_m, measures_lengths, stated_crs
from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, require_file

log = logging.getLogger(__name__)
_WGS84, _WGS84_3D, _EARTH_CENTRED = "EPSG:4326", "EPSG:4979", "EPSG:4978"
_STEP_M = 50.0
_MOST_GEOID_M = 110.0
_OVERHANG_DEG = 3.0  # Surveys often carry a zone past its edge.
_ASK = "Give --crs the survey's projected system, as in EPSG:27700, or place a local grid with --at LATITUDE,LONGITUDE."


@dataclass(frozen=True, slots=True)
class Place:
    """The 4 x 4 matrix from local metres to WGS 84's earth-centred ones, and in words how it was found."""

    matrix: Floats
    position: str
    heights: str


def place_in(frame: Frame, crs: str | None, geoid: float | PathLike | None) -> Place:
    """Follow the frame's CRS, or a stated one, with the grid's convergence and scale at the frame's origin.

    `geoid` is the height of the survey's datum over the ellipsoid, or a grid file of such heights.
    """
    if crs is None and frame.crs_wkt is None:
        raise HbimError(f"The scan has no coordinate reference system, and 3D Tiles lie on the globe. {_ASK}")
    system = stated_crs(crs or frame.crs_wkt)
    if not (system.is_projected and measures_lengths(system)):
        raise HbimError(f"{system.name} is not a survey's map projection. {_ASK}")
    if crs and frame.crs_wkt and not system.to_2d().equals((own := CRS(frame.crs_wkt)).to_2d()):
        log.warning("The run is in %s; --crs makes it %s without moving it.", own.name, system.name)
    plan_m, height_m = crs_units_m(system)
    # A run that knew of no unit took the survey's numbers for metres, and they are in fact the system's.
    stretch = np.array([plan_m, plan_m, height_m]) if frame.crs_wkt is None and frame.plan_unit_m == 1 else np.ones(3)
    steps_m = np.vstack([np.zeros(3), _STEP_M * np.eye(3), -_STEP_M * np.eye(3)])
    east_m, north_m, up_m = ((steps_m + frame.origin_m) * stretch).T
    try:
        to_degrees = Transformer.from_crs(system.to_2d(), _WGS84, always_xy=True)
        longitude, latitude = to_degrees.transform(east_m / plan_m, north_m / plan_m, errcheck=True)
    except ProjError as error:
        raise HbimError(f"The survey's coordinates lie outside {system.name}. {_ASK}") from error
    _check_area(system, longitude[0], latitude[0])
    is_ellipsoidal = len(system.axis_info) == 3 and not system.is_compound
    if geoid is not None:
        lift_m = _geoid_m(geoid, longitude[0], latitude[0])
        heights = f"The survey's datum is taken to lie {lift_m:.2f} m above the WGS 84 ellipsoid."
    elif (known_m := _known_lift_m(system, east_m[0] / plan_m, north_m[0] / plan_m)) is not None:
        lift_m = known_m
        heights = "Ellipsoidal." if is_ellipsoidal else f"From {system.name}, by PROJ's geoid ({lift_m:.2f} m)."
    else:
        lift_m, heights = 0.0, "Approximate: no geoid was given, so the survey's heights are used as ellipsoidal."
        log.warning(
            "Heights on the globe are approximate: without a geoid, the model may lie tens of metres above or below "
            "the terrain. Give --geoid a grid file, or the geoid's height at the site in metres."
        )
    centred_m = _earth_centred_m(longitude, latitude, up_m + lift_m)
    matrix = np.eye(4)
    matrix[:3] = np.vstack([(centred_m[1:4] - centred_m[4:]) / (2 * _STEP_M), centred_m[0]]).T
    return Place(matrix, f"{crs_title(system)}, {_datum_shift(to_degrees)}", heights)


def place_at(at: Sequence[float], vertices_m: Floats) -> Place:
    """Put the middle of a model's base at a latitude, longitude and ellipsoidal height, with y along a bearing."""
    if not (2 <= len(at) <= 4 and all(map(math.isfinite, at)) and abs(at[0]) <= 90 and abs(at[1]) <= 180):
        raise HbimError("--at needs LATITUDE,LONGITUDE in degrees, then perhaps a HEIGHT in metres and a BEARING.")
    latitude, longitude, height_m, bearing_deg = [*at, 0.0, 0.0][:4]
    phi, lam, bearing = np.radians([latitude, longitude, bearing_deg])
    up = np.array([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)])
    east = np.array([-np.sin(lam), np.cos(lam), 0.0])
    y_axis = np.cos(bearing) * np.cross(up, east) + np.sin(bearing) * east
    low_m, high_m = vertices_m.min(axis=0), vertices_m.max(axis=0)
    matrix, base_m = np.eye(4), np.r_[(low_m + high_m)[:2] / 2, low_m[2]]
    matrix[:3, :3] = np.column_stack([np.cross(y_axis, up), y_axis, up])
    matrix[:3, 3] = _earth_centred_m([longitude], [latitude], [height_m])[0] - matrix[:3, :3] @ base_m
    position = f"Placed by the user at {latitude}, {longitude}, with y on a bearing of {bearing_deg:g} degrees."
    return Place(matrix, position, f"The model's base is {height_m:g} m above the WGS 84 ellipsoid.")


def _earth_centred_m(*degrees_and_heights: Floats | list[float]) -> Floats:
    longitude, latitude, height_m = degrees_and_heights
    to_centred = Transformer.from_crs(_WGS84_3D, _EARTH_CENTRED, always_xy=True)
    return np.column_stack(to_centred.transform(longitude, latitude, height_m))


def _check_area(system: CRS, longitude: float, latitude: float) -> None:
    code = system.to_2d().to_epsg()
    if area := CRS.from_epsg(code).area_of_use if code else None:
        east_of_edge_deg = (longitude - area.west + _OVERHANG_DEG) % 360
        is_beside = east_of_edge_deg > (area.east - area.west) % 360 + 2 * _OVERHANG_DEG
        if is_beside or not area.south - _OVERHANG_DEG <= latitude <= area.north + _OVERHANG_DEG:
            log.warning("The site lands at %.3f, %.3f, outside %s. Check the CRS.", latitude, longitude, system.name)


def _datum_shift(used: Transformer) -> str:
    """How well PROJ knows the way from the survey's datum to WGS 84."""
    with suppress(ProjError):  # Where there was only the one.
        used = used.get_last_used_operation()
    if "ballpark" in used.description.casefold():
        log.warning(
            "PROJ knows no shift from the survey's datum to WGS 84, so the place may be some hundred metres out."
        )
        return "with no datum shift."
    return f"shifted to WGS 84 within about {used.accuracy:g} m." if used.accuracy > 0 else "on WGS 84."


def _known_lift_m(system: CRS, east: float, north: float) -> float | None:
    """The ellipsoidal height of the system's height 0, where it names its heights and PROJ has what they need."""
    if len(system.axis_info) < 3:
        return None
    try:
        to_ellipsoid = Transformer.from_crs(system, _WGS84_3D, always_xy=True, allow_ballpark=False)
        return float(to_ellipsoid.transform(east, north, 0.0, errcheck=True)[2])
    except ProjError:
        return None


def _geoid_m(geoid: float | PathLike, longitude: float, latitude: float) -> float:
    if isinstance(geoid, int | float):
        if not abs(geoid) <= _MOST_GEOID_M:
            raise HbimError(f"--geoid is {geoid:g} m, and the geoid is nowhere {_MOST_GEOID_M:g} m from the ellipsoid.")
        return float(geoid)
    require_file(path := Path(geoid), "geoid file")
    quoted = str(path.resolve()).replace('"', '""')
    try:
        grid = Transformer.from_pipeline(f'+proj=vgridshift +grids="{quoted}" +multiplier=1')
        return float(grid.transform(longitude, latitude, 0.0, errcheck=True)[2])
    except ProjError as error:
        raise HbimError(
            f"{path} is no geoid grid, or does not cover {latitude:.3f}, {longitude:.3f}. "
            "Give --geoid a GeoTIFF or GTX grid of the region, or the geoid's height in metres."
        ) from error
