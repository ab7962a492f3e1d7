"""Run the network over overlapping spheres and add up their votes."""

from dataclasses import dataclass
from itertools import pairwise

import numba
import numpy as np
import torch

from hbim.core.arrays import Floats, Ints
from hbim.core.progress import step
from hbim.geometry.frames import turn
from hbim.segmentation.deep.ahead import ahead
from hbim.segmentation.deep.devices import explaining_full_card, mixed_precision, preparing_threads
from hbim.segmentation.kpsg.batches import Batch, make_batch
from hbim.segmentation.kpsg.network import Network
from hbim.segmentation.kpsg.recipe import Recipe
from hbim.segmentation.kpsg.spheres import Sphere, cover, cut
from hbim.segmentation.kpsg.survey import Standard, Survey

_CELLS_PER_SPHERE = 4  # Roughly, by their points. This only sizes batches.
_LEAST_CELL_SHARE = 1 / 64  # A sliver of a cell has a whole sphere too.
_TURNS = 1009


@dataclass(frozen=True, slots=True)
class Voter:
    """A network with all that fixes its input."""

    network: Network
    recipe: Recipe
    kernel: Floats
    standard: Standard

    @explaining_full_card()
    def probabilities(self, survey: Survey, wanted: Ints | None = None) -> Floats:
        """Each class's probability at the survey's points, or only at those `wanted`."""
        radius, device = self.recipe.radius, self.network.classifier.weight.device
        centres, keys, counts = cover(survey.xyz if wanted is None else survey.xyz[wanted], radius)
        sizes = _CELLS_PER_SPHERE * np.maximum(counts, _LEAST_CELL_SHARE * self.recipe.batch_points)
        if wanted is not None:
            sizes = np.maximum(sizes, np.pi * radius**2)
        ends = np.flatnonzero(np.diff(np.cumsum(sizes) // self.recipe.batch_points)) + 1
        parts = [range(*pair) for pair in pairwise([0, *ends.tolist(), len(centres)])]

        def prepare(part: range) -> tuple[list[Sphere], Batch]:
            # Each sphere is turned its own way, so that overlapping ones make different mistakes.
            turns = [turn(float(keys[n] % _TURNS)) for n in part]
            spheres = [cut(survey, self.standard, centres[n], radius, axes) for n, axes in zip(part, turns)]
            return spheres, make_batch(spheres, self.recipe, self.kernel)

        votes = np.zeros((len(survey), self.network.classifier.out_features), np.float32)
        with torch.no_grad(), mixed_precision(device), step("Classifying spheres", len(parts)) as advance:
            for spheres, batch in ahead(prepare, parts, preparing_threads(device)):
                # Classes in rows, since a softmax along short rows is slow.
                shares, start = self.network(batch).T.float().contiguous().softmax(dim=0).cpu().numpy(), 0
                for sphere in spheres:
                    _add_votes(votes, sphere.rows, sphere.xyz, radius, shares, start)
                    start += len(sphere.rows)
                advance()
        votes = votes if wanted is None else votes[wanted]
        votes /= votes.sum(axis=1, keepdims=True)
        return votes


@numba.njit(cache=True, nogil=True)
def _add_votes(votes: Floats, rows: Ints, xyz: Floats, radius: float, shares: Floats, start: int) -> None:
    """A vote counts less towards the sphere's rim, where half of the surroundings are cut off."""
    for i in range(len(rows)):
        weight = np.float32(max(1 - (xyz[i, 0] ** 2 + xyz[i, 1] ** 2 + xyz[i, 2] ** 2) / radius**2, 0))
        for c in range(len(shares)):
            votes[rows[i], c] += weight * shares[c, start + i]
