"""`hbim attributes`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[CSV]", help="Rows keyed by GlobalId or name. Default: the run's attributes.csv."),
    ] = None,
) -> None:
    """Join what you know (material, date, condition, significance, notes) to a run's IFC model and graph."""
    elements = pipeline.annotate(run, table).elements
    described = sum(bool(element.attributes) for element in elements)
    typer.echo(
        f"{described:,} of {len(elements):,} elements have attributes. They are kept in the run's attributes.csv."
    )
