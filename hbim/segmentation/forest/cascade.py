"""The default forest: cells by their shape, again by their neighbours' classes, then single grains at the borders."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hbim.clouds.whole import grid_of, spacing_of
from hbim.core.arrays import Array, Floats
from hbim.core.cloud import Cloud
from hbim.segmentation.forest.columns import CHANNEL_NAMES
from hbim.segmentation.forest.features.appearance import channels_in
from hbim.segmentation.forest.scene import Scene
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.segmenter import Beliefs, Scales

HALO_GRAINS = 96
_SPARSEST_GRAINS = 3.5  # Near one point to a cell, the finest features are noise.


@dataclass(frozen=True, slots=True)
class Cascade:
    """The stages for one grain size: `first`, and optionally `context` and `border`."""

    grain_m: float
    channels: int
    stages: Mapping[str, Stage]
    reliability: Floats

    def predict(self, cloud: Cloud) -> Beliefs:
        scene = Scene(cloud, self.grain_m, grid_of(cloud, self.grain_m), self.channels)
        pyramid, cells = scene.pyramid, np.arange(len(scene.pyramid), dtype=np.int32)
        probabilities = self.stages["first"].classify(scene.columns, cells)
        if context := self.stages.get("context"):
            probabilities = context.classify(scene.with_context(probabilities), cells)
        del scene.columns
        probabilities, row_of_grain = scene.smoothed(probabilities), pyramid.cell_of_grain
        if border := self.stages.get("border"):
            grains = np.flatnonzero(scene.is_unsure(probabilities)[row_of_grain])
            refined = border.classify_lazily(partial(scene.of_grains, probabilities), grains)
            probabilities, row_of_grain = np.vstack([probabilities, refined]), row_of_grain.copy()
            row_of_grain[grains] = np.arange(len(cells), len(probabilities))
        return Beliefs(probabilities, row_of_grain[pyramid.grains.of_member], self.reliability)


@dataclass(frozen=True, slots=True)
class Forest:
    """Cascades from the finest grain to the coarsest. A scan gets the finest one that its spacing supports."""

    cascades: tuple[Cascade, ...]

    def predict(self, cloud: Cloud) -> Beliefs:
        spacing = spacing_of(cloud)
        cascade = self._cascade_for(spacing)
        if missing := [name for bit, name in CHANNEL_NAMES.items() if bit & cascade.channels & ~channels_in(cloud)]:
            message = f"The scan has no {' or '.join(missing)}, so only the model's trees that do without are used."
            logging.getLogger(__name__).warning(message)
        beliefs = cascade.predict(cloud)
        if spacing <= _SPARSEST_GRAINS * cascade.grain_m:
            return beliefs
        doubt = f"This scan is far sparser than those that the model knows: its points are {spacing:.2g} m apart."
        return replace(beliefs, doubts=(doubt,))

    def scales(self, spacing_m: float) -> Scales:
        grain_m = self._cascade_for(spacing_m).grain_m
        return Scales(grain_m, HALO_GRAINS * grain_m)

    def _cascade_for(self, spacing_m: float) -> Cascade:
        return next((each for each in self.cascades if spacing_m <= _SPARSEST_GRAINS * each.grain_m), self.cascades[-1])

    def importances(self) -> dict[str, dict[str, float]]:
        return {name: dict(zip(stage.names, stage.importances)) for name, stage in self.cascades[0].stages.items()}

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        cascades = [
            {
                "grain_m": cascade.grain_m,
                "channels": cascade.channels,
                "reliability": cascade.reliability.tolist(),
                "stages": {name: stage.store(arrays, f"{number}/{name}") for name, stage in cascade.stages.items()},
            }
            for number, cascade in enumerate(self.cascades)
        ]
        return {"kind": "cascade", "cascades": cascades}

    @staticmethod
    def restore(data: Mapping[str, Any], arrays: Mapping[str, Array]) -> Forest:
        def cascade(data: Mapping[str, Any]) -> Cascade:
            stages = {name: Stage.restore(stage, arrays) for name, stage in data["stages"].items()}
            return Cascade(data["grain_m"], data["channels"], stages, np.array(data["reliability"]))

        return Forest(tuple(map(cascade, data["cascades"])))
