"""`hbim segment`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import Classification, Device, MinConfidence, ModelFiles, TargetTaxonomy
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.cli.summaries import label_lines
from hbim.clouds.options import ReadOptions


def command(
    scans: Scans,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="LAZ, LAS, PLY, E57 or text.")],
    model: ModelFiles = None,
    taxonomy: TargetTaxonomy = None,
    min_confidence: MinConfidence = 0.0,
    classification: Classification = False,
    device: Device = "auto",
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Label every point: the scan again, with class_id and confidence."""
    labels = pipeline.segment(
        scans,
        output,
        model=model,
        taxonomy=taxonomy,
        min_confidence=min_confidence,
        classification=classification,
        device=device,
        options=ReadOptions(units, up, crs),
    )
    typer.echo("\n".join(label_lines(labels)))
