"""The paper's network: Mask2Former on a Swin transformer, from the transformers library."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate
from transformers import AutoConfig, Mask2FormerConfig, Mask2FormerForUniversalSegmentation, SwinBackbone, SwinConfig

from hbim.segmentation.deep.losses import TierLoss
from hbim.segmentation.mk3dnet.inputs import SHOWN
from hbim.segmentation.mk3dnet.pretrained import fetch, widen

_STAGES = ["stage1", "stage2", "stage3", "stage4"]
_SWIN = ("patch_size", "embed_dim", "depths", "num_heads", "window_size", "mlp_ratio", "drop_path_rate")
_HEAD = (
    *("feature_size", "mask_feature_size", "hidden_dim", "encoder_feedforward_dim", "encoder_layers"),
    *("decoder_layers", "num_attention_heads", "dim_feedforward", "pre_norm", "num_queries"),
)
_PIXELS_PER_SAMPLE = 16  # The masks have one value for so many pixels, and the loss samples as many points.


class Mask2Former(nn.Module):
    """`shape` holds the sizes of the `swin` and of the `head`."""

    kind, backbone_prefix = "mask2former", "model.model.pixel_level_module.encoder."

    def __init__(self, shape: Mapping[str, Any], classes: int) -> None:
        super().__init__()
        swin = SwinConfig.from_dict({key: shape["swin"][key] for key in _SWIN} | {"out_features": _STAGES})
        head: dict[str, Any] = {key: shape["head"][key] for key in _HEAD}
        head |= {"backbone_config": swin, "num_labels": classes}
        self.shape = shape
        self.model: Any = Mask2FormerForUniversalSegmentation(Mask2FormerConfig(**head))
        _widen(self.model)

    @staticmethod
    def pretrained(name: str, classes: int) -> Mask2Former:
        """From a Swin alone, or from a whole Mask2Former, of which only the classifier is new."""
        config = fetch(AutoConfig, name)
        swin, head = (config, Mask2FormerConfig()) if config.model_type == "swin" else (config.backbone_config, config)
        shape = {"swin": {key: getattr(swin, key) for key in _SWIN}, "head": {key: getattr(head, key) for key in _HEAD}}
        network = Mask2Former(shape, classes)
        if config is swin:
            given, own = fetch(SwinBackbone, name, out_features=_STAGES), network.model.model.pixel_level_module.encoder
        else:
            given, own = fetch(Mask2FormerForUniversalSegmentation, name).model, network.model.model
        _widen(given)
        own.load_state_dict(given.state_dict())
        return network

    def probabilities(self, pictures: Tensor) -> Tensor:
        """(n, h, w, classes): each query's classes, weighted by its mask."""
        output = self.model(pictures)
        masks = interpolate(output.masks_queries_logits.float(), pictures.shape[2:], mode="bilinear").sigmoid()
        scores = torch.einsum("nqhw,nqc->nhwc", masks, output.class_queries_logits.float().softmax(dim=2)[..., :-1])
        scores = scores.float() + 1e-12
        return scores / scores.sum(dim=3, keepdim=True)

    def loss(self, pictures: Tensor, labels: Tensor, tier_loss: TierLoss) -> Tensor:
        """Mask2Former's own loss, with a mask for each class in a picture. It has no use for tiers."""
        output = self.model(pictures, output_auxiliary_logits=True)
        last = {key: output[key] for key in ("masks_queries_logits", "class_queries_logits")}
        # The library has no ignored label. Where most is unlabelled, masks and truth are both blanked instead.
        is_unknown = ((labels < 0) & (pictures[:, SHOWN] > 0))[:, None].float()
        is_blank = avg_pool2d(is_unknown, labels.shape[2] // output.masks_queries_logits.shape[3]) > 0.5
        labels = labels.masked_fill(interpolate(is_blank.float(), labels.shape[1:])[:, 0] > 0, -1)
        classes = [each[each >= 0].unique() for each in labels]
        if not any(map(len, classes)):
            return 0 * output.class_queries_logits.float().sum()
        masks = [(each == present[:, None, None]).float() for each, present in zip(labels, classes)]
        *earlier, last = (
            {
                "masks_queries_logits": layer["masks_queries_logits"].float().masked_fill(is_blank, -8.0),
                "class_queries_logits": layer["class_queries_logits"].float(),
            }
            for layer in (*output.auxiliary_logits, last)
        )
        criterion = self.model.criterion
        criterion.num_points = criterion.matcher.num_points = labels[0].numel() // _PIXELS_PER_SAMPLE
        with torch.autocast(pictures.device.type, enabled=False):
            losses = self.model.get_loss_dict(
                **last, mask_labels=masks, class_labels=classes, auxiliary_predictions=earlier
            )
            return self.model.get_loss(losses)


def _widen(network: nn.Module) -> None:
    widen(next(layer for name, layer in network.named_modules() if name.endswith("patch_embeddings.projection")))
