"""Chosen buildings of a settlement, reconstructed in full."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import shapely

from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.ids import global_id
from hbim.core.site import Building, Site
from hbim.reconstruction import Reconstruction
from hbim.reconstruction.survey import tallies_of
from hbim.settlement.places import Directory, shape_of
from hbim.settlement.roles import Role, among, roles_of

_MARGIN_M = 0.9


def with_detail(
    site: Site, of_point: Ints, codes: Iterable[str], cloud: Cloud, concept_ids: Ints, class_ids: Ints,
    fit: Callable[[Ints, Ints], Reconstruction],
) -> tuple[Site, Ints]:  # fmt: skip
    """The site with each building's shell replaced by its elements.

    `fit` reconstructs some rows of the cloud, and also gets the rows of all that is near them, as context.
    """
    places = map(Directory(site).named, codes)
    for building in {place.global_id: place for place in places}.values():
        if not isinstance(building, Building):
            raise HbimError(
                f"--detail takes buildings, and {building.name} is not one. Give a code that starts with B."
            )
        levels, outline = {storey.global_id for storey in building.storeys}, shape_of(building)
        is_shell = np.array([*(each.storey in levels for each in site.elements), False])
        low_m, high_m = np.reshape(outline.buffer(5).bounds, (2, 2))
        near = np.flatnonzero(((cloud.xyz_m[:, :2] > low_m) & (cloud.xyz_m[:, :2] < high_m)).all(axis=1))
        is_inside, is_close = (
            shapely.contains_xy(outline.buffer(m), *cloud.xyz_m[near, :2].T) for m in (-0.3, _MARGIN_M)
        )
        roles = roles_of(concept_ids[near])
        is_free = (is_close & (roles == Role.BUILT)) | (is_inside & among(roles, Role.STAIR, Role.THING))
        rows = near[is_shell[of_point[near]] | (is_free & (of_point[near] < 0))]
        found = fit(rows, near)
        if not found.site.elements:
            raise HbimError(
                f"No element could be fitted to {building.name}: it has too few points. Leave it out of --detail."
            )
        storeys = max(found.site.buildings, key=lambda each: len(each.storeys), default=building).storeys
        storeys = tuple(replace(each, name=f"{building.name} level {k}") for k, each in enumerate(storeys))
        rooms = {room.global_id for storey in storeys for room in storey.spaces}
        own = {storey.global_id for storey in storeys}
        taken = {each.global_id for each in site.elements}  # A party wall may be fitted for both neighbours.
        guids = {
            each.global_id: global_id(each.global_id, building.global_id) if each.global_id in taken else each.global_id
            for each in found.site.elements
        }
        fitted = [
            replace(
                each,
                global_id=guids[each.global_id],
                host=guids.get(each.host or ""),
                storey=each.storey if each.storey in own else storeys[0].global_id,
                spaces=tuple(room for room in each.spaces if room in rooms),
                component=each.component and f"{building.name} {each.component}",
            )
            for each in found.site.elements
        ]
        kept = [each for each, is_gone in zip(site.elements, is_shell) if not is_gone]
        of_point = np.append(np.where(is_shell[:-1], -1, np.cumsum(~is_shell[:-1]) - 1), -1).astype(np.int32)[of_point]
        of_point[rows] = np.where(found.element_of_point < 0, -1, found.element_of_point + len(kept))
        detailed = replace(building, storeys=storeys, facts={**building.facts, "detailed": True})
        buildings = tuple(detailed if each.global_id == building.global_id else each for each in site.buildings)
        site = replace(site, buildings=buildings, elements=(*kept, *fitted))
    return replace(site, tallies=tallies_of(class_ids, concept_ids, of_point)), of_point
