"""`hbim map`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hbim import pipeline
from hbim.core.errors import HbimError

if TYPE_CHECKING:
    from hbim.taxonomy import Answer, Taxonomy


def command(
    target: Annotated[str, typer.Option("--to", metavar="T", help="The taxonomy to map into.")],
    what: Annotated[
        str | None,
        typer.Argument(metavar="[LABEL|SCAN|DIR]", help="An id, code or name; a scan; or a run. Default: every class."),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="T", help="The taxonomy to map from. Default: a run's own, or the hub's."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The mapped scan or run; for every class, an SSSOM table (.tsv or .csv)."),
    ] = None,
    label_field: Annotated[
        str | None, typer.Option(help="The scan's field of labels. Default: class_id, else label.")
    ] = None,
    tier: Annotated[int | None, typer.Option(min=1, help="Roll the results up to this tier of the target.")] = None,
    overrides: Annotated[
        Path | None, typer.Option(help="Your own mappings, which replace hbim's: SSSOM, or a CSV from,to[,relation].")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the matches as JSON.")] = False,
) -> None:
    """Map a label, a whole taxonomy, a scan or a run into another taxonomy, by meaning."""
    from hbim.taxonomy import load_taxonomy
    from hbim.taxonomy.tables import aligned_text

    rules: dict[str, Any] = {"tier": tier, "overrides": overrides}
    if what is not None and output is not None:
        if (Path(what) / "site.json").exists():
            typer.echo(pipeline.map_run(what, target, output, source=source, **rules))
        else:
            typer.echo(pipeline.map_scan(what, source, target, output, label_field=label_field, **rules))
        return
    if output is not None:
        pipeline.map_table(source or "heritage", target, output, **rules)
        typer.echo(output)
        return
    if what is not None and (Path(what).is_file() or Path(what, "site.json").exists()):
        raise HbimError(f"{what} is a scan or a run. Say where to write it with -o.")
    into = load_taxonomy(target)
    if what is None:
        answers = pipeline.map_table(source or "heritage", into, **rules)
    else:
        answers = [pipeline.map_label(what, source or "heritage", into, **rules)]
    if as_json:
        data = [_as_data(answer) for answer in answers]
        typer.echo(json.dumps({"classes": data} if what is None else data[0], ensure_ascii=False))
    else:
        rows = [row for answer in answers for row in _as_rows(answer, into)]
        typer.echo(aligned_text([("from", "relation", "to", "points become"), *rows]), nl=False)


def _as_data(answer: Answer) -> dict[str, Any]:
    def named(each: Any) -> dict[str, Any]:
        return {"id": each.id, "code": each.code or None, "name": each.name}

    matches = [named(match.target) | {"relation": match.relation} for match in answer.matches]
    return {"source": named(answer.source), "matches": matches, "class_id": answer.class_id}


def _as_rows(answer: Answer, target: Taxonomy) -> list[tuple[str, ...]]:
    first, *others = [(match.relation, f"{match.target.id} {match.target}") for match in answer.matches] or [
        ("none", "")
    ]
    becomes = f"{answer.class_id} {target.name_of(answer.class_id)}"
    return [(f"{answer.source.id} {answer.source}", *first, becomes), *(("", *other, "") for other in others)]
