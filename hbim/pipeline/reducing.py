"""Fit a site whose cloud is too large for memory: on reduced clouds, whole buildings at a time.

No cut passes through fabric, and the ground and plants are fitted once for the whole site, so no element is cut or
doubled. What is found returns to every point, and deviations are measured on the scan itself.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from hbim.clouds.store import Store, stored
from hbim.clouds.tables import Table, as_cloud, joined, merged, taken
from hbim.clouds.thinning import fitting_voxel
from hbim.clouds.whole import spacing_of, whole_of
from hbim.core import spill
from hbim.core.arrays import Array, Ints, Mask
from hbim.core.cloud import Cloud
from hbim.core.memory import give_back
from hbim.core.progress import step
from hbim.core.resources import current
from hbim.core.site import Element, Site
from hbim.core.threads import thread_map
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.voxels import voxelise
from hbim.pipeline.merging import joined_sites, remeasured
from hbim.reconstruction import Reconstruction
from hbim.segmentation.deciding import Labels
from hbim.taxonomy import Concept, concept, concepts

Fit = Callable[[Cloud, Labels, Sequence[slice]], Reconstruction]  # Given each scan's rows too.
Selection = Callable[[int], Mask]  # A bucket's grains that belong to a piece.

_GRAIN_M = 0.02  # The fitters use nothing finer.
_PLAN_CELL_M, _LEAST_BUILT_M2 = 0.5, 0.08
_APART_M, _AROUND_M = 1.0, 2.0
_COARSE_M = 0.08


def fitted_in_pieces(
    cloud: Cloud, labels: Labels, spans: Sequence[slice], fit: Fit, is_settlement: bool
) -> Reconstruction:
    """What `fit` makes of the cloud's reduced pieces. A settlement is always one piece."""
    ends = np.array([span.stop for span in spans])
    more = {"kind": spill.mapped(_kinds, labels.class_ids, labels.concept_ids), "confidence": labels.confidence}
    if len(spans) > 1:
        more["scan"] = spill.computed(
            lambda rows: np.searchsorted(ends, np.arange(rows.start, rows.stop), "right").astype(np.uint16), len(cloud)
        )
    with stored(cloud, whole_of(cloud, spacing_of(cloud), _GRAIN_M), _GRAIN_M, more) as store:
        fitter = _Fitter(store, labels, fit)
        if is_settlement or len(store) <= current().fitted_points:
            fitter.fit_piece(store.buckets, fitter.everything, lambda _: True, is_detailed=not is_settlement)
        else:
            fitter.fit_buildings_then_grounds()
        before, after, elements = store.spread([fitter.before, fitter.after, fitter.elements])
    class_ids, concept_ids = spill.zeros(len(cloud), np.uint16), spill.zeros(len(cloud), np.uint16)

    def settle(rows: slice) -> None:
        kinds, elements[rows] = _followed(
            more["kind"][rows], labels.confidence[rows], before[rows], after[rows], elements[rows]
        )
        class_ids[rows], concept_ids[rows] = kinds >> 16, kinds & 0xFFFF

    spill.each_block(settle, len(cloud))
    give_back()
    site = remeasured(joined_sites(fitter.sites), cloud, class_ids, concept_ids, elements)
    return Reconstruction(replace(site, notes=(*site.notes, *fitter.notes())), elements, concept_ids, class_ids)


def _kinds(class_ids: Ints, concept_ids: Ints) -> Ints:
    return class_ids.astype(np.uint32) << 16 | concept_ids


def _followed(own: Ints, confidence: Array, before: Ints, after: Ints, elements: Ints) -> tuple[Ints, Ints]:
    """Points' kinds and elements from those of the point that stood for them, which speaks only for its like."""
    kinds = np.where((own == before) & (confidence < 1), after, own)
    return kinds, np.where(kinds == after, elements, np.int32(-1))


def _concepts_that(test: Callable[[Concept], bool]) -> Mask:
    """For each id, whether it is a hub concept's that passes the test."""
    table = np.zeros(1 << 16, bool)
    table[[each.id for each in concepts().values() if test(each)]] = True
    return table


class _Fitter:
    """For each grain: its kind (class and concept in one number) `before` and `after` fitting, and its element."""

    def __init__(self, store: Store, labels: Labels, fit: Fit) -> None:
        self.store, self.taxonomy, self.fit = store, labels.taxonomy, fit
        self.before, self.after = spill.zeros(len(store), np.uint32), spill.zeros(len(store), np.uint32)
        self.elements, self.sites, self._coarsest_m = spill.zeros(len(store), np.int32), list[Site](), 0.0
        for bucket in store.buckets:
            rows = self._rows(bucket)
            self.before[rows] = self.after[rows] = store.read(bucket, "kind")["kind"]
            self.elements[rows] = -1
            spill.release()

    def everything(self, bucket: int) -> Mask:
        return np.ones(len(self.before[self._rows(bucket)]), bool)

    def notes(self) -> list[str]:
        if self._coarsest_m < _COARSE_M:
            return []
        note = f"A building too large to fit whole was fitted to points {self._coarsest_m:.2f} m apart."
        logging.getLogger(__name__).warning("%s Small elements may be missing. More --memory allows more detail.", note)
        return [note]

    def fit_buildings_then_grounds(self) -> None:
        piece_of, buckets_of = self._pieces()
        if not buckets_of:
            self.fit_piece(self.store.buckets, self.everything, lambda _: True, is_detailed=False)
            return
        is_grounds = _concepts_that(lambda each: not each.is_fabric)
        with step("Fitting the buildings", len(buckets_of)) as advance:
            for number, buckets in enumerate(buckets_of):
                self.fit_piece(
                    buckets,
                    lambda bucket, number=number: piece_of[self._rows(bucket)] == number,  # type: ignore[misc]
                    lambda element: concept(element.concept_id).is_fabric,
                )
                advance()

        def is_left(bucket: int) -> Mask:
            rows = self._rows(bucket)
            return is_grounds[self.after[rows] & 0xFFFF] & (self.elements[rows] < 0)

        self.fit_piece(self.store.buckets, is_left, lambda element: is_grounds[element.concept_id], False, False)

    def fit_piece(
        self,
        buckets: Sequence[int],
        select: Selection,
        keeps: Callable[[Element], bool],
        is_detailed: bool = True,
        corrects: bool = True,
    ) -> None:
        """Fit the selected grains, thinned until they fit, and keep some of the elements."""
        give_back()
        count = sum(int(select(bucket).sum()) for bucket in self._visit(buckets))
        if count == 0:
            return
        size_m, count = fitting_voxel(
            lambda size_m: sum(len(table["kind"]) for _, _, table, _ in self._reduced(buckets, select, size_m)),
            count, current().fitted_points, max(_GRAIN_M, self.store.whole.spacing_m),
        )  # fmt: skip
        self._coarsest_m = max(self._coarsest_m, size_m * is_detailed)
        table = joined([table for _, _, table, _ in self._reduced(buckets, select, size_m)])
        order = np.argsort(table.get("scan", np.zeros(count, np.uint16)), kind="stable")
        cloud, more = as_cloud(taken(table, order), self.store.frame)
        del table
        ends = np.cumsum(np.bincount(more["scan"])).tolist() if "scan" in more else [count]
        class_ids, concept_ids = (more["kind"] >> 16).astype(np.uint16), more["kind"].astype(np.uint16)
        labels = Labels(self.taxonomy, class_ids, concept_ids, more["confidence"])
        found = self.fit(cloud, labels, [slice(*span) for span in pairwise([0, *ends]) if span[1] > span[0]])

        is_kept = np.array([keeps(element) for element in found.site.elements], bool)
        first = sum(len(site.elements) for site in self.sites)
        renumbered = np.append(np.where(is_kept, first + np.cumsum(is_kept) - 1, -1), -1).astype(np.int32)
        kept = tuple(element for element, is_in in zip(found.site.elements, is_kept) if is_in)
        self.sites.append(replace(found.site, elements=kept, buildings=found.site.buildings if corrects else ()))
        after = _kinds(found.class_ids, found.concept_ids) if corrects else more["kind"]
        row_of = np.argsort(order, kind="stable")
        start, elements = 0, renumbered[found.element_of_point]
        for rows, confidence, table, member in self._reduced(buckets, select, size_m):
            stand_in = row_of[start + member]
            self.after[rows], self.elements[rows] = _followed(
                self.after[rows], confidence, more["kind"][stand_in], after[stand_in], elements[stand_in]
            )
            start += len(table["kind"])

    def _rows(self, bucket: int) -> slice:
        return self.store.rows_of(range(bucket, bucket + 1))

    def _visit(self, buckets: Sequence[int]) -> Iterator[int]:
        for some in spill.blocks(len(buckets), 8):
            yield from buckets[some]

    def _reduced(
        self, buckets: Sequence[int], select: Selection, size_m: float
    ) -> Iterator[tuple[Ints, Array, Table, Ints]]:
        """By bucket: the selected grains, their confidence, the points that stand for them, and which for each."""

        def reduced(bucket: int) -> tuple[Ints, Array, Table, Ints]:
            rows, chosen = self._rows(bucket), np.flatnonzero(select(bucket))
            table = taken(self.store.read(bucket) | {"kind": self.after[rows]}, chosen)
            if not (size_m and len(chosen)):
                return rows.start + chosen, table["confidence"], table, np.arange(len(chosen))
            voxels = voxelise(table["xyz_m"], size_m)
            return rows.start + chosen, table["confidence"], merged(table, voxels, ()), voxels.of_member

        for some in spill.blocks(len(buckets), 4):
            yield from thread_map(reduced, buckets[some])

    def _pieces(self) -> tuple[Ints, list[list[int]]]:
        """Each grain's piece, or -1 far from all fabric, and each piece's buckets. A piece is some whole buildings."""
        store, is_built = self.store, _concepts_that(lambda each: each.is_fabric and each.shape != "none")
        least = max(_LEAST_BUILT_M2 / max(store.whole.spacing_m, _GRAIN_M) ** 2, 2)
        cell_of = spill.zeros(len(store), np.int32)

        def plan(bucket: int) -> tuple[Array, Ints, Mask]:
            table = store.read(bucket, "xyz_m", "kind")
            plan_m = table["xyz_m"] * np.array([1, 1, 0], np.float32)
            cells = voxelise(plan_m, _PLAN_CELL_M)
            cell_of[self._rows(bucket)] = cells.of_member
            return cells.means(plan_m), cells.counts, cells.reduce(is_built[table["kind"] & 0xFFFF]) >= least

        plans = [each for some in spill.blocks(len(store.buckets), 8) for each in thread_map(plan, store.buckets[some])]
        starts = np.r_[0, np.cumsum([len(each[0]) for each in plans])]
        centres_m, held, built = map(np.concatenate, zip(*plans))
        if not built.any():
            return cell_of, []
        nearest = KDTree(centres_m[built]).query(centres_m, distance_upper_bound=_AROUND_M)[1]
        building = np.append(connected_clusters(centres_m[built], _APART_M), -1)[nearest]
        # Buildings are numbered along a space-filling curve, so neighbours share a piece.
        piece_of_building, load = [0], 0.0
        for size in np.bincount(building + 1, held)[1:].tolist():
            is_full = load > 0 and load + size > current().fitted_points
            piece_of_building.append(piece_of_building[-1] + is_full)
            load = size if is_full else load + size
        piece_of_cell = np.array([*piece_of_building[1:], -1], np.int32)[building]
        buckets_of: list[list[int]] = [[] for _ in range(piece_of_building[-1] + 1)]
        for bucket in self._visit(store.buckets):
            pieces = piece_of_cell[starts[bucket] : starts[bucket + 1]]
            cell_of[self._rows(bucket)] = pieces[cell_of[self._rows(bucket)]]
            for piece in np.unique(pieces[pieces >= 0]).tolist():
                buckets_of[piece].append(bucket)
        return cell_of, buckets_of
