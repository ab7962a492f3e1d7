"""hbim export"""

import re
from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import Wgs84
from hbim.core.errors import HbimError


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of `hbim run`, or its site.json.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Its suffix picks the format.")],
    schema: Annotated[str | None, typer.Option(metavar="NAME", help="IFC4 (default), IFC2X3 or IFC4X3.")] = None,
    brep: Annotated[bool, typer.Option("--brep", help="IFC: free-form parts as faceted B-reps.")] = False,
    taxonomy: Annotated[str | None, typer.Option(metavar="T", help="Give the elements their classes in T.")] = None,
    view: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="site, plan, section, elevations, north, east, south or west. Repeatable."),
    ] = None,
    building: Annotated[str | None, typer.Option(metavar="NAME", help="Draw only this building.")] = None,
    storey: Annotated[str | None, typer.Option(metavar="NAME", help="Draw this storey's plan.")] = None,
    height: Annotated[float | None, typer.Option(metavar="Z", help="Cut a plan at this survey height.")] = None,
    line: Annotated[
        str | None, typer.Option(metavar="E1,N1,E2,N2", help="Cut a section from left to right along this line.")
    ] = None,
    scale: Annotated[str | None, typer.Option(metavar="N", help="Draw at 1:N. Default: 100.")] = None,
    pixel: Annotated[float | None, typer.Option(metavar="METRES", help="PNG, TIFF: the size of a pixel.")] = None,
    layer: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="buildings, paths, centrelines, spots or contours. Default: as FILE is named."
        ),
    ] = None,
    interval: Annotated[float | None, typer.Option(metavar="METRES", help="Between contours. Default: 1.")] = None,
    wgs84: Wgs84 = False,
    crs: Annotated[str | None, typer.Option(metavar="CODE", help="Tiles: the survey's CRS, as in EPSG:27700.")] = None,
    geoid: Annotated[
        str | None, typer.Option(metavar="METRES|FILE", help="Tiles: the geoid's height at the site, or a grid file.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="LAT,LON[,HEIGHT[,BEARING]]", help="Tiles: where a local grid's model stands.")
    ] = None,
) -> None:
    """Write a run's site in another format, without fitting again.

    \b
    .ifc                    the model
    .svg .dxf               plans, sections and elevations of the model
    .png                    scaled elevations in the scan's colour
    .csv                    the element schedule
    .html                   the report
    .glb                    the model in the scan's colours
    .3d.html                the same as a page to share
    tileset.json            3D Tiles of the model and the points
    .json                   the site file
    .ttl .jsonld .graphml   the graph (also .nt, .rdf, .owl)
    .geojson .city.json     a settlement's layers, and its CityJSON
    .tif, contours.dxf      its terrain
    """
    written = pipeline.export(
        run,
        output,
        schema=schema,
        brep=brep,
        taxonomy=taxonomy,
        views=view or (),
        building=building,
        storey=storey,
        height=height,
        line=_numbers("--line", line),
        scale=None if scale is None else _number("--scale", scale.removeprefix("1:")),
        pixel_m=pixel,
        layer=layer,
        interval_m=interval,
        wgs84=wgs84,
        crs=crs,
        geoid=float(geoid.replace(",", "."))
        if geoid and re.fullmatch(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)\s*", geoid)
        else geoid,
        at=_numbers("--at", at),
    )
    typer.echo(written)


def _numbers(option: str, text: str | None) -> list[float] | None:
    return None if text is None else [_number(option, word) for word in text.replace(",", " ").split()]


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise HbimError(f"{option} holds {text!r}, which is not a number. See `hbim export --help`.") from None
