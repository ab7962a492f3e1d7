"""A trained KP-SG network as a segmenter."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hbim.clouds.whole import spacing_of
from hbim.core.arrays import Array, Floats
from hbim.core.cloud import Cloud
from hbim.segmentation.deep.curve import Curve
from hbim.segmentation.deep.devices import choose_device
from hbim.segmentation.deep.fitting import seeded
from hbim.segmentation.deep.weights import load_weights, weights_of
from hbim.segmentation.forest.columns import CHANNEL_NAMES
from hbim.segmentation.kpsg.kernel import KERNEL_POINTS, RADIUS
from hbim.segmentation.kpsg.network import Network
from hbim.segmentation.kpsg.recipe import Recipe
from hbim.segmentation.kpsg.survey import Standard, Survey
from hbim.segmentation.kpsg.voting import Voter
from hbim.segmentation.segmenter import Beliefs, Scales


@dataclass(frozen=True, slots=True)
class KPSG:
    """`spacing_m` is that of the scans that it learnt from, and `channels` are those that they all had."""

    voter: Voter
    grid_m: float
    spacing_m: float
    channels: int
    curve: Curve
    reliability: Floats | None

    def predict(self, cloud: Cloud) -> Beliefs:
        survey = Survey(cloud, self.grid_m, self.channels, self.voter.recipe.context)
        if missing := [name for channel, name in CHANNEL_NAMES.items() if channel & survey.lacking]:
            message = f"The scan has no {' or '.join(missing)}, which the network learnt from, so it will be less sure."
            logging.getLogger(__name__).warning(message)
        spacing, doubts = spacing_of(cloud), []
        if spacing > max(self.grid_m, self.spacing_m) * RADIUS / 2:
            doubts.append(
                f"This scan is sparser than those that the network knows: its points are {spacing:.2g} m apart."
            )
        return Beliefs(self.voter.probabilities(survey), survey.of_point, self.reliability, tuple(doubts))

    def scales(self, spacing_m: float) -> Scales:
        """A point is voted on by spheres that reach two radii from it, and their centres depend on a little more."""
        return Scales(self.grid_m / 2, 2.5 * self.voter.recipe.radius * self.grid_m)

    def importances(self) -> dict[str, dict[str, float]]:
        return {}

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        voter = self.voter
        arrays |= weights_of(voter.network, "kpsg/weights")
        arrays |= {"kpsg/kernel": voter.kernel, "kpsg/means": voter.standard.means}
        arrays |= {"kpsg/spreads": voter.standard.spreads}
        return {
            "kind": "kpsg",
            "recipe": asdict(voter.recipe),
            "classes": voter.network.classifier.out_features,
            "grid_m": self.grid_m,
            "spacing_m": self.spacing_m,
            "channels": self.channels,
            "curve": asdict(self.curve),
            "reliability": None if self.reliability is None else self.reliability.tolist(),
        }

    @staticmethod
    def restore(data: Mapping[str, Any], arrays: Mapping[str, Array], device: str) -> KPSG:
        recipe = Recipe(**data["recipe"] | {name: tuple(data["recipe"][name]) for name in ("widths", "depths")})
        with seeded(0):
            network = Network(recipe, data["channels"], data["classes"])
        load_weights(network, arrays, "kpsg/weights")
        standard = Standard(arrays["kpsg/means"], arrays["kpsg/spreads"])
        kernel = arrays["kpsg/kernel"].reshape(KERNEL_POINTS, 3)
        voter = Voter(network.to(choose_device(device)).eval(), recipe, kernel, standard)
        reliability = None if data["reliability"] is None else np.array(data["reliability"])
        return KPSG(voter, data["grid_m"], data["spacing_m"], data["channels"], Curve(**data["curve"]), reliability)
