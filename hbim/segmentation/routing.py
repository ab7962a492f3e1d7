"""Ground-truth routing: how a model does at each tier when every point is sent to its true parent."""

import numpy as np

from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.segmentation.forest.tiers import ROOT, Tiers, children_by_parent
from hbim.segmentation.model import Model, lineages_of
from hbim.segmentation.segmenter import Beliefs


def routed_labels(model: Model, cloud: Cloud, truth: Ints, beliefs: Beliefs) -> list[Ints]:
    """For each tier, each point's class among the children of its true parent; `truth` is in the model's taxonomy."""
    lineages, true_ids = lineages_of(model.taxonomy, model.class_ids), tuple(np.unique(truth).tolist())
    tiers: list[Ints] = []
    for tier in range(max(map(len, lineages))):
        parent_of = np.zeros(1 << 16, np.int32)
        parent_of[list(true_ids)] = [
            (ROOT, *line)[min(tier, len(line))] for line in lineages_of(model.taxonomy, true_ids)
        ]
        parents, family = parent_of[truth], children_by_parent(lineages, tier)
        if isinstance(model.segmenter, Tiers):
            chosen = model.segmenter.descend(cloud, tier, parents)[0]
        else:
            chosen = parents.copy()
            for parent, children in family.items():
                under = np.array([[child in line for child in children] for line in lineages], np.float32)
                best = np.array(children)[(beliefs.probabilities @ under).argmax(axis=1)]
                chosen[parents == parent] = best[beliefs.row_of_point[parents == parent]]
        # A true class that ends above this tier has nothing left to choose, so the answer from above stands.
        labels = np.where((parents == truth) & bool(tiers), tiers[-1] if tiers else 0, np.maximum(chosen, 0))
        tiers.append(labels.astype(np.uint16))
    return tiers
