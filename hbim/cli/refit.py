"""`hbim refit`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.summaries import run_lines


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    retrain: Annotated[
        bool, typer.Option("--retrain", help="First teach the run's model from the corrections.")
    ] = False,
) -> None:
    """Make a run again with the corrections from `hbim view`."""
    typer.echo("\n".join(run_lines(pipeline.refit(folder, retrain=retrain))))
