"""MK3DNet's accuracy. This trains for about two hours on two cores."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.forest import train as train_forest
from benchmarks.harness import DATA, Figure, hbim, tool

COURTYARD, FARM = "generated/courtyard", "real/farm"
ABLATION_STEPS = 300
ABLATIONS = {
    "colour alone": "depth,normals,edges",
    "colour and depth": "normals,edges",
    "colour, depth and normals": "edges",
    "all inputs": "",
}


def train(name: str, model: Path, *options: object) -> Path:
    labels = "--taxonomy", DATA / name / "classes.csv", "--label-field", "label"
    hbim("train", DATA / name / "train.laz", *labels, "--method", "mk3dnet", "--minutes", 30, *options, "-o", model)
    return model


def scores(name: str, *models: Path, in_2d: bool = False) -> dict[str, Any]:
    test, labelled = DATA / name / "test.laz", models[0].with_suffix(".laz")
    named = [word for model in models for word in ("--model", model)]
    hbim("segment", test, *named, "-o", labelled)
    return json.loads(hbim("evaluate", labelled, "--truth", test, "--label-field", "label", "--json", *named * in_2d))


def figures(scratch: Path) -> Iterator[Figure]:
    for name in (COURTYARD, FARM):
        model = train(name, scratch / f"{Path(name).name}.hbim")
        found, forest = scores(name, model, in_2d=True), train_forest(name, "default", scratch)[0]
        detail = f"2D mIoU {found['images']['miou']}, 3D OA {found['oa']}"
        yield Figure(f"{name}: mIoU", found["miou"], 72 if name == COURTYARD else None, detail=detail)
        if name == FARM:
            stack = tool("baselines.py", "stack", DATA / name)["iou"]
            for each in found["classes"]:
                if each["name"] in ("door", "window"):
                    yield Figure(f"{name}: IoU of {each['name']}, against `stack`", each["iou"], stack[str(each["id"])])
        alone = scores(name, forest)["miou"]
        yield Figure(
            f"{name}, averaged with the forest: mIoU", scores(name, model, forest)["miou"], detail=f"forest {alone}"
        )
    for title, without in ABLATIONS.items():
        model = train(
            COURTYARD, scratch / "part.hbim", "--steps", ABLATION_STEPS, *["--without", without] * bool(without)
        )
        yield Figure(f"{COURTYARD}, {ABLATION_STEPS} steps, {title}: mIoU", scores(COURTYARD, model)["miou"])
    found = scores(COURTYARD, train(COURTYARD, scratch / "mask2former.hbim", "--backbone", "swin"))
    yield Figure(f"{COURTYARD}, Mask2Former: mIoU", found["miou"])
