"""`hbim views`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.limits import limited
from hbim.cli.options import Classification
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.cli.summaries import label_lines
from hbim.clouds.options import ReadOptions

group = typer.Typer(help="Label a scan with any tool that segments images.", no_args_is_help=True)


@group.command()
@limited
def export(
    scans: Scans,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="A new folder for the data set.")],
    taxonomy: Annotated[
        str | None, typer.Option(metavar="T", help="The classes: a name or a file. Default: the scan's own.")
    ] = None,
    label_field: Annotated[
        str | None, typer.Option(metavar="F", help="The field with the class ids. Default: class_id or label.")
    ] = None,
    instance_field: Annotated[
        str | None, typer.Option(metavar="F", help="Default: instance, element_id, or else the fitted elements.")
    ] = None,
    preset: Annotated[
        str, typer.Option(metavar="NAME", help="default (views of every surface) or paper (24 of each scene).")
    ] = "default",
    size: Annotated[int | None, typer.Option(metavar="PIXELS", help="The side of a default view.")] = None,
    val: Annotated[float, typer.Option(metavar="SHARE", help="About how much to hold out for validation.")] = 0.2,
    drawings: Annotated[
        bool, typer.Option(help="Fit a model, and draw each scene's plan, section and elevation.")
    ] = True,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Write colour, depth, normal, label and index maps, line drawings and configs, for mmsegmentation."""
    dataset = pipeline.export_views(
        scans,
        output,
        taxonomy=taxonomy,
        label_field=label_field,
        instance_field=instance_field,
        preset=preset,
        size=size,
        val_share=val,
        drawings=drawings,
        options=ReadOptions(units, up, crs),
    )
    counts = ", ".join(f"{count:,} {split}" for split, count in Counter(dataset.views.values()).items())
    typer.echo(f"Scenes: {', '.join(dataset.scenes)}\nViews: {counts}")
    typer.echo(f"Make masks of {output / 'img_dir'}. Then: hbim views import {output} MASKS -o OUT.laz", err=True)


@group.command("import")
@limited
def import_masks(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `hbim views export` wrote.")],
    masks: Annotated[Path, typer.Argument(metavar="MASKS", help="A folder of pictures, each named after its view.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="LAZ, LAS, PLY, E57 or text.")],
    scan: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The scan, if it has moved: once for each file, in order.")
    ] = None,
    taxonomy: Annotated[
        str | None, typer.Option(metavar="T", help="The masks' classes. Default: the export's.")
    ] = None,
    values: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="numbers (the default: from 0, as in ann_dir) or the classes' ids."),
    ] = None,
    classification: Classification = False,
) -> None:
    """Lift masks of the views onto the points: the scan again, with class_id and confidence."""
    labels = pipeline.import_views(
        folder, masks, output, scans=scan or None, taxonomy=taxonomy, values=values, classification=classification
    )
    typer.echo("\n".join(label_lines(labels)))
