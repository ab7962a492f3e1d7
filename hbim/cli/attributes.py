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
    from hbim.export.attributes import describable, given_to

    things = describable(pipeline.annotate(run, table))
    if described := sum(bool(given_to(each)) for each in things):
        typer.echo(
            f"Elements, buildings and rooms with attributes: {described:,} of {len(things):,}. "
            "They are kept in the run's attributes.csv."
        )
    else:
        typer.echo("Nothing has attributes yet. Fill in the run's attributes.csv and give this command again.")
