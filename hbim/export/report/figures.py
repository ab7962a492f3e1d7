"""The report's pictures, as data URIs, and the histograms that go with them."""

import base64
import io
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from hbim.checking.accuracy import DEVIATION_RAMP, LOA_COLOURS, loa, ramp_steps
from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.export.classes import UNLABELLED_COLOUR, class_colour, is_built, is_plant
from hbim.export.drawings.views import PLAN_CUT_M
from hbim.export.pictures import ModelView, PointView, scan_colours
from hbim.export.points import has_colour
from hbim.export.report.deviation import Histogram, deviations_m, histogram_of
from hbim.export.report.tables import titles_of
from hbim.export.scene import Scene
from hbim.geometry.density import sample_rows, strays
from hbim.geometry.rendering import Camera, framing, view_axes
from hbim.taxonomy import Taxonomy

UNMODELLED, UNSEEN = (170, 50, 190), (240, 130, 30)
_PLAIN, _CUT = (222, 222, 222), (80, 80, 80)
_WIDTH, _SMALL_WIDTH, _TALLEST = 1200, 1000, 0.66
_HISTOGRAM_POINTS = 100_000
_FEWEST_POINTS = 50
_MOST_HISTOGRAMS = 12


@dataclass(frozen=True, slots=True)
class Points:
    """Some or all of the scan, with each point's class and its element's row (-1 for none) where they are known."""

    cloud: Cloud
    spacing_m: float
    class_ids: Ints | None
    elements: Ints | None


@dataclass(frozen=True, slots=True)
class Cameras:
    """`whole` shows the site largest. The smaller `front` and `back` show what is built, from opposite corners.

    `inside` looks down on the main floor, where there are rooms, and cuts away what is above `cut_m`.
    """

    whole: Camera
    front: Camera
    back: Camera
    inside: Camera | None
    cut_m: float


def cameras_for(scene: Scene, cloud: Cloud | None) -> Cameras:
    subject_m = sample_rows(scene.mesh.vertices_m, 20_000)
    if cloud is not None:
        sample_m = sample_rows(cloud.xyz_m, 20_000)
        subject_m = np.vstack([subject_m, sample_m[~strays(sample_m)]])
    built = [mesh.vertices_m for each, mesh in zip(scene.site.elements, scene.meshes) if is_built(each)]
    built_m = sample_rows(np.vstack(built), 20_000) if built else subject_m

    def fitted(xyz_m: Floats, bearing_deg: float, dip_deg: float, width: int) -> Camera:
        """No taller than its subject needs."""
        axes = view_axes(bearing_deg, dip_deg)
        wide_m, tall_m = np.ptp(xyz_m @ axes[:2].T, axis=0)
        return framing(xyz_m, axes, width, math.ceil(width * np.clip(tall_m / max(wide_m, 1e-3), 0.25, _TALLEST)))

    corners_deg = scene.bearing_deg() + np.array([35, -55])
    bearing_deg = min(corners_deg, key=lambda each: fitted(subject_m, each, 32, _WIDTH).pixel_m)
    front, back = (fitted(built_m, bearing_deg + turn_deg, 28, _SMALL_WIDTH) for turn_deg in (0, 180))
    inside, cut_m = None, math.inf
    floors = [storey.spaces for building in scene.site.buildings for storey in building.storeys]
    if rooms := max(floors, key=lambda rooms: len(rooms) * sum(room.area_m2 for room in rooms), default=()):
        cut_m = max(rooms, key=lambda room: room.area_m2).shape.placement.origin_m[2] + 1.5 * PLAN_CUT_M
        inside = fitted(np.minimum(built_m, (np.inf, np.inf, cut_m)), bearing_deg, 50, _SMALL_WIDTH)
    return Cameras(fitted(subject_m, bearing_deg, 32, _WIDTH), front, back, inside, cut_m)


def scan_pictures(scene: Scene, points: Points, cameras: Cameras, taxonomy: Taxonomy) -> dict[str, str]:
    view = PointView(points.cloud.xyz_m, cameras.whole, points.spacing_m)
    pictures = {"scan": view.picture(scan_colours(points.cloud), relief=0.6 if has_colour(scene.site) else 1.0)}
    if points.class_ids is not None:
        palette = np.full((1 << 16, 3), UNLABELLED_COLOUR, np.uint8)
        for each in taxonomy.classes:
            palette[each.id] = each.colour
        pictures["labels"] = view.picture_of(points.class_ids, palette)
    if points.elements is not None:
        pictures["unmodelled"] = view.picture_of(points.elements < 0, np.array([_PLAIN, UNMODELLED]))
    return {name: _data_uri(picture) for name, picture in pictures.items()}


def model_pictures(scene: Scene, points: Points | None, cameras: Cameras, taxonomy: Taxonomy) -> dict[str, str]:
    elements = scene.site.elements
    views = {"model": (scene, ModelView(scene, cameras.whole))}
    if cameras.inside:
        cut = scene.within(np.array([[0, 0, 1, cameras.cut_m]]), lambda element: not is_plant(element))
        views["cutaway"] = cut, ModelView(cut, cameras.inside)
    pictures = {
        name: view.picture(np.reshape([class_colour(taxonomy, each) for each in shown.site.elements], (-1, 3)))
        for name, (shown, view) in views.items()
    }
    bands = [loa(element.survey.p95_m) if is_built(element) else None for element in elements]
    pictures["accuracy"] = views["model"][1].picture(np.array([LOA_COLOURS.get(band or "", _PLAIN) for band in bands]))
    for name, (shown, view) in views.items():
        if points is None:
            break
        is_cut = (np.abs(shown.mesh.vertices_m[:, 2] - cameras.cut_m) < 1e-6)[shown.mesh.faces].all(axis=1)
        is_fabric = np.array([not is_plant(each) for each in shown.site.elements], bool)
        kind = np.append(np.where(is_cut, np.int8(2), is_fabric[shown.element_of_face]), np.int8(0)).take(view.face)
        kind[(kind == 1) & view.scanned(points.cloud.xyz_m, unseen_reach_m(points))] = 0
        pictures[f"unseen {name}"] = view.picture(np.array([_PLAIN, UNSEEN, _CUT]), kind)
    return {name: _data_uri(picture) for name, picture in pictures.items()}


def unseen_reach_m(points: Points) -> float:
    """A surface with no point this near counts as unseen: wide enough that a sparse scan leaves no false holes."""
    return max(round(3 * points.spacing_m, 2), 0.1)


def deviation_figures(
    scene: Scene, points: Points, cameras: Cameras, taxonomy: Taxonomy, tolerance_m: float
) -> dict[str, Any]:
    """Maps of the built fabric, and histograms of an even sample of its points: all of it first, then by class."""
    assert points.elements is not None
    elements, xyz_m = scene.site.elements, points.cloud.xyz_m
    built = np.flatnonzero(np.array([*map(is_built, elements), False]).take(points.elements))
    if not len(built):
        return {}
    xyz_m, owner = xyz_m.take(built, axis=0), points.elements.take(built)
    shown = {"front": (cameras.front, np.arange(len(built))), "back": (cameras.back, np.arange(len(built)))}
    if cameras.inside and (low := np.flatnonzero(xyz_m[:, 2] < cameras.cut_m)).size:
        shown["inside"] = cameras.inside, low
    views = {name: PointView(xyz_m.take(rows, 0), eye, points.spacing_m) for name, (eye, rows) in shown.items()}
    # Only the points that a picture shows or a histogram counts are measured.
    sample, needed = sample_rows(np.arange(len(built)), _HISTOGRAM_POINTS), np.zeros(len(built), bool)
    for rows in (sample, *(shown[name][1][view.index[view.index >= 0]] for name, view in views.items())):
        needed[rows] = True
    signed_m = deviations_m(scene, xyz_m, np.where(needed, owner, -1))
    steps, ramp = ramp_steps(signed_m, tolerance_m), DEVIATION_RAMP
    drawn = {f"deviation {name}": _data_uri(views[name].picture_of(steps[shown[name][1]], ramp)) for name in views}
    sample = sample[np.isfinite(signed_m[sample])]
    titles = titles_of(scene.site, taxonomy)
    kind_of = [(titles[each.concept_id, each.class_id], each.survey.tolerance_m or tolerance_m) for each in elements]
    row_of = {kind: row for row, kind in enumerate(sorted(set(kind_of)))}
    kinds, of_element = list(row_of), np.array([row_of[kind] for kind in kind_of])
    of_sample, histograms = of_element[owner[sample]], list[Histogram]()
    counts = np.bincount(of_sample)
    for rank, row in enumerate(np.argsort(-counts, kind="stable")):
        name, own_m = kinds[row]
        if counts[row] >= _FEWEST_POINTS and (rank < _MOST_HISTOGRAMS or own_m != tolerance_m):
            histograms.append(histogram_of(name, signed_m[sample[of_sample == row]], own_m))
    return drawn | {"histogram": histogram_of("All built fabric", signed_m[sample], tolerance_m), "classes": histograms}


def _data_uri(picture: Image.Image) -> str:
    packed = io.BytesIO()
    picture.save(packed, "JPEG", quality=86, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(packed.getvalue()).decode()
