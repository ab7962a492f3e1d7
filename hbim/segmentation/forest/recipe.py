"""The settings of a cascade."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hbim.clouds.whole import spacing_of
from hbim.core.cloud import Cloud
from hbim.segmentation.forest.features.appearance import channels_in

_FINEST_GRAIN_M = 0.025


@dataclass(frozen=True, slots=True)
class Recipe:
    """The trees of each stage (0 leaves it out), the rows that they learn from and the views that those come from.

    The grain is `grain_spacings` times the scan's spacing unless `grain_m` fixes it. A split tries the share `tries`
    of the features. One tree in `blind_every` (2 to 4) does without appearance, for scans that lack it.
    A tree is denied each large-scale family of features by the chance `denial`. A class gets rows in proportion to the
    power `balance` of its size. `without` names families of features to leave out, to measure what they add.
    """

    first_trees: int = 24
    context_trees: int = 40
    border_trees: int = 16
    rows: int = 70_000
    views: int = 12
    grain_spacings: float = 0.6
    grain_m: float | None = None
    leaf_rows: int = 2
    tries: float = 0.15
    blind_every: int = 4
    denial: float = 0.4
    balance: float = 0.3
    without: tuple[str, ...] = ()

    def scale_for(self, clouds: Sequence[Cloud]) -> tuple[float, int]:
        """The grain for these clouds, and the channels that they all have."""
        spacing = float(np.median([spacing_of(cloud) for cloud in clouds]))
        channels = int(np.bitwise_and.reduce([channels_in(cloud) for cloud in clouds]))
        return self.grain_for(spacing), channels

    def grain_for(self, spacing_m: float) -> float:
        """The grain for a scan of this spacing."""
        return self.grain_m or max(self.grain_spacings * spacing_m, _FINEST_GRAIN_M)


PRESETS = {
    "default": Recipe(),
    "fast": Recipe(first_trees=8, context_trees=12, border_trees=8, rows=40_000, views=8, grain_spacings=1.05),
}
