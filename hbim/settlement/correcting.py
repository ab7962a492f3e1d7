"""Predicted labels, corrected by the terrain and the buildings that were found from them."""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.site import Element
from hbim.geometry.eigen import SPREAD, moments_by, planes_of
from hbim.geometry.rasters import from_nearest, grown
from hbim.geometry.voxels import voxelise
from hbim.settlement.grids import cells_in, patches, window_about
from hbim.settlement.plan import Plan
from hbim.settlement.roles import GROUND, Role, among, roles_of
from hbim.taxonomy import Taxonomy, concept, concept_named, hub, map_ids

_ON_TERRAIN_M = (0.06, 0.2)
_OVERHANG_M = 0.5
_FOOT_M = 0.3
_STONE_SHARE = 0.4
_HIGHEST_RUIN_M = 5.0


class Relabelling:
    """Each point's concept and class, and whether geometry may change them. The given arrays are not altered."""

    def __init__(self, concept_ids: Ints, class_ids: Ints, confidence: Floats | None, taxonomy: Taxonomy) -> None:
        self.concept_ids, self.class_ids, self.taxonomy = concept_ids.copy(), class_ids.copy(), taxonomy
        self.confidence, self._classes = confidence, dict[str, int]()
        self.is_open = np.zeros(len(class_ids), bool) if confidence is None else confidence < 1  # 1 marks the user's.

    def class_of(self, key: str) -> int:
        """The class of a concept in the taxonomy."""
        if key not in self._classes:
            self._classes[key] = int(map_ids(np.array([concept_named(key).id]), hub(), self.taxonomy, warn=False)[0])
        return self._classes[key]

    def give(self, points: Ints | Mask, key: str) -> None:
        """Label the points by a concept, unless the taxonomy has no class for it."""
        if (class_id := self.class_of(key)) != self.taxonomy.unlabelled_id:
            self.concept_ids[points], self.class_ids[points] = concept_named(key).id, class_id

    def of_shape(self, *shapes: str) -> Mask:
        """The points whose concepts are modelled by one of the shapes."""
        present = np.flatnonzero(np.bincount(self.concept_ids))
        return np.isin(self.concept_ids, [each for each in present if each and concept(int(each)).shape in shapes])


def correct_by_plan(plan: Plan, is_roofed: Mask, footprints: Sequence[shapely.Polygon], labels: Relabelling) -> Array:
    """What lies on the terrain is ground, and what stands clear of every roof is no building. Returns the new roles."""
    before, is_open = labels.concept_ids.copy(), labels.is_open & (plan.role != Role.IGNORED)
    roles = roles_of(before)
    is_housed = is_roofed.copy()
    for footprint in footprints:
        raster, window = window_about(plan.raster, footprint)
        is_housed[window] |= cells_in(raster, footprint)
    is_clear = ~grown(is_housed, plan.raster.cells(_OVERHANG_M)).ravel()[plan.cell]
    # From the air nothing shows of a floor or of steps, so low fabric is the ground there too.
    is_fabric = among(roles, Role.BUILT, Role.STAIR) if plan.is_sparse else roles == Role.BUILT
    is_astray = is_open & is_clear & (is_fabric | (labels.of_shape("railing") & plan.is_sparse))
    is_wall, is_deck, is_stone = labels.of_shape("wall"), labels.of_shape("roof", "slab"), is_open & _is_stone(plan)
    labels.give(is_astray, "other")
    labels.give(is_astray & is_deck & _is_outcrop(plan), "rock")
    labels.give((is_astray & is_wall) | (is_stone & is_clear), "boundary_wall")
    labels.give(is_stone & ~is_clear, "wall")

    is_low = is_open & (np.abs(plan.above_m) < np.clip(plan.spacing_m / 2, *_ON_TERRAIN_M))
    is_low &= (is_fabric & (is_clear | plan.is_sparse)) | among(roles, Role.PLANT, Role.THING)
    ground = np.flatnonzero(among(roles, *GROUND) & plan.having(*GROUND))
    if len(ground):
        sample = np.full(plan.raster.shape, -1)
        sample.flat[plan.cell[ground]] = ground
        nearest = from_nearest(sample, sample >= 0).ravel()[plan.cell[is_low]]
        labels.concept_ids[is_low], labels.class_ids[is_low] = before[nearest], labels.class_ids[nearest]
    return np.where(labels.concept_ids != before, roles_of(labels.concept_ids), plan.role)


def may_be_shell(plan: Plan, labels: Relabelling) -> Mask:
    """The points of other classes that a wall or a roof takes if they lie on it."""
    return labels.is_open & plan.having(Role.PLANT, Role.THING, Role.FENCE, Role.LAND) & (plan.above_m > _FOOT_M)


def correct_by_shells(parts: Iterable[tuple[Element, Ints]], whole: str | None, labels: Relabelling) -> None:
    """Points on a shell take its class, or the concept `whole`. Those of its doors, steps and the like keep theirs."""
    is_foreign = labels.is_open & ~among(roles_of(labels.concept_ids), Role.BUILT, Role.STAIR)
    is_foreign &= labels.concept_ids != concept_named("railing").id
    for element, points in parts:
        labels.give(points[is_foreign[points]], whole or concept(element.concept_id).key)


def _is_outcrop(plan: Plan) -> Mask:
    """Smooth rock is taken for a roof, but the ground runs on into it. From the air, so it does into a car."""
    if plan.is_sparse:
        return np.zeros(len(plan.role), bool)
    top_m = plan.top_m(plan.role != Role.IGNORED)
    is_seen = np.isfinite(top_m)
    patch = patches(top_m, is_seen, 1.5 * plan.cell_m) + 1
    is_land = np.bincount(patch.ravel(), plan.is_ground_seen.ravel()) > 0.5 * np.bincount(patch.ravel())
    return (is_seen & is_land[patch]).ravel()[plan.cell]


def _is_stone(plan: Plan) -> Mask:
    """Rubble is taken for foliage. Unlike leaves it is grey, and unlike bare twigs it is a surface."""
    is_stone, plants = np.zeros(len(plan.role), bool), np.flatnonzero(plan.having(Role.PLANT, Role.THING))
    if plan.is_grey is None or plan.is_sparse or len(plants) == 0:
        return is_stone
    xyz_m = plan.xyz_m[plants]
    voxels = voxelise(xyz_m, max(0.4, 5 * plan.spacing_m))
    _, wide_m, thick_m = planes_of(moments_by(xyz_m, voxels.of_member, len(voxels)))[:, SPREAD].T
    grey, solid, every = (
        ndimage.uniform_filter(plan.count(points).astype(np.float32), plan.raster.cells(1.4) | 1)
        for points in (plants[plan.is_grey[plants]], plants[(thick_m < 0.6 * wide_m)[voxels.of_member]], plants)
    )
    is_low = plan.top_m(plan.having(Role.PLANT)) - plan.ground_m < _HIGHEST_RUIN_M
    is_stone[plants] = ((grey > _STONE_SHARE * every) & (solid > 0.5 * every) & is_low).ravel()[plan.cell[plants]]
    return is_stone & (plan.role == Role.PLANT)
