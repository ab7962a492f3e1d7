"""`hbim train`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import AsJson, Device, Plots
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.cli.summaries import evaluation_lines
from hbim.clouds.options import ReadOptions


def command(
    scans: Scans,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")],
    label_field: Annotated[
        str | None, typer.Option(metavar="F", help="The field with the class ids, or `filename`. Patches need none.")
    ] = None,
    taxonomy: Annotated[
        str | None, typer.Option(metavar="T", help="A name or a file. Default: that of the patches, else heritage.")
    ] = None,
    start_from: Annotated[
        str | None,
        typer.Option(metavar="M", help="Correct this model, or `starter`, instead of learning from nothing."),
    ] = None,
    label_taxonomy: Annotated[
        list[str] | None, typer.Option(metavar="T", help="The labels' taxonomy, if another: once, or once per scan.")
    ] = None,
    tier: Annotated[int | None, typer.Option(metavar="N", help="Roll the labels up to this tier.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="rf (the random forest), kpsg or mk3dnet.")] = "rf",
    preset: Annotated[str, typer.Option(metavar="NAME", help="default, paper or, for the forest, fast.")] = "default",
    resampling: Annotated[str, typer.Option(metavar="NAME", help="Beside the paper's SMOTE: under or enn.")] = "under",
    steps: Annotated[int | None, typer.Option(metavar="N", help="A network's steps. Default: the preset's.")] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="PARTS", help="Leave out kpsg's sfe,gfa or mk3dnet's colour,depth,normals,edges."),
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="For mk3dnet: a pretrained model's name or folder.")
    ] = None,
    device: Device = "auto",
    minutes: Annotated[float | None, typer.Option(metavar="N", help="Cap the training time.")] = None,
    folds: Annotated[int | None, typer.Option(metavar="N", help="Also cross-validate on N folds of blocks.")] = None,
    plots: Plots = None,
    as_json: AsJson = False,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")] = 0,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Train a model on labelled scans or corrected patches. Each file or folder is a site of its own."""
    trained = pipeline.train(
        scans,
        output,
        label_field=label_field,
        taxonomy=taxonomy,
        label_taxonomies=label_taxonomy or (),
        tier=tier,
        start_from=start_from,
        method=method,
        preset=preset,
        resampling=resampling,
        steps=steps,
        without=without or (),
        backbone=backbone,
        device=device,
        minutes=minutes,
        folds=folds,
        plots=plots,
        seed=seed,
        options=ReadOptions(units, up, crs),
    )
    model, evaluation, curve = trained.model, trained.evaluation, trained.curve
    if as_json:
        summary = {"model": str(output), "class_ids": model.class_ids} | ({"curve": asdict(curve)} if curve else {})
        summary |= {"changes": trained.changes} if start_from else {}
        typer.echo(json.dumps(summary | (evaluation.to_data() if evaluation else {})))
        return
    if curve:
        typer.echo(str(curve))
    if evaluation:
        typer.echo("\n".join(evaluation_lines(evaluation)) + "\n")
    typer.echo(
        f"{output} knows {len(model.class_ids)} classes: {', '.join(map(model.taxonomy.name_of, model.class_ids))}."
    )
    if start_from:
        typer.echo(f"It holds {start_from} unchanged, and a forest that corrects it. Give --model {output} alone.")
    for old, new, share in trained.changes:
        typer.echo(f"{share:6.1%} of the scan changes from {old} to {new}.")
