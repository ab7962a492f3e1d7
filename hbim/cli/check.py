"""hbim check"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hbim import pipeline
from hbim.cli.scan_options import Crs, Units, Up
from hbim.clouds.options import ReadOptions

if TYPE_CHECKING:
    from hbim.checking.comparison import Comparison
    from hbim.pipeline.checking import CheckResult

_FINDINGS, _ROWS = 5, 15


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL.ifc", help="An IFC file from any program.")],
    scans: Annotated[
        list[Path] | None, typer.Argument(metavar="[SCAN...]", help="Scans to measure it against.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="CLOUD", help="Write the scan coloured by deviation.")
    ] = None,
    ids: Annotated[
        str | None, typer.Option(metavar="FILE", help="An IDS file, or `hbim` for ours (the default for hbim's files).")
    ] = None,
    previous: Annotated[
        Path | None, typer.Option(metavar="IFC", help="An earlier export, whose GlobalIds should have lasted.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the schema's slow EXPRESS rules.")] = False,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="METRES", help="A point this near an element is on it. Default: the model's own, or 0.05."
        ),
    ] = None,
    reach: Annotated[
        float | None,
        typer.Option(metavar="METRES", help="Points further off are missed fabric. Default: 5 tolerances."),
    ] = None,
    label_field: Annotated[
        str | None, typer.Option(metavar="F", help="The scan's labels, which keep clutter out of the deviations.")
    ] = None,
    taxonomy: Annotated[str | None, typer.Option(metavar="T", help="The taxonomy of those labels.")] = None,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every finding and element as JSON.")] = False,
) -> None:
    """Check an IFC file against its schema, Revit's import rules, an IDS and a scan.

    The exit status is 1 if a rule fails.
    """
    result = pipeline.check(
        model,
        scans or (),
        output=output,
        ids=ids,
        previous=previous,
        express_rules=not quick,
        tolerance_m=tolerance,
        reach_m=reach,
        label_field=label_field,
        taxonomy=taxonomy,
        options=ReadOptions(units, up, crs),
    )
    typer.echo(json.dumps(result.to_data(), indent=1) if as_json else "\n".join(_lines(result)))
    if not result.passed:
        raise typer.Exit(1)


def _lines(result: CheckResult) -> Iterator[str]:
    for rule in result.rules:
        yield f"{'pass' if rule.passed else 'FAIL'}  {rule.id:9} {rule.title}"
        findings = [*rule.failures, *(f"Note: {note}" for note in rule.notes)]
        yield from _first([f"{'':18}{finding}" for finding in findings], _FINDINGS, 18)
    if result.comparison:
        yield from _comparison_lines(result.comparison)
    if failed := [rule.id for rule in result.rules if not rule.passed]:
        yield f"\n{result.model} ({result.schema}) fails {', '.join(failed)}."
    else:
        yield f"\n{result.model} is valid {result.schema} and passes checks derived from Autodesk's importer."


def _comparison_lines(found: Comparison) -> Iterator[str]:
    within = f"within {found.tolerance_m * 1000:g} mm"
    yield ""
    if found.built_within_tolerance is not None:
        yield f"{found.built_within_tolerance:.1%} of the points of built elements are {within} of them."
    yield f"{found.within_tolerance:.1%} of the whole scan is {within}, counting ground, plants and missed points."
    bands = Counter(element.loa or "not seen" for element in found.elements)
    yield "Elements: " + ", ".join(f"{count} {band}" for band, count in sorted(bands.items()))
    yield f"\nBuilt fabric first. p95 is cut off at --reach: points over {found.reach_m * 1000:g} mm away are missed."
    yield f"{'GlobalId':22}  {'p95 mm':>6}  LOA    seen  element"
    rows = [
        f"{e.global_id}  {e.p95_m * 1000:6.1f}  {e.loa}  {e.coverage:4.0%}  {e.entity} {e.name or ''}"
        for e in sorted(found.elements, key=lambda element: (not element.built, -(element.p95_m or 0)))
        if e.p95_m is not None
    ]
    yield from _first(rows, _ROWS, 0)
    yield f"\n{found.missed_share:.1%} of the scan belongs to no element."
    patches = [
        f"{patch.area_m2:8.1f} m2  {patch.concept or patch.lie}, at {', '.join(map(str, patch.centre))}"
        for patch in found.missed
    ]
    yield from _first(patches, _ROWS, 2)


def _first(lines: Sequence[str], count: int, indent: int) -> Iterator[str]:
    yield from lines[:count]
    if len(lines) > count:
        yield f"{'':{indent}}... and {len(lines) - count:,} more (--json lists all)"
