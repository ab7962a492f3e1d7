"""Where the things of a site stand, and which things of two runs stand in the same place."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Shape
from hbim.core.site import Building, Element, Section, Site, Space, Stead, Storey
from hbim.geometry.solids import mesh_of
from hbim.taxonomy import concept

_MARGIN_M = 0.15  # Without it, a thin thing that moved by its own thickness would share nothing with itself.
_LEVEL_M = 0.6
_LEAST_SHARE = 0.5  # Of the two things' mean volume.


def steads_of(site: Site) -> list[Stead]:
    """One for each GlobalId of an element, section, building, storey or room."""
    origin_m, datum_m = np.array(site.frame.origin_m[:2]), site.frame.origin_m[2]

    def stead(
        thing: Element | Section | Building | Storey | Space, plan: shapely.Geometry, base_m: float, top_m: float
    ) -> Stead:
        kind = concept(thing.concept_id).key if isinstance(thing, Element) else type(thing).__name__
        grown = shapely.buffer(shapely.simplify(plan, 0.02), _MARGIN_M, quad_segs=1)
        ring = shapely.get_exterior_ring(grown if grown.geom_type == "Polygon" else grown.convex_hull)
        outline_m = (shapely.get_coordinates(ring)[:-1] + origin_m).round(3)
        heights_m = round(base_m + datum_m - _MARGIN_M, 3), round(top_m + datum_m + _MARGIN_M, 3)
        return Stead(thing.global_id, thing.name, kind, outline_m, *heights_m)

    # A section shares its id with its element. It is matched in plan only, as is a building.
    sections = site.settlement.sections if site.settlement else ()
    found = {each.global_id: stead(each, shapely.Polygon(each.outline_m[0]), -datum_m, -datum_m) for each in sections}
    plans_on = defaultdict(list)
    for element in (each for each in site.elements if each.global_id not in found):
        plan, base_m, top_m = _prism(element.shapes)
        found[element.global_id] = stead(element, plan, base_m, top_m)
        plans_on[element.storey].append(plan)
    for building in site.buildings:
        plans = [plan for storey in building.storeys for plan in plans_on[storey.global_id]]
        if not (building.footprint_m or plans):
            continue
        plan = (
            shapely.Polygon(building.footprint_m[0])
            if building.footprint_m
            else shapely.GeometryCollection(plans).convex_hull
        )
        found[building.global_id] = stead(building, plan, -datum_m, -datum_m)
        for storey in building.storeys:
            found[storey.global_id] = stead(storey, plan, storey.elevation_m - _LEVEL_M, storey.elevation_m + _LEVEL_M)
            found |= {space.global_id: stead(space, *_prism([space.shape])) for space in storey.spaces}
    return list(found.values())


def _prism(shapes: Sequence[Shape]) -> tuple[shapely.Geometry, float, float]:
    xyz_m = mesh_of(shapes).vertices_m
    return shapely.convex_hull(shapely.linestrings(xyz_m[:, :2])), float(xyz_m[:, 2].min()), float(xyz_m[:, 2].max())


def coinciding(earlier: Sequence[Stead], later: Sequence[Stead]) -> dict[str, Stead]:
    """By a later GlobalId, the earlier thing of its kind that mostly coincides with it: one to one, the best first."""
    kinds = defaultdict[str, tuple[list[Stead], list[Stead]]](lambda: ([], []))
    for side, steads in enumerate((earlier, later)):
        for each in steads:
            kinds[each.kind][side].append(each)
    pairs, given = dict[str, Stead](), set[str]()
    for old, new in filter(all, kinds.values()):
        for old_row, new_row in _best_first(old, new):
            if old[old_row].global_id not in given and new[new_row].global_id not in pairs:
                pairs[new[new_row].global_id] = old[old_row]
                given.add(old[old_row].global_id)
    return pairs


def _best_first(old: Sequence[Stead], new: Sequence[Stead]) -> Iterator[Ints]:
    (old_plans, old_m, old_m2), (new_plans, new_m, new_m2) = _arrays(old), _arrays(new)
    tree, found = shapely.STRtree(old_plans), []
    for start in range(0, len(new), 256):  # In a tall building every plan lies over many others.
        b, a = tree.query(new_plans[start : start + 256])
        b = b + start
        height_m = np.minimum(old_m[a, 1], new_m[b, 1]) - np.maximum(old_m[a, 0], new_m[b, 0])
        mean_m3 = (old_m2[a] * (old_m[a, 1] - old_m[a, 0]) + new_m2[b] * (new_m[b, 1] - new_m[b, 0])) / 2
        may = height_m * np.minimum(old_m2[a], new_m2[b]) > _LEAST_SHARE * mean_m3
        a, b = a[may], b[may]
        shares = shapely.area(shapely.intersection(old_plans[a], new_plans[b])) * height_m[may] / mean_m3[may]
        found.append((a, b, shares.round(6)))
    a, b, shares = map(np.concatenate, zip(*found))
    order = np.lexsort((b, a, -shares))
    return iter(np.column_stack([a, b])[order[shares[order] > _LEAST_SHARE]])


def _arrays(steads: Sequence[Stead]) -> tuple[Floats, Floats, Floats]:
    """Their plans, their bases and tops, and their areas."""
    rows = np.repeat(np.arange(len(steads)), [len(each.outline_m) for each in steads])
    rings = shapely.linearrings(np.concatenate([each.outline_m for each in steads]), indices=rows)
    plans = shapely.make_valid(shapely.polygons(rings))  # Rounding may have made a ring touch itself.
    return plans, np.array([(each.base_m, each.top_m) for each in steads]), shapely.area(plans)
