"""A finished run in another format, without fitting again."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, files_among, refuse_to_replace, staged_file
from hbim.core.progress import step
from hbim.core.site import Site
from hbim.export.attributes import with_attributes
from hbim.export.drawings.request import ELEVATIONS, VIEWS, Request, request_for
from hbim.export.leftovers import note_settlement_files
from hbim.export.run_files import ATTRIBUTES, LABELLED, RECIPE
from hbim.export.site_file import read_site, site_path, write_site
from hbim.taxonomy import Taxonomy, load_taxonomy
from hbim.taxonomy.sites import map_site
from hbim.taxonomy.turtle import RDF_SUFFIXES

_MOST_BUILDINGS = 4  # With more, each is drawn only on request.
_GRAPHS = (*RDF_SUFFIXES, ".graphml")
_DRAWING = {"--view", "--building", "--storey", "--height", "--line", "--scale"}
# Each suffix, and the options that apply to it.
_OPTIONS: dict[str, set[str]] = {
    ".ifc": {"--schema", "--brep"},
    ".svg": _DRAWING,
    ".dxf": _DRAWING | {"--layer", "--interval"},
    ".geojson": {"--layer", "--interval", "--wgs84"},
    ".tif": {"--pixel"},
    ".tiff": {"--pixel"},
    ".png": _DRAWING | {"--pixel"},
    "tileset.json": {"--crs", "--geoid", "--at"},
} | {each: set() for each in (".csv", ".html", ".3d.html", ".glb", ".json", ".city.json", ".cityjson", *_GRAPHS)}


def export(
    run: PathLike,
    output: PathLike,
    *,
    schema: str | None = None,
    brep: bool = False,
    taxonomy: PathLike | Taxonomy | None = None,
    views: Sequence[str] | str = (),
    building: str | None = None,
    storey: str | None = None,
    height: float | None = None,
    line: Sequence[float] | None = None,
    scale: float | None = None,
    pixel_m: float | None = None,
    layer: str | None = None,
    interval_m: float | None = None,
    wgs84: bool = False,
    crs: str | None = None,
    geoid: float | PathLike | None = None,
    at: Sequence[float] | None = None,
) -> Path:
    """Write the site of a run's folder in the format of the output's suffix, and return the output's path.

    `.ifc` is IFC4 unless `schema` is IFC2X3 or IFC4X3. `.svg` and `.dxf` are drawings of the model and `.png` is
    elevations of the scan, at 1:`scale` (100). `.csv` is the element schedule, `.html` the report, `.json` the site
    and `.ttl` the graph. `taxonomy` gives the elements their classes in another taxonomy.

    `.glb` is the model in the scan's colours, and `.3d.html` a page that shows it. A name that ends in `tileset.json`
    is 3D Tiles, placed by the scan's CRS or by `crs`, with `geoid` as metres or a grid file; or else placed `at` a
    latitude, longitude and perhaps a height and a bearing.

    A settlement also has `.geojson` of a `layer` (by default the one in the file's name), `.city.json`, its terrain as
    `.tif`, and `.dxf` of the layer `contours`, which are `interval_m` (1) apart.

    >>> export("out", "church.ifc", schema="IFC2X3")  # doctest: +SKIP
    >>> export("out", "plan.dxf", storey="Ground floor", scale=50)  # doctest: +SKIP
    """
    output, source = Path(output), site_path(run)
    suffix, views = _suffix(output), [views] if isinstance(views, str) else views
    options = {
        "--schema": schema,
        "--brep": brep or None,
        "--view": views or None,
        "--building": building,
        "--storey": storey,
        "--height": height,
        "--line": line,
        "--scale": scale,
        "--pixel": pixel_m,
        "--layer": layer,
        "--interval": interval_m,
        "--wgs84": wgs84 or None,
        "--crs": crs,
        "--geoid": geoid,
        "--at": at,
    }
    _check_options(output, {name for name, value in options.items() if value is not None})
    for name, size in {"--scale": scale, "--pixel": pixel_m, "--interval": interval_m}.items():
        if size is not None and not 0 < size < math.inf:
            raise HbimError(f"{name} is {size:g}. Give a number above 0.")
    refuse_to_replace([source, *files_among(taxonomy)], [output])
    for name, use in {ATTRIBUTES: "your own attributes", RECIPE: "its settings"}.items():
        if output.resolve() == source.with_name(name).resolve():
            raise HbimError(f"{output} is the name that a run keeps for {use}. Choose another name.")
    original = with_attributes(read_site(source), source.parent)
    site = original if taxonomy is None else map_site(original, load_taxonomy(taxonomy))
    is_settlement = len(site.buildings) > _MOST_BUILDINGS and building is None
    usual = ("site",) if is_settlement else ELEVATIONS if suffix == ".png" else VIEWS
    request = request_for(views, usual, building, storey, height, line)
    with step(f"Writing {output.name}"):
        if suffix == ".ifc":
            from hbim.export.ifc import write_ifc

            write_ifc(site, output, schema or "IFC4", brep=brep)
        elif suffix in (".geojson", ".city.json", ".cityjson", ".tif", ".tiff") or _is_contours(
            output, layer, interval_m
        ):
            _write_settlement(site, output, layer, interval_m or 1.0, pixel_m, wgs84)
            if output.parent.samefile(source.parent):
                note_settlement_files(source.parent, [output.name])
        elif suffix == ".csv":
            from hbim.export.schedule import write_schedule

            write_schedule(site, output)
        elif suffix == ".json":
            write_site(site, output)
        elif suffix in (".glb", ".3d.html"):
            _write_model(site, source.parent, output)
        elif suffix == "tileset.json":
            _write_tiles(site, original, source.parent, output, crs, geoid, at)
        elif suffix == ".html":
            _write_report(site, original, source.parent, output)
        elif suffix in _GRAPHS:
            from hbim.export.rdf import write_graph

            write_graph(site, output)
        else:
            _write_drawing(
                original if suffix == ".png" else site, request, scale or 100, pixel_m, source.parent, output
            )
    return output


def _suffix(output: Path) -> str:
    long = (each for each in (".city.json", ".3d.html", "tileset.json") if output.name.lower().endswith(each))
    return next(long, output.suffix.lower())


def _is_contours(output: Path, layer: str | None, interval_m: float | None) -> bool:
    """Whether a DXF is to hold contours and not drawings."""
    if layer is not None and layer.casefold() != "contours":
        raise HbimError(f"A DXF can hold the layer contours, not {layer}. Write that as .geojson.")
    return _suffix(output) == ".dxf" and bool(layer or interval_m or "contour" in output.stem.casefold())


def _write_settlement(
    site: Site, output: Path, layer: str | None, interval_m: float, pixel_m: float | None, wgs84: bool
) -> None:
    from hbim.export import cityjson, geojson, terrain

    if _suffix(output) == ".geojson":
        named = [each for each in geojson.LAYERS if each[:-1] in output.stem.casefold()]
        if layer is None and len(named) != 1:
            raise HbimError(f"Say what {output.name} is to hold, with --layer and one of {', '.join(geojson.LAYERS)}.")
        geojson.write_geojson(site, output, (layer or named[0]).casefold(), wgs84=wgs84, interval_m=interval_m)
    elif _suffix(output) == ".dxf":
        terrain.write_contours_dxf(site, output, interval_m)
    elif _suffix(output) in (".tif", ".tiff"):
        terrain.write_geotiff(site, output, pixel_m or terrain.PIXEL_M)
    else:
        cityjson.write_cityjson(site, output)


def _check_options(output: Path, given: set[str]) -> None:
    if _suffix(output) not in _OPTIONS:
        hint = " For a PDF, print the .html report or an .svg drawing from a browser." * (_suffix(output) == ".pdf")
        raise HbimError(
            f"Cannot tell the format of {output.name}. End its name with one of {', '.join(_OPTIONS)}.{hint}"
        )
    for option in sorted(given - _OPTIONS[_suffix(output)]):
        suffixes = ", ".join(suffix for suffix, options in _OPTIONS.items() if option in options)
        raise HbimError(f"{option} applies to {suffixes}, and the output is {output.name}. Leave it out.")


def _write_drawing(
    site: Site, request: Request, scale: float, pixel_m: float | None, folder: Path, output: Path
) -> None:
    from hbim.export.drawings.views import views_of
    from hbim.export.scene import scene_of

    views = views_of(scene_of(site), request)
    with staged_file(output) as staged:
        if output.suffix.lower() == ".svg":
            from hbim.export.drawings.svg import to_svg

            staged.write_text(to_svg(views, scale), encoding="utf-8")
        elif output.suffix.lower() == ".dxf":
            from hbim.export.drawings.dxf import write_dxf

            write_dxf(views, scale, staged)
        else:
            from hbim.export.drawings.orthoimage import write_orthoimage
            from hbim.pipeline.run_points import fabric_cloud

            write_orthoimage(views, fabric_cloud(site, folder), scale, pixel_m, staged)


def _write_report(site: Site, original: Site, folder: Path, output: Path) -> None:
    from hbim.export.points import cloud_of, concatenated, thinned
    from hbim.export.report import SHOWN_POINTS, write_report
    from hbim.pipeline.run_points import chunks_of

    if not (folder / LABELLED).exists():
        write_report(site, output)
        return
    points = concatenated(thinned(chunk, site, SHOWN_POINTS) for chunk in chunks_of(site, original, folder))
    elements = points["element_id"].astype(np.int32) - 1 if points["element_id"].any() else None
    write_report(site, output, cloud_of(points, site.frame), points["class_id"].copy(), elements)


def _write_model(site: Site, folder: Path, output: Path) -> None:
    from hbim.export.points import has_colour, thinned
    from hbim.export.scene import scene_of
    from hbim.export.twin import glb, page, skins
    from hbim.pipeline.run_points import chunks_of

    samples = []
    if has_colour(site) and (folder / LABELLED).exists():
        samples = [thinned(chunk, site, skins.BAKED_POINTS) for chunk in chunks_of(site, site, folder)]
    elif has_colour(site):
        logging.getLogger(__name__).warning("%s is missing, so each element has one colour.", folder / LABELLED)
    write = glb.write_glb if _suffix(output) == ".glb" else page.write_page
    write(site, skins.skins_of(scene_of(site), samples), output)


def _write_tiles(
    site: Site,
    original: Site,
    folder: Path,
    output: Path,
    crs: str | None,
    geoid: float | PathLike | None,
    at: Sequence[float] | None,
) -> None:
    from hbim.export.points import read_ahead
    from hbim.pipeline.run_points import chunks_of

    if at is not None and (crs is not None or geoid is not None):
        raise HbimError("--at places the model by itself, and --crs and --geoid by its coordinates. Choose one way.")
    with read_ahead(chunks_of(site, original, folder)) as points:  # Decoded while the rest is imported and meshed.
        from hbim.export.scene import scene_of
        from hbim.export.twin import globe, skins, tiles

        scene = scene_of(site)
        skins.require_elements(scene)
        place = globe.place_in(site.frame, crs, geoid) if at is None else globe.place_at(at, scene.mesh.vertices_m)
        tiles.write_tileset(scene, points, place, output)
