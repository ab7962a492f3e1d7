"""The user's GeoJSON and coordinates, brought into the site's frame."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError

from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.geometry.outlines import polygons_in
from hbim.taxonomy.tables import read_text

DEGREES = "OGC:CRS84"


def read_features(path: Path, what: str, frame: Frame) -> list[tuple[shapely.Geometry, dict[str, Any]]]:
    """Each feature's shape in local metres, and its properties.

    The system is that of the `crs` member. With none, numbers that could be degrees are, as GeoJSON says, and others
    are the survey's.
    """
    try:
        data = json.loads(read_text(path, what))
        features = data["features"] if data["type"] == "FeatureCollection" else [data]
        shapes = [shapely.force_2d(shapely.geometry.shape(each["geometry"])) for each in features]
        properties = [dict(each.get("properties") or {}) for each in features]
        crs = data["crs"]["properties"]["name"] if data.get("crs") else None
    except (ValueError, LookupError, TypeError, AttributeError, ShapelyError) as error:
        raise HbimError(
            f"The {what} {path} is not GeoJSON in which every feature has a geometry ({error!r}). "
            "Export it from your GIS as GeoJSON."
        ) from error
    if crs is None and frame.crs_wkt and (np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        crs = DEGREES
    return list(zip(shapely.transform(shapes, to_local(frame, crs, path)), properties)) if shapes else []


def read_footprints(path: Path, frame: Frame, extent: shapely.Geometry) -> list[shapely.Polygon]:
    """The polygons that reach into the scan's extent."""
    shapes = [shape for shape, _ in read_features(path, "footprint file", frame)]
    polygons = [each for shape in shapes for each in polygons_in(shapely.make_valid(shape), 1.0)]
    if not (inside := [each for each in polygons if each.intersects(extent)]):
        raise HbimError(
            f"None of the {len(polygons)} polygons in {path} lies on the scan. Check its coordinate system."
        )
    return inside


def to_local(frame: Frame, crs: str | None, path: Path) -> Callable[[Floats], Floats]:
    """From (n, 2) coordinates in `crs`, east first, or in the survey's own if that is None."""
    if crs is None or (frame.crs_wkt is None and str(crs).startswith("LOCAL_CS")):
        return lambda xy: xy * frame.plan_unit_m - frame.origin_m[:2]
    if frame.crs_wkt is None:
        raise HbimError(f"{path} is in {crs}, and the scan has no coordinate system. State the scan's with --crs.")
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        to_survey = Transformer.from_crs(CRS(crs).to_2d(), CRS.from_wkt(frame.crs_wkt).to_2d(), always_xy=True)
    except ProjError as error:
        raise HbimError(f"Cannot convert from {crs}, the system of {path}. Export it in the scan's own.") from error
    return lambda xy: np.column_stack(to_survey.transform(*xy.T)) * frame.plan_unit_m - frame.origin_m[:2]
