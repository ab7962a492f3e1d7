"""The Uniclass study's hierarchy: a forest for each parent class, on ever finer subsamples of the scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hbim.core.arrays import Array, Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.geometry.voxels import MINIMUM, voxelise
from hbim.segmentation.forest.features.study import study_columns
from hbim.segmentation.forest.stage import Stage
from hbim.segmentation.segmenter import Beliefs, Lineage, Scales

_TIER_M = (0.05, 0.02, 0.005)
ROOT = -1


def subsample(cloud: Cloud, tier: int) -> tuple[Ints, Ints]:
    """The point nearest the centroid of each of the tier's voxels, and each point's voxel. Tiers count from 0."""
    voxels = voxelise(cloud.xyz_m, _TIER_M[min(tier, len(_TIER_M) - 1)])
    offsets_m = cloud.xyz_m - np.take(voxels.means(cloud.xyz_m), voxels.of_member, axis=0)
    squares_m2 = np.einsum("ij,ij->i", offsets_m, offsets_m)
    closest = np.flatnonzero(squares_m2 == voxels.reduce(squares_m2, MINIMUM)[voxels.of_member])
    kept = np.empty(len(voxels), np.int32)
    kept[voxels.of_member[closest]] = closest
    return kept, voxels.of_member


def children_by_parent(lineages: Sequence[Lineage], tier: int) -> dict[int, list[int]]:
    """The class ids of a tier under each id of the tier above."""
    children: dict[int, set[int]] = {}
    for lineage in lineages:
        if len(lineage) > tier:
            children.setdefault((ROOT, *lineage)[tier], set()).add(lineage[tier])
    return {parent: sorted(ids) for parent, ids in children.items()}


@dataclass(frozen=True, slots=True)
class Tiers:
    """`stages` holds a forest for each parent id with several children; its classes are those children in order."""

    lineages: tuple[Lineage, ...]
    stages: Mapping[int, Stage]

    def predict(self, cloud: Cloud) -> Beliefs:
        """Each point follows its predicted class down the tiers; its probability is the product on the way."""
        node: Ints = np.full(len(cloud), ROOT, np.int32)
        probability = np.ones(len(cloud), np.float32)
        for tier in range(max(map(len, self.lineages))):
            node, share = self.descend(cloud, tier, node)
            probability *= share
        column_of = np.zeros(1 << 16, np.int32)
        column_of[[lineage[-1] for lineage in self.lineages]] = np.arange(len(self.lineages))
        # One row for each class and whole percent, since only the chosen class has a probability.
        percents = np.linspace(0.01, 1, 100, dtype=np.float32)
        table = np.kron(np.eye(len(self.lineages), dtype=np.float32), percents[:, None])
        return Beliefs(table, 100 * column_of[node] + np.maximum(np.rint(100 * probability).astype(np.int32), 1) - 1)

    def descend(self, cloud: Cloud, tier: int, parents: Ints) -> tuple[Ints, Array]:
        """Each point's class at a tier, and its probability, given its class at the tier above, predicted or true."""
        family = children_by_parent(self.lineages, tier)
        node, probability = parents.copy(), np.ones(len(cloud), np.float32)
        if family.keys() & self.stages.keys():
            kept, voxel_of_point = subsample(cloud, tier)
            columns = study_columns(cloud.take(kept))
        for parent, children in family.items():
            points = np.flatnonzero(parents == parent)
            if parent not in self.stages:
                node[points] = children[0]
                continue
            if cloud.colour is None and "colour.red" in self.stages[parent].names:
                raise HbimError(
                    "The model was trained with colour by the paper preset, and the scan has none. "
                    "Train with the default preset, which works with or without it."
                )
            voxels, is_used = voxel_of_point[points], np.zeros(len(kept), bool)
            is_used[voxels] = True
            votes = self.stages[parent].classify(columns, np.flatnonzero(is_used), patience=0)
            best, row = votes.argmax(axis=1), (np.cumsum(is_used) - 1)[voxels]
            node[points], probability[points] = np.array(children)[best][row], votes[np.arange(len(best)), best][row]
        return node, probability

    @staticmethod
    def scales(spacing_m: float) -> Scales:
        return Scales(_TIER_M[-1] / 2, 16 * max(spacing_m, _TIER_M[0]), has_cells=False)

    def importances(self) -> dict[str, dict[str, float]]:
        return {
            "tier 1" if parent == ROOT else f"under class {parent}": dict(zip(stage.names, stage.importances))
            for parent, stage in self.stages.items()
        }

    def store(self, arrays: dict[str, Array]) -> dict[str, Any]:
        stages = {str(parent): stage.store(arrays, str(parent)) for parent, stage in self.stages.items()}
        return {"kind": "tiers", "lineages": self.lineages, "stages": stages}

    @staticmethod
    def restore(data: Mapping[str, Any], arrays: Mapping[str, Array]) -> Tiers:
        stages = {int(parent): Stage.restore(stage, arrays) for parent, stage in data["stages"].items()}
        return Tiers(tuple(map(tuple, data["lineages"])), stages)
