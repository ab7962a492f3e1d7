"""What every segmenter is given and gives back."""

from dataclasses import dataclass
from typing import Any, Protocol

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.cloud import Cloud

Lineage = tuple[int, ...]  # A class's id after those of its ancestors.


@dataclass(frozen=True, slots=True)
class Example:
    """A cloud to learn from. `labels` number the model's classes from 0, with -1 where a point has none."""

    cloud: Cloud
    labels: Ints


@dataclass(frozen=True, slots=True)
class Beliefs:
    """A probability for each of the model's classes. Points that were classified together share a row.

    `reliability` holds how often the best class was right on unseen points, at even steps of its probability from 0
    to 1. It is None where that was not measured. `doubts` say how the scan differs from what the model knows.
    """

    probabilities: Floats
    row_of_point: Ints
    reliability: Floats | None = None
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Scales:
    """Points in one voxel of `grain_m` may be merged before a segmenter sees them. A tile gets a halo of `reach_m`.

    Unless it `has_cells` of several grains, whose features fill the memory, a tile is sized by its grains alone.
    """

    grain_m: float
    reach_m: float
    has_cells: bool = True


class Segmenter(Protocol):
    """A trained classifier of points."""

    def predict(self, cloud: Cloud) -> Beliefs:
        """The class probabilities at every point."""
        ...

    def scales(self, spacing_m: float) -> Scales:
        """How a scan of this spacing may be cut into tiles."""
        ...

    def importances(self) -> dict[str, dict[str, float]]:
        """For each part of the segmenter, the share of its decisions that rests on each feature."""
        ...

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        """Add its arrays to those of the model file and return its JSON data."""
        ...
