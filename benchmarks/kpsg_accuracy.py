"""KP-SG's accuracy, and the paper's ablation at equal steps. This takes about half an hour on two cores.

Models are kept in the folder HBIM_KPSG_MODELS if that is set, and those that it holds are not trained again.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.forest import SETS, miou
from benchmarks.harness import Figure
from benchmarks.kpsg import train

TARGETED = ("generated/village", "real/delft")
VARIANTS = {"KP-FCNN": "sfe,gfa", "KP-FCNN + SFE": "gfa", "KP-FCNN + GFA": "sfe", "KP-SG": ""}
ABLATED, ABLATION_STEPS = "generated/village", 500  # It has the study's own classes.


def figures(scratch: Path) -> Iterator[Figure]:
    def scored(name: str, suffix: str, *options: object) -> float:
        model = Path(os.environ.get("HBIM_KPSG_MODELS", scratch)) / f"{Path(name).name}{suffix}.hbim"
        if not model.exists():
            train(name, model, *options)
        return miou(name, model, scratch)

    for name in (*TARGETED, "real/farm"):
        least = SETS[name][1] + 3 if name in TARGETED else None
        yield Figure(f"{name}, default: mIoU", scored(name, "", "--minutes", 30), least)
    for variant, without in VARIANTS.items():
        suffix = f"-{ABLATION_STEPS}-without-{without.replace(',', '-')}"
        found = scored(ABLATED, suffix, "--steps", ABLATION_STEPS, "--without", without)
        yield Figure(f"{ABLATED}, {variant} at {ABLATION_STEPS} steps: mIoU", found)
