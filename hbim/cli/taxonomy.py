"""`hbim taxonomy`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline

group = typer.Typer(help="List, show, check, import and export taxonomies.", no_args_is_help=True)

Name = Annotated[
    str, typer.Argument(metavar="T", help="A built-in taxonomy, or a CSV, JSON, OWL or NBS workbook file.")
]
_OUTPUT = typer.Option("--output", "-o", metavar="FILE", help="A .json, .ttl, .owl, .jsonld or .csv file.")


@group.command("list")
def list_built_in() -> None:
    """List the built-in taxonomies."""
    from hbim.taxonomy.tables import aligned_text

    rows = [(each.name, len(each.classes), each.unlabelled_id, each.title) for each in pipeline.list_taxonomies()]
    typer.echo(aligned_text([("name", "classes", "unlabelled", "title"), *rows]), nl=False)


@group.command()
def show(
    taxonomy: Name, tier: Annotated[int | None, typer.Option(min=1, help="Go no deeper than this tier.")] = None
) -> None:
    """Show a taxonomy as a tree. Each class equals (=), is close to (~) or is a kind of (<) a concept of the hub."""
    typer.echo(pipeline.show_taxonomy(taxonomy, tier=tier))


@group.command()
def export(taxonomy: Name, output: Annotated[Path, _OUTPUT]) -> None:
    """Write a taxonomy as JSON, as OWL/SKOS, or as a CSV to edit."""
    typer.echo(pipeline.export_taxonomy(taxonomy, output))


@group.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An NBS workbook (EF, Ss, Pr), JSON, OWL or CSV.")],
    output: Annotated[Path | None, _OUTPUT] = None,
    withdrawn: Annotated[
        Path | None, typer.Option(help="NBS's workbook of codes not in use. Default: the one beside FILE.")
    ] = None,
) -> None:
    """Read a taxonomy and write it as hbim's JSON, to standard output unless a file is named."""
    import json

    taxonomy = pipeline.import_taxonomy(file, output, withdrawn=withdrawn)
    withdrawals = f" and {len(taxonomy.withdrawn):,} withdrawn codes" * bool(taxonomy.withdrawn)
    typer.echo(f"Read {len(taxonomy.classes):,} classes{withdrawals}. Use it as --taxonomy {output or file}", err=True)
    typer.echo(output or json.dumps(taxonomy.to_data(), indent=2, ensure_ascii=False))


@group.command()
def check(taxonomy: Name) -> None:
    """Find cycles, duplicate ids, orphans and unmatched names. Exits with 1 if there are any."""
    found = pipeline.check_taxonomy(taxonomy)
    for kind, lines in (("fault", found.faults), ("warning", found.unmatched), ("note", found.notes)):
        for line in lines:
            typer.echo(f"{kind}: {line}")
    if found.faults or found.unmatched:
        raise typer.Exit(1)
    typer.echo(f"{taxonomy} is sound: no cycles, duplicate ids, orphans or unmatched names.")
