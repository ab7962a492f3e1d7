"""KP-SG's accuracy, and the paper's ablation at equal steps. This takes twelve trainings: over an hour on two cores.

Models are kept in the folder HBIM_KPSG_MODELS if that is set, and those that it holds are not trained again.
"""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.forest import SETS, miou
from benchmarks.harness import Figure
from benchmarks.kpsg import train

MARGINS = {"generated/village": 3, "real/delft": 3, "real/farm": None}  # The mIoU by which to beat `stack`.
VARIANTS = {"KP-SG": "", "KP-FCNN + SFE": "gfa", "KP-FCNN + GFA": "sfe", "KP-FCNN": "sfe,gfa"}


def figures(scratch: Path) -> Iterator[Figure]:
    folder = Path(os.environ.get("HBIM_KPSG_MODELS", scratch))
    for variant, without in VARIANTS.items():
        for name, margin in MARGINS.items():
            model = folder / f"{Path(name).name}{'-without-' * bool(without)}{without.replace(',', '-')}.hbim"
            if not model.exists():
                train(name, model, "--minutes", 30, "--without", without)
            least = SETS[name][1] + margin if margin and not without else None
            yield Figure(f"{name}, {variant}: mIoU", miou(name, model, scratch), least)
