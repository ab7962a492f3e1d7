"""The record of a training, which the model file keeps."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np


@dataclass(slots=True)
class Curve:
    """Each step's loss, and the validation score (mIoU in percent) after the steps `checked`.

    `kept` is the step whose weights the model has. `ending` is "planned", "time" or "plateau".
    """

    losses: list[float] = field(default_factory=list)
    checked: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    kept: int = 0
    ending: str = "planned"

    @property
    def score(self) -> float:
        """That of the weights kept."""
        return self.scores[self.checked.index(self.kept)]

    def __str__(self) -> str:
        cause = {"planned": "", "time": ", cut short by --minutes", "plateau": ", stopped early"}[self.ending]
        score = f" Validation mIoU {self.score:.1f}, at step {self.kept:,}." if self.scores else ""
        return f"Trained for {len(self.losses):,} steps{cause}.{score}"

    def draw(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure, steps = Figure((7, 4), layout="constrained"), np.arange(1, len(self.losses) + 1)
        axes, window = figure.subplots(), np.ones(max(len(steps) // 50, 1))
        means = np.convolve(self.losses, window, "same") / np.convolve(np.ones(len(steps)), window, "same")
        axes.plot(steps, self.losses, color="C0", alpha=0.2, linewidth=0.5)
        axes.plot(steps, means, color="C0")
        axes.set(xlabel="step", yscale="log", title=str(self))
        axes.set_ylabel("training loss", color="C0")
        if self.scores:
            right = axes.twinx()
            right.plot(self.checked, self.scores, "o-", color="C1")
            right.set_ylabel("validation mIoU, %", color="C1")
        figure.savefig(path)


@runtime_checkable
class Trained(Protocol):
    """A segmenter that was trained in steps."""

    curve: Curve
