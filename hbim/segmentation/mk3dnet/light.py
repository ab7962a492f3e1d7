"""The network that trains on a CPU: a ResNet's first three stages, and a decoder back to single pixels."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, one_hot
from transformers import ResNetConfig, ResNetModel

from hbim.segmentation.deep.losses import TierLoss
from hbim.segmentation.mk3dnet.inputs import CHANNELS
from hbim.segmentation.mk3dnet.pretrained import fetch, widen

_STAGES = 3  # The fourth holds three quarters of the weights, and sees further than a view is wide.
_WIDTHS = (16, 32, 64, 96)  # Of the decoder, from full size to an eighth.
_SHAPE = ("embedding_size", "hidden_sizes", "depths", "layer_type", "hidden_act", "downsample_in_bottleneck")


def _convolution(inputs: int, outputs: int, size: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class Light(nn.Module):
    """A U-Net. `shape` holds the ResNet's configuration."""

    kind, backbone_prefix = "light", "backbone."

    def __init__(self, shape: Mapping[str, Any], classes: int) -> None:
        super().__init__()
        self.shape, self.backbone = shape, ResNetModel(ResNetConfig(**{key: shape[key] for key in _SHAPE}))
        widen(self.backbone.embedder.embedder.convolution)
        sizes: list[int] = [CHANNELS, shape["embedding_size"], *shape["hidden_sizes"]]
        *skips, deepest = sizes
        self.narrow = nn.ModuleList(
            nn.Conv2d(wide, narrow, 1, bias=False) for wide, narrow in zip([*_WIDTHS[1:], deepest], _WIDTHS)
        )
        self.skips = nn.ModuleList(_convolution(skip, width, 1) for skip, width in zip(skips, _WIDTHS))
        self.blends = nn.ModuleList(_convolution(width, max(width, 32), 3) for width in _WIDTHS)
        self.head = nn.Conv2d(32, classes, 1)

    @staticmethod
    def pretrained(name: str, classes: int) -> Light:
        resnet = fetch(ResNetModel, name)
        shape = {key: getattr(resnet.config, key) for key in _SHAPE}
        network = Light(shape | {key: list(shape[key][:_STAGES]) for key in ("hidden_sizes", "depths")}, classes)
        del resnet.encoder.stages[_STAGES:]
        widen(resnet.embedder.embedder.convolution)
        network.backbone.load_state_dict(resnet.state_dict())
        return network

    def forward(self, pictures: Tensor) -> Tensor:
        """(n, h, w, classes) logits."""
        levels = [pictures, self.backbone.embedder.embedder(pictures)]
        features = self.backbone.embedder.pooler(levels[-1])
        for stage in self.backbone.encoder.stages:
            levels.append(features := stage(features))
        for level in reversed(range(len(_WIDTHS))):
            enlarged = interpolate(self.narrow[level](features), scale_factor=2.0)
            features = self.blends[level](enlarged + self.skips[level](levels[level]))
        return self.head(features).permute(0, 2, 3, 1)

    def probabilities(self, pictures: Tensor) -> Tensor:
        return self(pictures).float().softmax(dim=3)

    def loss(self, pictures: Tensor, labels: Tensor, tier_loss: TierLoss) -> Tensor:
        """Cross-entropy, and a soft Dice loss in which each class present counts alike, as it does in mIoU."""
        # Neighbouring pixels teach much the same, so one in three will do.
        logits, labels = self(pictures).flatten(0, 2)[::3].float(), labels.flatten()[::3]
        truth = one_hot(labels + 1, logits.shape[1] + 1)[:, 1:].float()
        shares, counts = logits.softmax(dim=1) * (labels >= 0)[:, None], truth.sum(dim=0)
        misses = 1 - (2 * (shares * truth).sum(dim=0) + 10) / (shares.sum(dim=0) + counts + 10)
        return tier_loss(logits, labels) + (misses * (counts > 0)).sum() / torch.count_nonzero(counts).clamp_min(1)
