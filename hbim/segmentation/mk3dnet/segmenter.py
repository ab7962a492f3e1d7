"""The trained MK3DNet: plan views, segment them, lift and fill."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import transformers

from hbim.core.arrays import Array, Floats
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.core.threads import row_blocks
from hbim.segmentation.deep.ahead import ahead
from hbim.segmentation.deep.curve import Curve
from hbim.segmentation.deep.devices import choose_device, explaining_full_card, mixed_precision, preparing_threads
from hbim.segmentation.deep.weights import load_weights, weights_of
from hbim.segmentation.mk3dnet.inputs import picture_of
from hbim.segmentation.mk3dnet.lifting import Votes
from hbim.segmentation.mk3dnet.maps import Maps, render
from hbim.segmentation.mk3dnet.networks import as_input, network_class, place
from hbim.segmentation.mk3dnet.surface import REACH_PIXELS, Surface, pixel_size_m
from hbim.segmentation.mk3dnet.views import VIEW_PIXELS, plan_views
from hbim.segmentation.segmenter import Beliefs, Scales

if TYPE_CHECKING:
    from hbim.segmentation.mk3dnet.networks import Network

_BATCH_PIXELS = {"cpu": 1 << 16, "cuda": 1 << 20}  # A processor is quickest with what fits its cache.
_SPARSEST_PIXELS = 2.5  # Splats close no wider gaps.


@dataclass(frozen=True, slots=True)
class MK3DNet:
    """A network with the `preset` of views, the pixel size and the `inputs` that it learnt from."""

    network: Network
    classes: int
    preset: str
    pixel_m: float
    inputs: tuple[str, ...]
    curve: Curve

    def scales(self, spacing_m: float) -> Scales:
        return Scales(self.pixel_m / 2, (VIEW_PIXELS / 2 + REACH_PIXELS) * self.pixel_m)

    def predict(self, cloud: Cloud) -> Beliefs:
        return self.predict_views(cloud, lambda maps, probabilities: None)

    def predict_views(self, cloud: Cloud, on_view: Callable[[Maps, Floats], object]) -> Beliefs:
        """`predict`, calling `on_view` with each view's maps and the (h, w, classes) probabilities of its pixels."""
        if "colour" in self.inputs and cloud.colour is None:
            if len(self.inputs) == 1:
                raise HbimError("The model sees only colour, and the scan has none. Use a model of the default preset.")
            logging.getLogger(__name__).warning("The scan has no colour, so the model goes by its geometry alone.")
        with step("Planning views"):
            surface = Surface(cloud, self.pixel_m)
            views = plan_views(surface, self.preset)
        votes, device = Votes(surface, self.classes), next(self.network.parameters()).device
        size = views[0].camera.width if views else 1
        batches = row_blocks(len(views), max(_BATCH_PIXELS[device.type] // size**2, 1))
        # A pixel at the border has seen only half of its surroundings.
        ramp = np.clip(np.minimum(np.arange(size), np.arange(size)[::-1]) / (size / 6), 0.1, 1).astype(np.float32)
        weights = np.outer(ramp, ramp)

        def draw(batch: slice) -> tuple[list[Maps], Floats]:
            drawn = [render(surface, view) for view in views[batch]]
            return drawn, np.stack([picture_of(maps, self.inputs) for maps in drawn])

        prepared = ahead(draw, batches, preparing_threads(device))
        with closing(prepared), explaining_full_card(), step("Segmenting views", len(batches)) as advance:
            for drawn, pictures in prepared:
                with torch.inference_mode(), mixed_precision(device):
                    found = self.network.probabilities(as_input(pictures, self.network)).contiguous().cpu().numpy()
                for maps, probabilities in zip(drawn, found):
                    votes.add(maps.grain, probabilities, weights)
                    on_view(maps, probabilities)
                advance()
        return Beliefs(votes.filled()[0], surface.grain_of_point, doubts=self._doubts(cloud, bool(views)))

    def _doubts(self, cloud: Cloud, has_views: bool) -> tuple[str, ...]:
        if (spacing_m := pixel_size_m(cloud)) > _SPARSEST_PIXELS * self.pixel_m:
            return (
                f"This scan is far sparser than those that the model knows: its points are {spacing_m:.2g} m apart.",
            )
        return (
            () if has_views or cloud.whole else ("This scan has too few points to picture, so its labels are guesses.",)
        )

    def importances(self) -> dict[str, dict[str, float]]:
        return {}

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        arrays |= weights_of(self.network)
        network = {"kind": self.network.kind, "shape": self.network.shape, "transformers": transformers.__version__}
        views = {"preset": self.preset, "pixel_m": self.pixel_m, "inputs": self.inputs}
        return {"kind": "mk3dnet", "network": network, "classes": self.classes, **views, "curve": asdict(self.curve)}

    @staticmethod
    def restore(data: Mapping[str, Any], arrays: Mapping[str, Array], device: str = "auto") -> MK3DNet:
        network = network_class(data["network"]["kind"])(data["network"]["shape"], data["classes"])
        try:
            load_weights(network, arrays)
        except KeyError as error:
            if (version := data["network"]["transformers"]) == transformers.__version__:
                raise
            raise HbimError(
                f"The model was saved with transformers {version}, whose layers have other names than those of "
                f"{transformers.__version__}. Install that version, or train again."
            ) from error
        views = data["preset"], data["pixel_m"], tuple(data["inputs"])
        return MK3DNet(place(network, choose_device(device)).eval(), data["classes"], *views, Curve(**data["curve"]))
