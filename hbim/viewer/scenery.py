"""A run's model as the page needs it: triangles, storeys, spots, and the elements that each name stands for."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import shapely

from hbim.checking.accuracy import tolerance_of
from hbim.core.arrays import Floats
from hbim.core.site import Building, Site, Spot, Storey
from hbim.export.classes import class_name
from hbim.export.scene import scene_of
from hbim.geometry.deviation import spots_on
from hbim.geometry.triangles import TriangleTree
from hbim.taxonomy import Taxonomy

_FLOOR_M = 0.45  # A storey's view takes in its own floor, and stops under the next.
_EAVES_M = 0.8


class Scenery:
    """Elements are numbered from 1, as in labelled.laz."""

    def __init__(self, site: Site, taxonomy: Taxonomy) -> None:
        self.site, self.scene, self._taxonomy = site, scene_of(site), taxonomy
        self.tolerance_m = tolerance_of(site)
        self.reach_m = 6 * self.tolerance_m
        self.storeys = {
            storey.global_id: (building, storey) for building in site.buildings for storey in building.storeys
        }

    def triangles(self) -> bytes:
        """The count of vertices, each vertex as x, y, z and its element's number, and then the faces."""
        mesh, sizes = self.scene.mesh, [len(each.vertices_m) for each in self.scene.meshes]
        vertices = np.column_stack([mesh.vertices_m, np.repeat(np.arange(len(sizes)) + 1, sizes)])
        return (
            len(vertices).to_bytes(4, "little") + vertices.astype("<f4").tobytes() + mesh.faces.astype("<u4").tobytes()
        )

    def deviation(self, xyz_m: Floats) -> Floats:
        """Each point's distance from the model, as a share of `reach_m` that stops at 1."""
        return np.minimum(self._tree.nearest(xyz_m, self.reach_m).distance_m / self.reach_m, 1)

    def outline(self) -> dict[str, Any]:
        site = self.site
        elements = [
            {"box": box_m.round(3).tolist(), "colour": each.survey.colour, "p95": each.survey.p95_m,
             "confidence": each.survey.confidence}
            for each, box_m in zip(site.elements, self.scene.boxes_m)
        ]  # fmt: skip
        storeys = [
            {"building": building.name, "name": storey.name, "planes": _planes(building, storey, above),
             "box": _surroundings_m(building, storey)}
            for building in site.buildings
            for storey, above in zip_longest(building.storeys, building.storeys[1:])
        ]  # fmt: skip
        return {
            "box": _box_m(self.scene.mesh.vertices_m).tolist(),
            "landmarks": spots_on(self.scene.mesh, 1000).round(2).tolist(),
            "bearing": self.scene.bearing_deg(),
            "tolerance": self.tolerance_m,
            "reach": self.reach_m,
            "elements": [None, *elements],
            "storeys": storeys,
            "spots": [self._spot(spot) for spot in site.settlement.spots] if site.settlement else [],
            "notes": site.notes,
        }

    def meant_by(self, words: Iterable[str]) -> list[int]:
        """The elements that a row of an answer is about: those of its most specific GlobalIds, or else names."""
        found = [self._meanings[word] for word in words if word in self._meanings]
        best = min((rank for rank, _ in found), default=0)
        return sorted({number for rank, numbers in found if rank == best for number in numbers})

    @cached_property
    def _tree(self) -> TriangleTree:
        return TriangleTree(self.scene.mesh.vertices_m, self.scene.mesh.faces)

    @cached_property
    def _meanings(self) -> dict[str, tuple[int, list[int]]]:
        """For a GlobalId or a name: how general it is, and its elements."""
        site, members = self.site, defaultdict(list)
        for number, each in enumerate(site.elements, 1):
            building = self.storeys[each.storey][0].global_id if each.storey else None
            for key in (each.global_id, each.storey, building, *each.spaces, class_name(self._taxonomy, each)):
                members[key].append(number)
        spots = site.settlement.spots if site.settlement else ()
        for spot in spots:
            members[spot.global_id] = [number for place in spot.places for number in members[place]]
        storeys = [storey for _, storey in self.storeys.values()]
        spaces = [space for each in storeys for space in each.spaces]
        places: list[Iterable[Any]] = [site.elements, spaces, spots, storeys, site.buildings]
        meanings = {name: (99, members[name]) for name in {class_name(self._taxonomy, each) for each in site.elements}}
        for rank, things in reversed(list(enumerate(places))):
            named: dict[str, list[int]] = defaultdict(list)
            for thing in things:
                meanings[thing.global_id] = rank, members[thing.global_id]
                named[thing.name] += members[thing.global_id]
            meanings |= {name: (len(places) + rank, numbers) for name, numbers in named.items()}
        return meanings

    def _spot(self, spot: Spot) -> dict[str, Any]:
        vertices_m = self.scene.mesh.vertices_m
        distances_m = np.hypot(*(vertices_m[:, :2] - spot.position_m).T)
        top_m = vertices_m[distances_m <= distances_m.min() + 1, 2].max()
        facts = [(key.removeprefix("user:"), str(value)) for key, value in spot.facts.items() if key != "history"]
        place = {"position": [*spot.position_m, float(top_m)], "elements": self.meant_by([spot.global_id])}
        return place | {"name": spot.name, "history": spot.facts.get("history", ""), "facts": facts}


def _box_m(xyz_m: Floats) -> Floats:
    return np.array([xyz_m.min(axis=0), xyz_m.max(axis=0)]) if len(xyz_m) else np.zeros((2, 3))


def _surroundings_m(building: Building, storey: Storey) -> list[list[float]] | None:
    """Where to look for a storey that is one of many buildings'."""
    if not building.footprint_m:
        return None
    low_m, high_m = _box_m(building.footprint_m[0]).tolist()
    return [[*low_m, storey.elevation_m - 2], [*high_m, storey.elevation_m + 5]]


def _planes(building: Building, storey: Storey, above: Storey | None) -> list[list[float]]:
    """What bounds a storey, as (a, b, c, d) with ax + by + cz + d <= 0 inside. In a settlement it has sides too."""
    planes = [[0, 0, -1, storey.elevation_m - _FLOOR_M]]
    rooms = [space.shape for space in storey.spaces if not space.is_external]
    ceilings_m = [room.placement.origin_m[2] + room.depth_m for room in rooms]
    if above or ceilings_m:
        top_m = above.elevation_m if above else min(ceilings_m)
        planes.append([0, 0, 1, -max(top_m - _FLOOR_M, storey.elevation_m + 1)])
    if building.footprint_m:
        rectangle = shapely.orient_polygons(shapely.oriented_envelope(shapely.Polygon(building.footprint_m[0])))
        corners_m = shapely.get_coordinates(rectangle)
        for start_m, (dx_m, dy_m) in zip(corners_m, np.diff(corners_m, axis=0)):
            outward = np.array([dy_m, -dx_m]) / np.hypot(dx_m, dy_m)
            planes.append([*outward.tolist(), 0, float(-outward @ start_m - _EAVES_M)])
    return planes
