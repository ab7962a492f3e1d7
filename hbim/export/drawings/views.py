"""Which plans, sections and elevations a site has, and where each is cut."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.core.site import Building, Element, Site, Space, Storey
from hbim.export.classes import is_plant
from hbim.export.drawings.request import ELEVATIONS, Request
from hbim.export.scene import Scene
from hbim.geometry.rendering import view_axes

PLAN_CUT_M = 1.2
_SPLIT_M = 1.0
_SURROUNDINGS_M = 1.5


@dataclass(frozen=True, slots=True)
class View:
    """`axes` are right, up and towards the viewer. What lies beyond `front_m` on the third is cut away.

    `limits` is (n, 4), a unit normal and an offset for each plane that bounds the subject. `rooms` are named on a
    plan, `sections` are marked on it, and `levels` are marked on an upright view.
    """

    title: str
    scene: Scene
    axes: Floats
    limits: Floats
    front_m: float = math.inf
    letter: str = ""
    rooms: tuple[Space, ...] = ()
    sections: tuple[View, ...] = ()
    levels: tuple[Storey, ...] = ()

    @property
    def is_plan(self) -> bool:
        return bool(self.axes[2, 2] > 0.5)


def views_of(scene: Scene, request: Request) -> list[View]:
    """The views that a request names, building by building, squared to each building's walls."""
    site = scene.site
    if not len(scene.mesh.faces):
        raise HbimError(f"The site {site.name} has no elements to draw. Run a scan that holds a building.")
    whole = View("Site plan", scene, view_axes(0, 90), np.empty((0, 4)))
    buildings = _chosen(site.buildings, request.building, "building")
    storeys = _chosen([storey for building in buildings for storey in building.storeys], request.storey, "storey")
    if request.views == ("site",):
        return [whole]
    subjects, chosen_ids = list(_subjects(scene, buildings)), {storey.global_id for storey in storeys}
    if not subjects or (request.building is None and (request.line or request.height is not None)):
        subjects = [(Building("", "", tuple(storeys)), whole)]
    views = [whole] if "site" in request.views else []
    for building, subject in subjects:
        prefix = f"{building.name}: " if building.name and len(site.buildings) > 1 else ""
        subject = replace(subject, levels=building.storeys)
        bearing_deg = subject.scene.bearing_deg()
        sections = tuple(_sections(subject, bearing_deg, request.line)) if "section" in request.views else ()
        plan = replace(subject, axes=view_axes(bearing_deg, 90), sections=sections, levels=())
        chosen = [storey for storey in building.storeys if storey.global_id in chosen_ids]
        found = [*(_plans(plan, chosen, request.height) if "plan" in request.views else ()), *sections]
        for quarter, side in enumerate(ELEVATIONS):
            if side in request.views:  # The north elevation is seen from the north, looking south.
                axes = view_axes(bearing_deg + 180 + 90 * quarter, 0)
                found.append(replace(subject, title=f"{side.title()} elevation", axes=axes))
        views += [replace(view, title=prefix + view.title) for view in found]
    return views


def survey_height(site: Site, z_m: float) -> float:
    """A local height on the survey's datum, in its unit."""
    return (z_m + site.frame.origin_m[2]) / site.frame.height_unit_m


def _chosen[Named: (Building, Storey)](things: Sequence[Named], name: str | None, what: str) -> list[Named]:
    found = [thing for thing in things if name is None or thing.name.casefold() == name.strip().casefold()]
    if name is not None and not found:
        names = ", ".join(dict.fromkeys(thing.name for thing in things)) or "none"
        raise HbimError(f"There is no {what} called {name}. The site has: {names}.")
    return found


def _subjects(scene: Scene, buildings: Sequence[Building]) -> Iterator[tuple[Building, View]]:
    """Each building that has a body, with the ground and loose things close about it, and without plants."""
    rows = defaultdict(list)
    for row, element in enumerate(scene.site.elements):
        rows[element.storey].append(row)
    for building in buildings:
        storeys = {storey.global_id for storey in building.storeys}
        own = scene.holding({row: scene.meshes[row] for row in sorted(row for key in storeys for row in rows[key])})
        if len(own.mesh.faces):
            axes = view_axes(own.bearing_deg(), 90)
            normals = np.vstack([axes[:2], -axes[:2]])
            limits = np.column_stack([normals, (own.mesh.vertices_m @ normals.T).max(axis=0) + _SURROUNDINGS_M])
            yield building, View("", scene.within(limits, partial(_is_drawn_with, storeys)), axes, limits)


def _is_drawn_with(storeys: set[str], element: Element) -> bool:
    return element.storey in storeys if element.storey else not is_plant(element)


def _plans(plan: View, storeys: Sequence[Storey], height: float | None) -> Iterator[View]:
    site = plan.scene.site
    if height is None:
        for storey in storeys:
            for front_m, shown in _cuts(storey):
                title = f"{storey.name} plan, cut at {survey_height(site, front_m):.2f}"
                yield replace(plan, title=title, front_m=front_m, rooms=shown)
        if not storeys:
            yield replace(plan, title="Plan from above")
        return
    front_m = height * site.frame.height_unit_m - site.frame.origin_m[2]
    heights_m = plan.scene.mesh.vertices_m[:, 2]
    if not heights_m.min() < front_m < heights_m.max():
        low, high = (survey_height(site, float(z_m)) for z_m in (heights_m.min(), heights_m.max()))
        raise HbimError(f"A cut at {height:g} misses the model. Give a survey height between {low:.2f} and {high:.2f}.")
    rooms = [
        room for storey in storeys for room in storey.spaces if 0 <= _above_floor_m(room, front_m) <= room.shape.depth_m
    ]
    yield replace(plan, title=f"Plan, cut at {height:.2f}", front_m=front_m, rooms=tuple(rooms))


def _cuts(storey: Storey) -> Iterator[tuple[float, tuple[Space, ...]]]:
    """A cut above the storey's largest room, and another for each split level that it passes over or under."""
    if not storey.spaces:
        yield storey.elevation_m + PLAN_CUT_M, ()
    waiting = sorted(storey.spaces, key=lambda room: -room.area_m2)
    while waiting:
        front_m = waiting[0].shape.placement.origin_m[2] + PLAN_CUT_M
        shown = {room.global_id: room for room in waiting if abs(_above_floor_m(room, front_m) - PLAN_CUT_M) < _SPLIT_M}
        yield front_m, tuple(shown.values())
        waiting = [room for room in waiting if room.global_id not in shown]


def _above_floor_m(room: Space, z_m: float) -> float:
    return z_m - room.shape.placement.origin_m[2]


def _sections(subject: View, bearing_deg: float, line: tuple[float, ...] | None) -> Iterator[View]:
    def section(letter: str, axes: Floats, front_m: float) -> View:
        return replace(subject, title=f"Section {letter}–{letter}", axes=axes, front_m=float(front_m), letter=letter)

    if line is None:
        for letter, turn_deg in (("A", 0), ("B", 90)):
            axes = view_axes(bearing_deg + turn_deg, 0)
            yield section(letter, axes, clear_cut_m(subject.scene, axes[2]))
        return
    frame, vertices_m = subject.scene.site.frame, subject.scene.mesh.vertices_m
    start_m, end_m = np.reshape(line, (2, 2)) * frame.plan_unit_m - frame.origin_m[:2]
    axes = view_axes(math.degrees(math.atan2(*(end_m - start_m))) - 90, 0)
    front_m, depths_m = start_m @ axes[2, :2], vertices_m @ axes[2]
    if not depths_m.min() < front_m < depths_m.max():
        east, north = (vertices_m[:, :2].mean(axis=0) + frame.origin_m[:2]) / frame.plan_unit_m
        raise HbimError(f"The line misses the model, which lies about {east:.1f},{north:.1f}. Give survey coordinates.")
    yield section("A", axes, front_m)


def clear_cut_m(scene: Scene, normal: Floats) -> float:
    """The place near the middle that is furthest from running along inside a wall or a beam."""
    depths_m = (scene.mesh.vertices_m @ normal)[scene.mesh.faces].mean(axis=1)
    low_m, high_m = depths_m.min(), depths_m.max()
    places_m = low_m + (high_m - low_m) * np.linspace(0.3, 0.7, 41)
    facing = np.abs(scene.normals @ normal) > 0.9
    areas_m2, edges_m = np.histogram(depths_m[facing], 400, (low_m, high_m + 1e-6), weights=scene.areas_m2[facing])
    crowding = np.exp(-(((places_m[:, None] - edges_m[:-1]) / 0.5) ** 2)) @ areas_m2
    return float(places_m[np.argmin(crowding + np.abs(np.linspace(-1, 1, 41)))])
