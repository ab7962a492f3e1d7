"""A settlement's terrain as a grid of heights, a GeoTIFF and contours."""

import math
from collections.abc import Iterator
from pathlib import Path

import contourpy
import numpy as np
import shapely

from hbim.core.arrays import Floats
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, staged_file
from hbim.core.site import Site
from hbim.export.crs import describe_crs
from hbim.export.places import settlement_of, to_survey
from hbim.geometry.rasters import Raster, bounds_m
from hbim.geometry.triangles import TriangleTree

PIXEL_M = 0.5
_MOST_PIXELS = 25_000_000
_TRACED_M2 = 2_000_000  # The contours of a larger terrain are traced on a coarser grid.
_MOST_LEVELS = 2000
_INDEX_EVERY = 5
_USER_DEFINED = 32767


def terrain_grid(site: Site, pixel_m: float = PIXEL_M) -> tuple[Raster, Floats]:
    """Local heights at the centres of cells on the survey's grid; NaN outside the terrain."""
    tin = settlement_of(site).terrain
    low_m, high_m = bounds_m(tin.vertices_m)
    corner_m = np.floor((low_m[:2] + site.frame.origin_m[:2]) / pixel_m) * pixel_m - site.frame.origin_m[:2]
    columns, rows = (math.ceil(size) for size in (high_m[:2] - corner_m) / pixel_m)
    if columns * rows > _MOST_PIXELS:
        raise HbimError(
            f"Pixels of {pixel_m:g} m would be {columns:,} by {rows:,}, which is too many. Give a larger --pixel."
        )
    raster = Raster(corner_m, pixel_m, (columns, rows))
    above_m = np.column_stack([raster.centres_m(np.ones(raster.shape, bool)), np.full(columns * rows, high_m[2] + 1)])
    drops_m = (
        TriangleTree(tin.vertices_m, tin.faces)
        .cast(above_m, np.broadcast_to((0.0, 0.0, -1.0), above_m.shape))
        .distance_m
    )
    return raster, np.where(np.isfinite(drops_m), high_m[2] + 1 - drops_m, np.nan).reshape(raster.shape)


def contours(site: Site, interval_m: float) -> Iterator[tuple[float, list[Floats]]]:
    """Each level in the survey's height unit, and its lines as (n, 3) local points."""
    width_m, depth_m, _ = np.ptp(bounds_m(settlement_of(site).terrain.vertices_m), axis=0)
    raster, heights_m = terrain_grid(site, PIXEL_M * max(math.ceil(math.sqrt(width_m * depth_m / _TRACED_M2)), 1))
    datum_m = site.frame.origin_m[2]
    first, last = (math.ceil((end(heights_m) + datum_m) / interval_m) for end in (np.nanmin, np.nanmax))
    if last - first > _MOST_LEVELS:
        raise HbimError(
            f"Contours every {interval_m:g} m would have {last - first:,} levels. Give a larger --interval."
        )
    tracer = contourpy.contour_generator(z=np.ma.masked_invalid(heights_m.T), line_type="Separate")
    for level_m in np.arange(first, last) * interval_m:
        lines = [
            shapely.linestrings(raster.low_m + (np.asarray(line) + 0.5) * raster.cell_m)
            for line in tracer.lines(level_m - datum_m)
            if len(line) > 3
        ]
        lifted = shapely.force_3d(shapely.simplify(lines, 0.05), level_m - datum_m) if lines else []
        yield (
            round(level_m / site.frame.height_unit_m, 3),
            [shapely.get_coordinates(line, include_z=True) for line in lifted],
        )


def write_contours_dxf(site: Site, path: PathLike, interval_m: float) -> None:
    """Polylines at their heights on the survey's grid, every fifth on a layer of its own."""
    from hbim.export.drawings.dxf import new_drawing

    document, frame = new_drawing(site.frame), site.frame
    document.layers.add("CONTOUR", lineweight=13)
    document.layers.add("CONTOUR-INDEX", lineweight=35)
    for level, lines_m in contours(site, interval_m):
        level_m = level * frame.height_unit_m
        style = {
            "layer": "CONTOUR" + "-INDEX" * (round(level_m / interval_m) % _INDEX_EVERY == 0),
            "elevation": level_m / frame.plan_unit_m,
        }
        for line_m in lines_m:
            document.modelspace().add_lwpolyline(to_survey(frame, line_m[:, :2]).round(3).tolist(), dxfattribs=style)
    low, high = to_survey(frame, bounds_m(settlement_of(site).terrain.vertices_m[:, :2]))
    document.set_modelspace_vport(float((high - low).max()), tuple((low + high) / 2))
    with staged_file(Path(path)) as staged:
        document.saveas(staged)


def write_geotiff(site: Site, path: PathLike, pixel_m: float = PIXEL_M) -> None:
    """The terrain's heights as 32-bit floats in the survey's units, with NaN for no data."""
    from PIL import Image, TiffImagePlugin, TiffTags

    raster, heights_m = terrain_grid(site, pixel_m)
    frame, names = site.frame, describe_crs(site.frame)
    west, north = to_survey(frame, np.array([[raster.low_m[0], raster.high_m[1]]]))[0].tolist()
    code, citation = int(names.code[5:]) if names.code.startswith("EPSG:") else _USER_DEFINED, "Local grid|"
    if frame.crs_wkt and code == _USER_DEFINED:
        from pyproj import CRS

        citation = f"ESRI PE String = {CRS.from_wkt(frame.crs_wkt).to_2d().to_wkt('WKT1_ESRI')}|"
    # The model type, that a pixel is an area, and the system by its code or in words.
    keys = [(1024, 0, 1, _USER_DEFINED if code == _USER_DEFINED else 1), (1025, 0, 1, 1)]
    keys.append((3073, 34737, len(citation), 0) if code == _USER_DEFINED else (3072, 0, 1, code))
    if names.vertical and names.vertical.startswith("EPSG:"):
        keys.append((4096, 0, 1, int(names.vertical[5:])))
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    for tag, kind, value in (
        (33550, TiffTags.DOUBLE, (pixel_m / frame.plan_unit_m, pixel_m / frame.plan_unit_m, 0.0)),
        (33922, TiffTags.DOUBLE, (0.0, 0.0, 0.0, west, north, 0.0)),
        (34735, TiffTags.SHORT, (1, 1, 1, len(keys), *(number for key in keys for number in key))),
        *[(34737, TiffTags.ASCII, citation)] * (code == _USER_DEFINED),
        (42113, TiffTags.ASCII, "nan"),
    ):
        tags.tagtype[tag] = kind
        tags[tag] = value
    heights = ((heights_m + frame.origin_m[2]) / frame.height_unit_m).T[::-1].astype(np.float32)
    with staged_file(Path(path)) as staged:
        Image.fromarray(heights).save(staged, "TIFF", tiffinfo=tags)
