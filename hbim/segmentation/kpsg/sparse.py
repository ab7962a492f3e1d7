"""The one operation that moves features between points: a product with a fixed sparse matrix.

PyTorch's embedding bags do it quickly on any device. The gradient is the product with the transpose, which is made
with the batch, so that the backward pass neither sorts nor scatters and gives the same sums every time.
"""

from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from hbim.core.arrays import Floats, Ints


@dataclass(slots=True)
class Sparse:
    """Row r has `weights[starts[r]:starts[r + 1]]` in the like slice of `columns`."""

    starts: Tensor
    columns: Tensor
    weights: Tensor
    transposed: Sparse | None = field(default=None, kw_only=True)

    @staticmethod
    def of(starts: Ints, columns: Ints, weights: Floats, shape: tuple[int, int], learns: bool) -> Sparse:
        """Rows beyond `starts` are empty. Only a matrix that `learns` passes gradients."""
        starts = np.concatenate([starts, np.full(shape[0] + 1 - len(starts), starts[-1])], dtype=np.int32)
        parts = starts, columns.astype(np.int32, copy=False), weights.astype(np.float32, copy=False)
        matrix = Sparse(*map(torch.from_numpy, parts))
        if learns:
            matrix.transposed = Sparse(*map(torch.from_numpy, _transpose(*parts, shape[1])))
        return matrix

    def times(self, features: Tensor) -> Tensor:
        return _Product.apply(features, self)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, matrix: Sparse) -> Tensor:
        context.transposed, device = matrix.transposed, features.device
        # Several layers use one matrix, so it stays where and as the first needed it.
        matrix.starts, matrix.columns = matrix.starts.to(device), matrix.columns.to(device)
        matrix.weights = matrix.weights.to(device).to(features.dtype)
        return embedding_bag(
            matrix.columns,
            features.detach().contiguous(),
            matrix.starts,
            mode="sum",
            per_sample_weights=matrix.weights,
            include_last_offset=True,
        )

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.transposed.times(gradients[0]), None


@numba.njit(cache=True, nogil=True)
def _transpose(starts: Ints, columns: Ints, weights: Floats, width: int) -> tuple[Ints, Ints, Floats]:
    first, marks = np.zeros(width + 2, np.int32), np.zeros(len(columns) + 1, np.int32)
    for column in columns:
        first[np.uint32(column + 2)] += 1
    for column in range(1, len(first)):
        first[column] += first[column - 1]
    for row in range(len(starts) - 1):  # Rows are too short for a loop each: mark where each starts.
        marks[np.uint32(starts[row])] = row
    rows, moved, row = np.empty(len(columns), np.int32), np.empty(len(columns), np.float32), 0
    for entry in range(len(columns)):
        row, after = max(row, marks[entry]), np.uint32(columns[entry] + 1)
        slot = np.uint32(first[after])
        rows[slot], moved[slot], first[after] = row, weights[entry], slot + 1
    return first[:-1], rows, moved
