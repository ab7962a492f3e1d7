"""An evaluation as pictures."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hbim.segmentation.evaluation import Evaluation
from hbim.segmentation.scoring import Scores

_MEASURES = {"precision": "precision", "recall": "recall", "f1": "F1", "iou": "IoU"}
_FEATURES_SHOWN = 20


@rc_context({"text.parse_math": False})  # Class names are the user's text.
def write_plots(evaluation: Evaluation, folder: Path) -> None:
    """A PNG of scores and confusion for each tier and routing, and one of the feature importances."""
    for tier in evaluation.tiers:
        routings = {"predicted": tier.predicted_routing} | ({"true": tier.true_routing} if tier.tier > 1 else {})
        for routing, scores in routings.items():
            if scores.points:
                side = 3.5 + 0.4 * min(len(scores.classes), 60)
                figure = Figure((1.7 * side, side), layout="constrained")
                figure.suptitle(
                    f"Tier {tier.tier}, {routing} routing: mIoU {scores.miou:.1f}, accuracy {scores.oa:.1f}"
                )
                confusion, bars = figure.subplots(1, 2, sharey=True, width_ratios=(5, 3))
                _confusion(confusion, scores)
                _bars(bars, scores)
                figure.savefig(folder / f"tier{tier.tier}_{routing}_routing.png")
    if parts := evaluation.importances:
        figure = Figure((7, 4.2 * len(parts)), layout="constrained")
        for axes, (title, shares) in zip(figure.subplots(len(parts), squeeze=False)[:, 0], parts.items()):
            _importances(axes, title, shares)
        figure.savefig(folder / "importances.png")


def _confusion(axes: Axes, scores: Scores) -> None:
    counts, names = np.array(scores.confusion), [each.name[:32] for each in scores.classes]
    percents = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(percents, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for row, column in np.argwhere(percents >= 0.5):
        percent = percents[row, column]
        axes.text(column, row, f"{percent:.0f}", ha="center", va="center", color="white" if percent > 55 else "black")
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted, % of the true class", ylabel="true")


def _bars(axes: Axes, scores: Scores) -> None:
    for number, (measure, title) in enumerate(_MEASURES.items()):
        percents = [getattr(each, measure) or 0 for each in scores.classes]
        axes.barh(np.arange(len(percents)) + 0.2 * number - 0.3, percents, 0.2, label=title)
    for row, each in enumerate(scores.classes):
        if each.iou is None:
            axes.text(2, row, "undefined: not in the truth", va="center", color="grey")
    axes.set(xlim=(0, 100), xlabel="%")
    axes.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, columnspacing=1, handlelength=1)


def _importances(axes: Axes, title: str, shares: Mapping[str, float]) -> None:
    names = sorted(shares, key=shares.__getitem__)[-_FEATURES_SHOWN:]
    axes.barh(names, [100 * shares[name] for name in names])
    axes.set(title=title, xlabel="% of the trees' gain")
