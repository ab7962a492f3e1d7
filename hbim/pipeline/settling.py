"""The part of `hbim run` that models a settlement."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.progress import step
from hbim.core.site import Site
from hbim.export.geojson import to_the_globe
from hbim.geometry.density import body_bounds_m
from hbim.pipeline.succession import Succession
from hbim.reconstruction import Brief, Reconstruction, reconstruct
from hbim.segmentation.deciding import Labels, decide
from hbim.segmentation.model import load_model
from hbim.settlement import SettlementOptions, model_settlement
from hbim.settlement.detail import with_detail
from hbim.settlement.features import read_footprints
from hbim.settlement.merging import outvoted
from hbim.settlement.overrides import read_overrides, with_overrides
from hbim.settlement.roles import Role, roles_of
from hbim.settlement.spots import read_spots, with_spots
from hbim.taxonomy import concept, concept_named, hub

_MARGIN_M = 50.0


class Settler:
    """Reads the user's files at once, so that a mistake in them stops a run before its long steps."""

    def __init__(self, options: SettlementOptions, cloud: Cloud, succession: Succession | None = None) -> None:
        self._succession = succession
        self._detail = options.detail
        extent = shapely.box(*body_bounds_m(cloud.xyz_m)[:, :2].ravel()).buffer(_MARGIN_M)
        self._footprints = read_footprints(Path(options.footprints), cloud.frame, extent) if options.footprints else []
        self._spots = read_spots(Path(options.spots), cloud.frame) if options.spots else []
        self._overrides = read_overrides(Path(options.overrides)) if options.overrides else {}
        if options.wgs84:
            to_the_globe(cloud.frame)

    def model(
        self, cloud: Cloud, spans: Sequence[slice], labels: Labels, is_predicted: bool, name: str, brief: Brief
    ) -> tuple[Site, Ints, Labels]:
        """The site, each point's row in its elements or -1, and the labels, corrected if they were predicted."""
        settled = model_settlement(
            cloud, labels.concept_ids, labels.class_ids, labels.taxonomy, name=name, brief=brief,
            confidence=labels.confidence if is_predicted else None, footprints=self._footprints,
            left_out=outvoted(cloud.xyz_m, spans) if len(spans) > 1 else None,
        )  # fmt: skip
        site, of_point = settled.site, settled.element_of_point
        if self._succession and (self._detail or self._spots or self._overrides):
            site = self._succession.hand_over(site)  # The user's codes are those of the earlier run.
        labels = replace(labels, class_ids=settled.class_ids, concept_ids=settled.concept_ids)

        def fit(rows: Ints, near: Ints) -> Reconstruction:
            concept_ids, class_ids = labels.concept_ids[rows], labels.class_ids[rows]
            confidence = labels.confidence[rows] if is_predicted else None
            if any(concept(int(each)).shape == "mass" for each in np.unique(concept_ids)):
                # The labels say only "building", so the starter model tells its elements apart.
                starter = load_model(None)
                found, own = (
                    decide(starter.segmenter.predict(cloud.take(near)), starter, hub(), 0.0),
                    np.searchsorted(near, rows),
                )
                concept_ids, confidence = found.concept_ids[own], found.confidence[own]
                concept_ids[roles_of(concept_ids) == Role.LAND] = concept_named("roof").id
                concept_ids[roles_of(concept_ids) == Role.PLANT] = concept_named("wall").id
            return reconstruct(
                cloud.take(rows), concept_ids, class_ids, labels.taxonomy, name=name, confidence=confidence, brief=brief
            )

        if self._detail:
            with step("Reconstructing the chosen buildings"):
                site, of_point = with_detail(
                    site, of_point, self._detail, cloud, labels.concept_ids, labels.class_ids, fit
                )
        return with_overrides(with_spots(site, self._spots), self._overrides), of_point, labels
