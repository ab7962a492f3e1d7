"""The options that the labelling commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TargetTaxonomy = Annotated[
    str | None,
    typer.Option(
        "--taxonomy",
        metavar="T",
        help="heritage, uniclass, rw-mapcd, taoping, arch, s3dis, asprs, or a CSV, JSON or OWL file. "
        "Default: the model's own.",
    ),
]
ModelFile = Annotated[
    Path | None, typer.Option("--model", metavar="M", help="A file from `hbim train`. Default: the starter model.")
]
ModelFiles = Annotated[
    list[Path] | None,
    typer.Option("--model", metavar="M", help="A file from `hbim train`. Default: the starter. Several are averaged."),
]
MinConfidence = Annotated[
    float, typer.Option(metavar="P", help="A point less sure than this (0 to 1) stops at a parent class or unlabelled.")
]
Classification = Annotated[
    bool, typer.Option("--classification", help="Also fill LAS's standard classification field with ASPRS classes.")
]
Device = Annotated[str, typer.Option(metavar="NAME", help="Where a network runs: auto, cpu or cuda.")]
Plots = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the scores and their plots into this folder.")]
Wgs84 = Annotated[bool, typer.Option("--wgs84", help="GeoJSON in longitude and latitude, not in the scan's system.")]
