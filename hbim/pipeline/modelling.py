"""The part of `hbim run` that turns labelled points into a site, as one building or as a settlement."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hbim.core import spill
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.resources import current
from hbim.geometry.density import sampled
from hbim.pipeline.succession import Succession
from hbim.reconstruction import Brief, Reconstruction, reconstruct
from hbim.segmentation.deciding import Labels
from hbim.settlement import SettlementOptions, is_settlement

if TYPE_CHECKING:
    from hbim.pipeline.settling import Settler

KINDS = ("auto", "building", "settlement")


def stated_kind(kind: str, settlement: SettlementOptions) -> str:
    """One of KINDS. Options for a settlement say that it is one."""
    kind, has_options = kind.strip().casefold(), settlement != SettlementOptions()
    if kind not in KINDS:
        raise HbimError(f"--kind is {kind!r}. Choose from {', '.join(KINDS)}.")
    if kind == "building" and has_options:
        raise HbimError(
            "--footprints, --spots, --overrides, --detail and --wgs84 are for a settlement, and --kind is building. "
            "Leave one or the other out."
        )
    return "settlement" if has_options else kind


class Modeller:
    """Made before the points are labelled, so that a mistake in a settlement's files stops a run early."""

    def __init__(
        self, cloud: Cloud, kind: str, settlement: SettlementOptions, brief: Brief, name: str,
        succession: Succession | None = None,
    ) -> None:  # fmt: skip
        self._succession = succession
        self._cloud, self._kind, self._options, self._brief, self._name = cloud, kind, settlement, brief, name
        self._settler = self._new_settler() if kind == "settlement" else None

    def model(self, labels: Labels, spans: Sequence[slice], is_predicted: bool) -> Reconstruction:
        """`spans` are each scan's rows. Labels that were predicted come back corrected."""
        cloud, taken = self._cloud, Counter[str]()
        if self._kind == "auto":
            rows = sampled(len(cloud), 300_000)
            if is_settlement(spill.take(cloud.xyz_m, rows), spill.take(labels.concept_ids, rows)):
                self._settler = self._new_settler()

        def fit(cloud: Cloud, labels: Labels, spans: Sequence[slice]) -> Reconstruction:
            if self._settler:
                site, of_point, labels = self._settler.model(
                    cloud, spans, labels, is_predicted, self._name, self._brief
                )
                return Reconstruction(site, of_point, labels.concept_ids, labels.class_ids)
            return reconstruct(
                cloud, labels.concept_ids, labels.class_ids, labels.taxonomy, name=self._name, brief=self._brief,
                confidence=labels.confidence if is_predicted else None, taken=taken,
            )  # fmt: skip

        if len(cloud) <= current().fitted_points:
            found = fit(cloud, labels, spans)
        else:
            from hbim.pipeline.reducing import fitted_in_pieces

            found = fitted_in_pieces(cloud, labels, spans, fit, self._settler is not None)
        return replace(found, site=self._succession.hand_over(found.site)) if self._succession else found

    def _new_settler(self) -> Settler:
        from hbim.pipeline.settling import Settler  # A single building need not load it.

        return Settler(self._options, self._cloud, self._succession)
