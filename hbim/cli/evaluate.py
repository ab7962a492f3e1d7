"""`hbim evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import AsJson, Device, Plots
from hbim.cli.scan_options import Crs, Units, Up
from hbim.cli.summaries import evaluation_lines
from hbim.clouds.options import ReadOptions


def command(
    predicted: Annotated[Path, typer.Argument(metavar="PREDICTED", help="What `segment` or `run` wrote.")],
    truth: Annotated[list[Path], typer.Option(metavar="SCAN", help="The same points with true labels. Repeatable.")],
    label_field: Annotated[str, typer.Option(metavar="F", help="The field of the truth with the class ids.")],
    predicted_field: Annotated[str, typer.Option(metavar="F", help="The field with the predicted ids.")] = "class_id",
    taxonomy: Annotated[
        str | None, typer.Option(metavar="T", help="The taxonomy of the truth. Default: that of PREDICTED.")
    ] = None,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="M", help="Route by the truth; add feature importances or 2D scores.")
    ] = None,
    device: Device = "auto",
    plots: Plots = None,
    as_json: AsJson = False,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Score labels against the truth, per class and per tier."""
    evaluation = pipeline.evaluate(
        predicted,
        truth,
        label_field=label_field,
        predicted_field=predicted_field,
        taxonomy=taxonomy,
        model=model,
        device=device,
        plots=plots,
        options=ReadOptions(units, up, crs),
    )
    typer.echo(json.dumps(evaluation.to_data()) if as_json else "\n".join(evaluation_lines(evaluation)))
