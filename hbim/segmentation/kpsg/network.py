"""KP-FCNN, with the paper's global feature aggregation before its classifier."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

from hbim.segmentation.kpsg.batches import Batch, Level
from hbim.segmentation.kpsg.enrichment import ENRICHED
from hbim.segmentation.kpsg.kernel import KERNEL_POINTS
from hbim.segmentation.kpsg.recipe import Recipe
from hbim.segmentation.kpsg.sparse import Sparse
from hbim.segmentation.kpsg.survey import CONTEXT, look_columns

FEATURES = 128
_NARROWEST = 16  # One vector register; a narrower bottleneck is no faster.
_LEAK = 0.1


class Unary(nn.Module):
    """The same linear map at every point, plus any `added` terms, then batch normalisation and the activation."""

    def __init__(self, inputs: int, outputs: int, is_activated: bool = True) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs, momentum=0.02)
        self.is_activated = is_activated

    def forward(self, features: Tensor, added: Tensor | None = None) -> Tensor:
        features = self.linear(features)
        features = self.norm(features if added is None else features.add_(added))
        return leaky_relu_(features, _LEAK) if self.is_activated else features


class KPConv(nn.Module):
    """Each kernel point sums the features near it, and one product applies all the kernel points' weights."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.unary = Unary(KERNEL_POINTS * inputs, outputs)

    def forward(self, features: Tensor, influences: Sparse, added: Tensor | None = None) -> Tensor:
        return self.unary(influences.times(features).view(-1, self.unary.linear.in_features), added)


class Bottleneck(nn.Module):
    """A residual block: narrow, convolve, widen. A strided one goes from the level before to this one."""

    def __init__(self, inputs: int, outputs: int, is_strided: bool = False) -> None:
        super().__init__()
        narrow, self.is_strided = max(outputs // 4, _NARROWEST), is_strided
        self.narrow, self.convolve = Unary(inputs, narrow), KPConv(narrow, narrow)
        self.widen = Unary(narrow, outputs, is_activated=False)
        self.shortcut = nn.Identity() if inputs == outputs else Unary(inputs, outputs, is_activated=False)

    def forward(self, features: Tensor, level: Level) -> Tensor:
        convolved = self.convolve(self.narrow(features), level.strided if self.is_strided else level.around)
        passed = level.pooled.times(features) if self.is_strided and level.pooled else features
        return leaky_relu_(self.widen(convolved).add_(self.shortcut(passed)), _LEAK)


class Rise(nn.Module):
    """A decoder's step. Mapping the coarse features before upsampling equals mapping both after joining them."""

    def __init__(self, coarse: int, skipped: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.join = nn.Linear(coarse, outputs, bias=False), Unary(skipped, outputs)

    def forward(self, coarse: Tensor, skipped: Tensor, raised: Sparse) -> Tensor:
        return self.join(skipped, raised.times(self.coarse(coarse)))


class Head(nn.Module):
    """A shared layer over each point's features and, with GFA, their mean in its sphere: equations 4 and 5."""

    def __init__(self, has_gfa: bool) -> None:
        super().__init__()
        self.fuse = Unary(FEATURES, FEATURES)
        self.overall = nn.Linear(FEATURES, FEATURES, bias=False) if has_gfa else None

    def forward(self, features: Tensor, members: Tensor) -> Tensor:
        if self.overall is None:
            return self.fuse(features)
        means = (members / members.sum(dim=1, keepdim=True).clamp_min(1)) @ features
        return self.fuse(features, members.T @ self.overall(means))


class Network(nn.Module):
    """From a batch to the logits of its rows, for scans that have `channels`."""

    def __init__(self, recipe: Recipe, channels: int, classes: int) -> None:
        super().__init__()
        looks = sum(each.stop - each.start for each in look_columns(channels).values())
        self.stem = KPConv(1 + looks + ENRICHED * recipe.sfe, recipe.stem)
        self.context = nn.Linear(CONTEXT, recipe.stem, bias=False) if recipe.context else None
        stages, last = list[nn.Module](), recipe.stem
        for width, depth in zip(recipe.widths, recipe.depths):
            blocks = [Bottleneck(last, last, is_strided=True)] if stages else []
            stages.append(nn.Sequential(*blocks, *(Bottleneck(width if n else last, width) for n in range(depth))))
            last = width
        self.encoder = nn.ModuleList(stages)
        steps = zip(pairwise(recipe.widths), (FEATURES, *recipe.widths[1:]))
        self.decoder = nn.ModuleList(Rise(coarse, skipped, outputs) for (skipped, coarse), outputs in steps)
        self.head, self.classifier = Head(recipe.gfa), nn.Linear(FEATURES, classes)

    def forward(self, batch: Batch) -> Tensor:
        device = self.classifier.weight.device
        inputs, context = batch.inputs.to(device), batch.context.to(device)
        if torch.is_autocast_enabled(device.type):
            inputs = inputs.to(torch.get_autocast_dtype(device.type))
        features = self.stem(inputs, batch.levels[0].around, self.context(context) if self.context else None)
        skipped: list[Tensor] = []
        for stage, level in zip(self.encoder, batch.levels):
            for block in stage.children():
                features = block(features, level)
            skipped.append(features if skipped else batch.picked.times(features))
        for rise, skip, level in reversed([*zip(self.decoder, skipped, batch.levels[1:])]):
            features = rise(features, skip, level.raised)
        return self.classifier(self.head(features, batch.members.to(device)))[: len(batch.rows)]
