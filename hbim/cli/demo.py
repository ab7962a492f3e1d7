"""`hbim demo`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import TargetTaxonomy
from hbim.cli.summaries import run_lines


def command(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")] = Path(
        "hbim-demo"
    ),
    taxonomy: TargetTaxonomy = None,
) -> None:
    """Generate a scan of old buildings and run on it."""
    typer.echo("\n".join(run_lines(pipeline.demo(output, taxonomy=taxonomy))))
