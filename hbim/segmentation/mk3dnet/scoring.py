"""2D scores: a network's masks against the true labels of the pixels."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.cloud import Cloud
from hbim.segmentation.mk3dnet.maps import Maps
from hbim.segmentation.model import Model
from hbim.segmentation.scoring import Scores, count_pairs, score
from hbim.segmentation.segmenter import Beliefs


@runtime_checkable
class _SegmentsViews(Protocol):
    def predict_views(self, cloud: Cloud, on_view: Callable[[Maps, Floats], object]) -> Beliefs: ...


def predict_and_score_views(model: Model, cloud: Cloud, true_ids: Ints) -> tuple[Beliefs, Scores | None]:
    """The model's beliefs and, if it segments views, its scores over all their pixels that show a labelled point."""
    if not isinstance(model.segmenter, _SegmentsViews):
        return model.segmenter.predict(cloud), None
    pairs: Counter[tuple[int, int]] = Counter()
    taxonomy, class_ids = model.taxonomy, np.array(model.class_ids, np.uint16)

    def count(maps: Maps, probabilities: Floats) -> None:
        truth = maps.of_points(true_ids, taxonomy.unlabelled_id)
        pairs.update(count_pairs(truth, class_ids[probabilities.argmax(axis=2)], taxonomy))

    return model.segmenter.predict_views(cloud, count), score(pairs, taxonomy)
