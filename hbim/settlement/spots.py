"""Scenic spots and their history, from the user's table or GeoJSON."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.ids import global_id
from hbim.core.site import Site, Spot, Value
from hbim.export.places import settlement_of
from hbim.settlement.features import DEGREES, read_features, to_local
from hbim.settlement.places import Directory, number_in, shape_of
from hbim.settlement.rules import SPOT
from hbim.taxonomy.tables import Record, cell_under, heading, read_table

_NAME = ("name", "spot", "scenicspot")
_HISTORY = ("history", "description")
_CODE = ("code", "place")
_SYSTEMS = {
    None: (("x", "e", "east", "easting"), ("y", "n", "north", "northing")),
    DEGREES: (("lon", "lng", "long", "longitude"), ("lat", "latitude")),
}
_KNOWN = {*_NAME, *_HISTORY, *_CODE, *(name for axes in _SYSTEMS.values() for axis in axes for name in axis)}


@dataclass(frozen=True, slots=True)
class Mention:
    """A spot as the user gave it: at a position in local metres, at the place with a code, or both."""

    name: str
    position: shapely.Point | None
    code: str
    facts: dict[str, Value]
    where: str


def read_spots(path: Path, frame: Frame) -> list[Mention]:
    """Read GeoJSON by its suffix, and anything else as a table."""
    if path.suffix.casefold() in (".geojson", ".json"):
        features = enumerate(read_features(path, "spot file", frame), 1)
        return [
            _mention(
                {key: str(value) for key, value in given.items() if value is not None},
                shape.centroid,
                f"{path}, feature {k}",
            )
            for k, (shape, given) in features
        ]
    mentions = []
    for line, record in read_table(path, "spot table", [_NAME], "name,x,y,history").items():
        where, position = f"{path}, line {line}", None
        for crs, axes in _SYSTEMS.items():
            if position is None and any(cells := [cell_under(record, axis) for axis in axes]):
                xy = np.array([[number_in(cell, where) for cell in cells]])
                position = shapely.Point(to_local(frame, crs, path)(xy)[0])
        mentions.append(_mention(record, position, where))
    return mentions


def _mention(record: Record, position: shapely.Point | None, where: str) -> Mention:
    name, code = cell_under(record, _NAME), cell_under(record, _CODE)
    if not name:
        raise HbimError(f"{where}: the spot has no name. Give it one under `name`.")
    if not code and (not position or not np.isfinite(position.coords[0]).all()):
        raise HbimError(f"{where}: {name} has no position. Give x and y, lon and lat, or the code of its place.")
    facts = {"history": cell_under(record, _HISTORY)} | {
        f"user:{k}": v for k, v in record.items() if heading(k) not in _KNOWN
    }
    return Mention(name, position or None, code, {key: value for key, value in facts.items() if value}, where)


def with_spots(site: Site, mentions: list[Mention]) -> Site:
    """The site with each spot attached to its coded place, or else to the nearest building and section."""
    settlement, spots, directory, namesakes = settlement_of(site), list[Spot](), Directory(site), Counter[str]()
    groups = [
        (places, shapely.STRtree(list(map(shape_of, places)))) for places in (site.buildings, settlement.sections)
    ]
    for each in mentions:
        if each.code:
            place = directory.named(each.code, f"{each.where}: ")
            position, places = each.position or shape_of(place).point_on_surface(), [place.global_id]
        else:
            position = each.position
            places = [
                group[rows[0]].global_id
                for group, tree in groups
                if len(rows := tree.query_nearest(position, SPOT.reach_m))
            ]
        if not places:
            logging.getLogger(__name__).warning(
                "%s: no building or path is within %g m of %s. Check its coordinates, or give the code of its place.",
                *(each.where, SPOT.reach_m, each.name),
            )
        guid = global_id(site.global_id, "spot", each.name, namesakes[each.name])
        namesakes[each.name] += 1
        spots.append(Spot(guid, each.name, (round(position.x, 3), round(position.y, 3)), tuple(places), each.facts))
    return replace(site, settlement=replace(settlement, spots=tuple(spots)))
