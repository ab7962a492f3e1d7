"""The report's pictures, as data URIs."""

import base64
import io

import numpy as np
from PIL import Image

from hbim.checking.accuracy import LOA_COLOURS, loa
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.export.classes import UNLABELLED_COLOUR, class_colour
from hbim.export.drawings.notes import extent_m
from hbim.export.drawings.request import Request
from hbim.export.drawings.svg import to_svg
from hbim.export.drawings.views import PLAN_CUT_M, views_of
from hbim.export.pictures import ModelView, PointView, scan_colours
from hbim.export.scene import Scene
from hbim.geometry.density import sample_rows, spacing_m, strays
from hbim.geometry.raster import Camera, framing, view_axes
from hbim.taxonomy import Taxonomy

MOST_PLANS = 8
_SIZE = (1080, 680)
_MOST_POINTS = 3_000_000
_TEXT_WIDTH_MM = 150
_UNMODELLED_COLOURS = np.array([(215, 215, 215), (214, 70, 50)])


def camera_for(scene: Scene, cloud: Cloud | None) -> Camera:
    """One camera for every picture, from the corner that shows the site largest."""
    subject_m = sample_rows(scene.mesh.vertices_m, 20_000)
    if cloud is not None:
        sample_m = sample_rows(cloud.xyz_m, 20_000)
        subject_m = np.vstack([subject_m, sample_m[~strays(sample_m)]])
    bearing_deg = scene.bearing_deg()
    cameras = [framing(subject_m, view_axes(bearing_deg + turn_deg, 32), *_SIZE) for turn_deg in (35, -55)]
    return min(cameras, key=lambda camera: camera.pixel_m)


def scan_pictures(
    cloud: Cloud, camera: Camera, taxonomy: Taxonomy, class_ids: Ints | None, element_of_point: Ints | None
) -> dict[str, str]:
    rows = slice(None, None, len(cloud) // _MOST_POINTS + 1)
    cloud = cloud.take(rows)
    view = PointView(cloud.xyz_m, camera, spacing_m(cloud.xyz_m))
    pictures = {"scan": view.picture(scan_colours(cloud), relief=1.0 if cloud.colour is None else 0.6)}
    if class_ids is not None:
        palette = np.full((1 << 16, 3), UNLABELLED_COLOUR, np.uint8)
        for each in taxonomy.classes:
            palette[each.id] = each.colour
        pictures["labels"] = view.picture_of(class_ids[rows], palette)
    if element_of_point is not None:
        pictures["unmodelled"] = view.picture_of(element_of_point[rows] < 0, _UNMODELLED_COLOURS)
    return {name: _data_uri(picture) for name, picture in pictures.items()}


def model_pictures(scene: Scene, camera: Camera, taxonomy: Taxonomy) -> dict[str, str]:
    site = scene.site
    by_class = np.array([class_colour(taxonomy, element) for element in site.elements])
    by_loa = np.array([LOA_COLOURS.get(loa(e.survey.p95_m) or "", UNLABELLED_COLOUR) for e in site.elements])
    view = ModelView(scene, camera)
    pictures = {"model": view.picture(by_class), "accuracy": view.picture(by_loa)}
    if rooms := [room for building in site.buildings for storey in building.storeys for room in storey.spaces]:
        largest = max(rooms, key=lambda room: room.area_m2)
        cut = scene.behind((0, 0, 1), largest.shape.placement.origin_m[2] + 1.5 * PLAN_CUT_M)
        pictures["cutaway"] = ModelView(cut, camera).picture(by_class)
    return {name: _data_uri(picture) for name, picture in pictures.items()}


def plans(scene: Scene) -> list[str]:
    """Each storey's plan as SVG or, where they are too many, the site's."""
    views = views_of(scene, Request(("plan",))) if 0 < len(scene.site.buildings) <= MOST_PLANS else []
    if not 0 < len(views) <= MOST_PLANS:
        views = views_of(scene, Request(("site",)))
    sizes_m = [max(float(np.ptp(extent_m(view), axis=0).max()), 1.0) for view in views]
    return [to_svg([view], size_m * 1000 / _TEXT_WIDTH_MM, for_page=True) for view, size_m in zip(views, sizes_m)]


def _data_uri(picture: Image.Image) -> str:
    packed = io.BytesIO()
    picture.save(packed, "JPEG", quality=86, subsampling=0)
    return "data:image/jpeg;base64," + base64.b64encode(packed.getvalue()).decode()
