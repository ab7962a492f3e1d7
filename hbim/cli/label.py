"""`hbim label`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.limits import limited
from hbim.cli.options import ModelFile, TargetTaxonomy
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.clouds.options import ReadOptions

group = typer.Typer(help="Improve a model with a few minutes of labelling.", no_args_is_help=True)


@group.command()
@limited
def suggest(
    scans: Scans,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder of patches to add to.")],
    model: ModelFile = None,
    taxonomy: TargetTaxonomy = None,
    patches: Annotated[int, typer.Option(metavar="N", help="How many patches to add.")] = 5,
    size: Annotated[
        float | None, typer.Option(metavar="METRES", help="A patch's width. Default: by the spacing.")
    ] = None,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Cut out small, varied patches where the model is least sure, pre-labelled for you to correct."""
    from hbim.segmentation.model import load_model

    loaded = load_model(model)
    start = loaded.settings.get("start_from") or model or "starter"  # Each round corrects the first model afresh.
    options = ReadOptions(units, up, crs) if units or up or crs else None
    written = pipeline.suggest_patches(
        scans, output, model=loaded, taxonomy=taxonomy, patches=patches, size_m=size, options=options
    )
    typer.echo("\n".join(map(str, written)))
    typer.echo(
        f"Correct the field class_id in each (the ids are in {output / 'classes.csv'}), and delete any that you do not "
        f"check. Then: hbim train {output} --start-from {start} -o MODEL",
        err=True,
    )
