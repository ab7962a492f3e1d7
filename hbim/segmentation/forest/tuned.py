"""Another model, corrected by a small forest that has seen the user's labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hbim.clouds.whole import grid_of
from hbim.core.arrays import Array, Floats, Ints
from hbim.core.cloud import Cloud
from hbim.segmentation.forest.cascade import HALO_GRAINS
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.scene import Scene
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.segmenter import Beliefs, Scales, Segmenter

_BASE_SHARE = 0.42  # Overruling the base takes a clear majority, or a few odd patches would spoil a rare class.
_SOFTNESS = 0.15


@dataclass(frozen=True, slots=True)
class Opinion:
    """A base model's view of a cloud's cells: its mean probabilities, and the features with those as context."""

    columns: list[Columns]
    probabilities: Floats
    cell_of_point: Ints


def consult(base: Segmenter, cloud: Cloud, grain_m: float, channels: int) -> tuple[Opinion, Scene, Beliefs]:
    beliefs, scene = base.predict(cloud), Scene(cloud, grain_m, grid_of(cloud, grain_m), channels)
    pyramid = scene.pyramid
    sums = pyramid.cell_sums(beliefs.probabilities[beliefs.row_of_point[pyramid.grains.first]])
    probabilities = sums / sums.sum(axis=1, keepdims=True)
    cell_of_point = pyramid.cell_of_grain[pyramid.grains.of_member]
    return Opinion(scene.with_context(probabilities), probabilities, cell_of_point), scene, beliefs


@dataclass(frozen=True, slots=True)
class Tuned:
    """`inherited[b, c]` is 1 where class b of the base is class c here.

    Just after training, `changes[a, b]` is the share of the training scans that it moves from class a to class b.
    """

    base: Segmenter
    inherited: Floats
    grain_m: float
    channels: int
    stage: Stage
    changes: Floats | None = None

    def of_cells(self, opinion: Opinion, cells: Ints | None = None) -> Floats:
        """The probabilities at all cells, or at those given."""
        cells = np.arange(len(opinion.probabilities)) if cells is None else cells
        own = self.stage.classify(opinion.columns, cells)
        # The base has no say about classes that it does not know, so it falls silent as one of those gains.
        share = _BASE_SHARE * own[:, self.inherited.any(axis=0)].sum(axis=1, keepdims=True) ** 4
        return (1 - share) * own + share * (opinion.probabilities[cells] @ self.inherited)

    def predict(self, cloud: Cloud) -> Beliefs:
        opinion, scene, beliefs = consult(self.base, cloud, self.grain_m, self.channels)
        cells = scene.smoothed(self.of_cells(opinion))
        pairs, row_of_point = np.unique(
            beliefs.row_of_point * np.int64(len(cells)) + opinion.cell_of_point, return_inverse=True
        )
        rows, cell = np.divmod(pairs, len(cells))
        # Within a cell, a point leans the way that the base leans there, which keeps the base's sharp borders.
        probabilities = cells[cell] * (beliefs.probabilities[rows] @ self.inherited + _SOFTNESS)
        probabilities /= (opinion.probabilities @ self.inherited + _SOFTNESS)[cell]
        return Beliefs(probabilities / probabilities.sum(axis=1, keepdims=True), row_of_point)

    def scales(self, spacing_m: float) -> Scales:
        base = self.base.scales(spacing_m)
        return Scales(min(base.grain_m, self.grain_m), max(base.reach_m, HALO_GRAINS * self.grain_m))

    def importances(self) -> dict[str, dict[str, float]]:
        return {"tuning": dict(zip(self.stage.names, self.stage.importances))}

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        own: dict[str, Array] = {}
        base = self.base.store(own)
        arrays.update({f"base/{key}": values for key, values in own.items()})
        return {
            "kind": "tuned",
            "base": base,
            "inherited": self.inherited.tolist(),
            "grain_m": self.grain_m,
            "channels": self.channels,
            "stage": self.stage.store(arrays, "tuning"),
        }

    @staticmethod
    def restore(
        data: Mapping[str, Any],
        arrays: Mapping[str, Array],
        restore: Callable[[Mapping[str, Any], Mapping[str, Array]], Segmenter],
    ) -> Tuned:
        inherited = np.array(data["inherited"], np.float32)
        base = restore(data["base"], {key[5:]: arrays[key] for key in arrays if key.startswith("base/")})
        return Tuned(base, inherited, data["grain_m"], data["channels"], Stage.restore(data["stage"], arrays))
