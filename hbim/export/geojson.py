"""A settlement's buildings, paths, centre lines, spots and contours as GeoJSON."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hbim.core.arrays import Floats
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, staged_file
from hbim.core.site import Building, Section, Settlement, Site, Spot
from hbim.export.crs import describe_crs
from hbim.export.places import facts_of, settlement_of, to_survey

Feature = tuple[str, Floats | Sequence[Floats], Mapping[str, Any]]  # A geometry's type, its local points, and facts.
LAYERS = ("buildings", "paths", "centrelines", "spots", "contours")


def write_geojson(site: Site, path: PathLike, layer: str, *, wgs84: bool = False, interval_m: float = 1.0) -> None:
    """Write one of LAYERS in the survey's own system or, with `wgs84`, in longitude and latitude."""
    if layer not in LAYERS:
        raise HbimError(f"There is no layer {layer!r}. Choose from {', '.join(LAYERS)}.")
    write_features(site.frame, list(_features(site, settlement_of(site), layer, interval_m)), path, layer, wgs84=wgs84)


def write_features(
    frame: Frame, features: Sequence[Feature], path: PathLike, name: str, *, wgs84: bool = False
) -> None:
    """Write features, one to a line."""
    place = to_the_globe(frame) if wgs84 else lambda local_m: to_survey(frame, local_m).round(3)
    head: dict[str, Any] = {"type": "FeatureCollection", "name": name}
    if not wgs84:  # Without this member a reader takes the numbers for degrees.
        authority, _, code = describe_crs(frame).code.partition(":")
        local = 'LOCAL_CS["Local grid",UNIT["unit",%r]]' % frame.plan_unit_m  # noqa: UP031
        known = f"urn:ogc:def:crs:{authority}::{code}" if code.isdigit() else frame.crs_wkt or local
        head["crs"] = {"type": "name", "properties": {"name": known}}
    if vertical := describe_crs(frame).vertical:  # Heights stay on the survey's datum, even beside degrees.
        head["vertical_crs"] = vertical
    lines = []
    for kind, points_m, facts in features:
        if isinstance(points_m, np.ndarray):
            coordinates = place(points_m)[0].tolist() if kind == "Point" else place(points_m).tolist()
        else:
            coordinates = [
                place(np.vstack([part, part[:1]]) if kind == "Polygon" else part).tolist() for part in points_m
            ]
        geometry = {"type": kind, "coordinates": coordinates}
        lines.append(json.dumps({"type": "Feature", "properties": facts, "geometry": geometry}, ensure_ascii=False))
    with staged_file(Path(path)) as staged:
        body = ",\n".join(lines)
        staged.write_text(
            f'{json.dumps(head, ensure_ascii=False)[:-1]}, "features": [\n{body}\n]}}\n', encoding="utf-8"
        )


def _features(site: Site, settlement: Settlement, layer: str, interval_m: float) -> Iterator[Feature]:
    known = facts_of(site)

    def facts(place: Building | Section | Spot) -> dict[str, Any]:
        return {
            "name" if isinstance(place, Spot) else "code": place.name,
            **known[place.global_id],
            "global_id": place.global_id,
        }

    if layer == "buildings":
        yield from (("Polygon", each.footprint_m, facts(each)) for each in site.buildings if each.footprint_m)
    elif layer == "paths":
        yield from (("Polygon", each.outline_m, facts(each)) for each in settlement.sections)
    elif layer == "centrelines":
        yield from (("MultiLineString", each.lines_m, facts(each)) for each in settlement.sections)
    elif layer == "spots":
        yield from (("Point", np.array([each.position_m]), facts(each)) for each in settlement.spots)
    else:
        from hbim.export.terrain import contours

        for level, lines_m in contours(site, interval_m):
            yield from (("LineString", line_m, {"elevation": level}) for line_m in lines_m)


def to_the_globe(frame: Frame) -> Callable[[Floats], Floats]:
    """Longitude and latitude only: the survey's heights are seldom above the ellipsoid, as GeoJSON's must be."""
    from pyproj import CRS, Transformer

    if frame.crs_wkt is None or describe_crs(frame).origin_degrees is None:
        raise HbimError("The scan has no coordinate system, so it cannot be put on the globe. Run it again with --crs.")
    to_globe = Transformer.from_crs(CRS.from_wkt(frame.crs_wkt).to_2d(), "EPSG:4326", always_xy=True)
    return lambda local_m: np.column_stack(to_globe.transform(*to_survey(frame, local_m[:, :2]).T)).round(8)
