"""`hbim query`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hbim import pipeline
from hbim.core.errors import HbimError


def command(
    source: Annotated[
        Path | None, typer.Argument(metavar="DIR|GRAPH|IFC", help="A run's folder, an RDF file or an IFC file.")
    ] = None,
    sparql: Annotated[
        str | None, typer.Argument(metavar="SPARQL", help="A query, a .rq file, or the name of a query from --list.")
    ] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Read the query from this file.")] = None,
    form: Annotated[
        Literal["table", "csv", "json", "turtle"],
        typer.Option("--format", case_sensitive=False, help="json is the W3C results format; turtle is for CONSTRUCT."),
    ] = "table",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Also write the answer (.csv, .json, .ttl), its elements (.ifc) or points (.laz)."
        ),
    ] = None,
    list_named: Annotated[bool, typer.Option("--list", help="List the named queries.")] = False,
) -> None:
    """Ask a SPARQL question of a run, a graph or an IFC model. The usual prefixes are declared already."""
    if list_named:
        from hbim.query.catalogue import named_queries
        from hbim.taxonomy.tables import aligned_text

        typer.echo(aligned_text([("name", "asks"), *named_queries().items()]), nl=False)
    elif source is None or (sparql is None) == (file is None):
        raise HbimError("Name what to query, and one query: hbim query DIR inventory, or hbim query DIR --file FILE.")
    else:
        typer.echo(pipeline.query(source, file or sparql or "", output=output).as_text(form), nl=False)
