"""`hbim run`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import Classification, Device, MinConfidence, ModelFiles, TargetTaxonomy, Wgs84
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.cli.summaries import run_lines
from hbim.clouds.options import ReadOptions
from hbim.core.errors import HbimError


def command(
    scans: Scans,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR", help="The folder for the results.")],
    taxonomy: TargetTaxonomy = None,
    model: ModelFiles = None,
    label_field: Annotated[
        str | None, typer.Option(metavar="F", help="Use the scan's own labels in this field, and predict nothing.")
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        typer.Option(metavar="[CLASS=]METRES", help="How closely elements follow the scan. Default: 0.05. Repeatable."),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Model only this class and those under it. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="The site's name. Default: the scan's.")] = None,
    kind: Annotated[
        str, typer.Option("--kind", metavar="KIND", help="building or settlement. Default: told from the scan.")
    ] = "auto",
    footprints: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settlement: your own footprints, as GeoJSON.")
    ] = None,
    spots: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settlement: scenic spots and their history, CSV or GeoJSON.")
    ] = None,
    overrides: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settlement: a CSV of your own attribute values, by code.")
    ] = None,
    detail: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Settlement: reconstruct this building in full. Repeatable."),
    ] = None,
    wgs84: Wgs84 = False,
    min_confidence: MinConfidence = 0.0,
    classification: Classification = False,
    device: Device = "auto",
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """From scans to labelled points, an IFC model, a graph and a report."""
    from hbim.reconstruction.brief import Brief
    from hbim.settlement.options import SettlementOptions

    tolerances_m: dict[str, float] = {}
    for label, metres in map(_tolerance, tolerance or ()):
        if tolerances_m.setdefault(label, metres) != metres:
            raise HbimError(
                f"--tolerance is both {tolerances_m[label]:g} and {metres:g} for {label or 'all'}. Give one."
            )
    brief = Brief(tolerances_m.pop("", Brief.tolerance_m), tuple(only or ()), tolerances_m)
    codes = tuple(code for codes in detail or () for code in codes.split(","))
    done = pipeline.run(
        scans,
        output,
        taxonomy=taxonomy,
        model=model,
        label_field=label_field,
        brief=brief,
        name=name,
        kind=kind,
        settlement=SettlementOptions(footprints, spots, overrides, codes, wgs84),
        min_confidence=min_confidence,
        classification=classification,
        device=device,
        options=ReadOptions(units, up, crs),
    )
    typer.echo("\n".join(run_lines(done)))


def _tolerance(text: str) -> tuple[str, float]:
    label, _, metres = text.rpartition("=")
    try:
        return label.strip(), float(metres.replace(",", "."))
    except ValueError:
        raise HbimError(f"The tolerance {text!r} is not in metres. Write it as 0.05, or as vault=0.02.") from None
