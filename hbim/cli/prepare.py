"""`hbim prepare`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.clouds.options import ReadOptions
from hbim.core.errors import HbimError


def command(
    scans: Scans,
    output: Annotated[Path, typer.Option("-o", "--output", help="The scan to write: LAZ, LAS, PLY, E57 or text.")],
    box: Annotated[
        str | None, typer.Option(metavar="XMIN,YMIN[,ZMIN],XMAX,YMAX[,ZMAX]", help="Keep the points in this box.")
    ] = None,
    polygon: Annotated[Path | None, typer.Option(help="Keep the points in these polygons (GeoJSON or WKT).")] = None,
    outliers: Annotated[bool, typer.Option("--outliers", help="Remove points far from their neighbours.")] = False,
    sigmas: Annotated[
        float | None, typer.Option(help="How many standard deviations make an outlier. Default: 3.")
    ] = None,
    voxel: Annotated[
        float | None, typer.Option(metavar="METRES", help="Keep the point nearest the centre of each voxel.")
    ] = None,
    centre: Annotated[bool, typer.Option("--centre", "--center", help="Move the centroid to the origin.")] = False,
    align: Annotated[bool, typer.Option("--align", help="Turn in plan so that the main axis lies along x.")] = False,
    tilt: Annotated[bool, typer.Option("--tilt", help="Align all three principal axes, even if floors tip.")] = False,
    undo: Annotated[
        Path | None, typer.Option(metavar="TRANSFORM", help="Return to survey coordinates by a saved transform.")
    ] = None,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Clip, clean, thin, centre or align a scan; with no step, join and convert scans."""
    try:
        corners = None if box is None else [float(word) for word in box.replace(",", " ").split()]
    except ValueError as error:
        raise HbimError(f"The box {box!r} is not a list of numbers. Give it as in --box 0,0,12.5,30.") from error
    done = pipeline.prepare(
        scans,
        output,
        box=corners,
        polygon=polygon,
        outlier_sigmas=3.0 if outliers and sigmas is None else sigmas,
        voxel_m=voxel,
        centre=centre,
        align=align,
        tilt=tilt,
        undo=undo,
        options=ReadOptions(units, up, crs),
    )
    removed = "".join(f"; {count:,} {reason}" for reason, count in done.removed.items())
    typer.echo(f"Wrote {done.points:,} points to {done.output}{removed}.")
    if done.transform:
        typer.echo(f"To return to survey coordinates, pass --undo {done.transform}")
