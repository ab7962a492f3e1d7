"""What `evaluate` and cross-validation report."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from hbim.segmentation.scoring import Scores, TierScores


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Scores as labelled and by tier.

    `is_rerouted` says whether a model classified every point under its true parent; otherwise true routing counts
    only the points that reached it. `untrained` names true classes that a model never saw, `folds` scores each fold
    of a cross-validation, and `importances` gives the features' shares in each part of the model. `images` scores
    the pixels of the views, for a model that segments those.
    """

    overall: Scores
    tiers: tuple[TierScores, ...]
    is_rerouted: bool = False
    untrained: tuple[str, ...] = ()
    folds: tuple[Scores, ...] = ()
    importances: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    images: Scores | None = None

    @property
    def miou(self) -> float | None:
        return self.overall.miou

    @property
    def oa(self) -> float | None:
        return self.overall.oa

    def to_data(self) -> dict[str, Any]:
        """JSON data, with the overall scores at the top level."""
        data = asdict(self)
        return data.pop("overall") | data
