"""Views of the scan's own colour as one PNG that prints to scale."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hbim.core import spill
from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.export.drawings.notes import Notes, arrange, extent_m, notes_for, round_size
from hbim.export.drawings.views import View
from hbim.export.pictures import PointView, scan_colours
from hbim.geometry.density import spacing_m
from hbim.geometry.rendering import Camera, draw_points

MOST_PIXELS = 80_000_000
_PRINT_PIXEL_MM = 0.2
_MARGIN_M = 0.3


def write_orthoimage(views: Sequence[View], cloud: Cloud, scale: float, pixel_m: float | None, path: Path) -> None:
    """The cloud is in the site's frame. Without `pixel_m`, pixels are as fine as the scan or the print needs."""
    if cloud.colour is None:
        logging.getLogger(__name__).warning("The scan has no colour, so the picture is in shades of grey.")
    gap_m = spacing_m(cloud.xyz_m)
    boxes_m = [extent_m(view) + np.array([[-_MARGIN_M], [_MARGIN_M]]) for view in views]
    notes = [notes_for(view, box_m, scale) for view, box_m in zip(views, boxes_m)]
    shifts_m, size_m = arrange([each.box_m for each in notes])
    finest_m = math.sqrt(size_m.prod() / MOST_PIXELS)
    if pixel_m is None:
        pixel_m = max(round_size(min(max(gap_m, 0.001), _PRINT_PIXEL_MM * scale / 1000)), round_size(2.5 * finest_m))
    elif pixel_m < finest_m:
        raise HbimError(
            f"Pixels of {pixel_m:g} m would make a picture of more than {MOST_PIXELS // 10**6} million. "
            f"Give --pixel {round_size(2.5 * finest_m):g} or more, or ask for fewer views."
        )
    width, height = np.ceil(size_m / pixel_m).astype(int).tolist()
    sheet = Image.new("RGB", (width, height), "white")
    for view, box_m, written, shift_m in zip(views, boxes_m, notes, shifts_m):
        corner_m = np.array([0.0, height * pixel_m]) - shift_m  # The sheet's top left, in this view.
        left, top = math.floor((box_m[0, 0] - corner_m[0]) / pixel_m), math.floor((corner_m[1] - box_m[1, 1]) / pixel_m)
        columns, rows = np.ceil((box_m[1] - box_m[0]) / pixel_m).astype(int).tolist()
        top_left_m = corner_m[0] + left * pixel_m, corner_m[1] - top * pixel_m
        camera = Camera(view.axes, top_left_m, pixel_m, columns, rows, view.front_m)
        shown = cloud.take(_rows_shown(cloud.xyz_m, view, camera))
        seen = PointView(shown.xyz_m, camera, gap_m, thorough=True)
        sheet.paste(seen.picture(scan_colours(shown), relief=float(cloud.colour is None)), (left, top))
        _annotate(sheet, written, corner_m, pixel_m, scale / 1000 / pixel_m)
    sheet.save(path, "PNG", dpi=(0.0254 * scale / pixel_m,) * 2, compress_level=3)


def _rows_shown(xyz_m: Floats, view: View, camera: Camera) -> Ints:
    """The points within the view's limits. Where they are many, only those in front at some pixel are kept."""
    rows, kept_m = np.empty(0, np.intp), xyz_m[:0]
    for block in spill.blocks(len(xyz_m)):
        inside = (xyz_m[block] @ view.limits[:, :3].T.astype(np.float32) <= view.limits[:, 3]).all(axis=1)
        rows, kept_m = np.r_[rows, block.start + np.flatnonzero(inside)], np.vstack([kept_m, xyz_m[block][inside]])
        if len(rows) > 2 * spill.BLOCK_ROWS:
            index = draw_points(camera, kept_m).index
            front = np.sort(index[index >= 0])
            rows, kept_m = rows[front], kept_m[front]
    return rows


def _annotate(sheet: Image.Image, notes: Notes, corner_m: Floats, pixel_m: float, per_mm: float) -> None:
    import matplotlib

    font = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")  # Pillow's own lacks most letters.
    pen = ImageDraw.Draw(sheet)

    def pixels(points_m: Floats) -> list[float]:
        return ((points_m - corner_m) / (pixel_m, -pixel_m)).ravel().tolist()

    for stroke_m in notes.strokes_m:
        pen.line(pixels(stroke_m), "black", max(round(0.2 * per_mm), 1))
    for label in notes.labels:
        x, y = pixels(np.array(label.position_m))
        letters = ImageFont.truetype(font, max(0.9 * label.size_mm * per_mm, 4))
        pen.text(
            (x, y), label.text, "black", letters, "ms" if label.centred else "ls", stroke_width=1, stroke_fill="white"
        )
