"""Cross-entropy at every tier of a taxonomy, weighted against large classes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import nll_loss

from hbim.core.arrays import Array, Floats
from hbim.segmentation.segmenter import Lineage

_HEAVIEST = 20.0  # Times the commonest class's weight. A few stray labels must not steer the training.
_UPPER_SHARE = 0.5  # What the upper tiers together count, against 1 for the classes.


def class_weights(counts: Array, power: float) -> Floats:
    """In proportion to `counts ** -power`, and 1 on average over the points counted."""
    weights = np.minimum((max(counts.max(), 1) / np.maximum(counts, 1)) ** power, _HEAVIEST)
    return (weights * max(counts.sum(), 1) / max(weights @ counts, 1)).astype(np.float32)


class TierLoss(torch.nn.Module):
    """The loss of (n, classes) logits against (n,) class numbers, of which -1 is unlabelled.

    At each tier above the classes, an ancestor's probability is the sum of those under it. So taking a door for a
    window costs less than taking it for a tree.
    """

    weights: Tensor
    ancestors: Tensor

    def __init__(self, lineages: Sequence[Lineage], weights: Floats) -> None:
        super().__init__()
        tiers = [[line[min(tier, len(line) - 1)] for line in lineages] for tier in range(max(map(len, lineages)) - 1)]
        # A tier that groups all classes, or none, teaches nothing.
        is_kin = [np.equal.outer(ids, ids) for ids in tiers if 1 < len(set(ids)) < len(lineages)]
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32))
        self.register_buffer("ancestors", torch.tensor(np.array(is_kin), dtype=torch.float32))

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            logs, labels = logits.float().log_softmax(dim=1), labels.long()
            loss = nll_loss(logs, labels, self.weights, ignore_index=-1, reduction="sum")
            for is_kin in self.ancestors:
                pooled = (logs.exp() @ is_kin).clamp_min(1e-30).log()
                upper = nll_loss(pooled, labels, self.weights, ignore_index=-1, reduction="sum")
                loss = loss + upper * _UPPER_SHARE / len(self.ancestors)
            return loss / (self.weights[labels] * (labels >= 0)).sum().clamp_min(1e-6)
