"""Each building's footprint, volumes and passage, and the attributes that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.site import Value
from hbim.geometry.groups import median, quantile, rows_by, spread
from hbim.geometry.outlines import offset, polygons_in
from hbim.geometry.rasters import Raster, closed, from_nearest, grown, opened
from hbim.reconstruction.runs import wall_lengths
from hbim.settlement.footprints import largest, main_bearing, morphology, regular_outline, sturdy
from hbim.settlement.grids import Window, cells_in, window_about, windows
from hbim.settlement.plan import Plan
from hbim.settlement.roles import Role
from hbim.settlement.roofs import Roof, fit_roof
from hbim.settlement.rules import BUILDING
from hbim.settlement.splitting import Roofscape

_DEEPEST_EAVES_M = 0.8
_JOINT_M = 0.25  # Outlines that were drawn apart by less than twice this share a wall.
_LEAST_PART_M2 = 3.0
_POST_M = 1.2  # What is no longer than this is no wall.


@dataclass(frozen=True, slots=True)
class Volume:
    """A part of a building under one roof. `outline` is the roof's, and `taper` its top's size over its foot's."""

    outline: shapely.Polygon
    roof: Roof
    facets: list[shapely.Geometry]
    eaves_m: float
    top_m: float
    taper: float = 1.0


@dataclass(eq=False)
class House:
    """`outline` is that of the roofs and `footprint` that of the walls. Heights are local z."""

    outline: shapely.Polygon
    footprint: shapely.Polygon
    points: Ints
    near: Ints  # Points of other predicted classes, which are its own if they lie on its shell.
    volumes: list[Volume]
    ground_m: float
    base_m: float
    is_open_sided: bool = False
    passage: shapely.Geometry | None = None
    soffit_m: float = 0.0
    facts: dict[str, Value] = field(default_factory=dict)


def find_houses(plan: Plan, scape: Roofscape, is_doubted: Mask, given: Sequence[shapely.Polygon] = ()) -> list[House]:
    """The buildings, from north to south. Footprints that are `given` replace those found where they lie."""
    outlines, label = _outlines(plan, scape, given)
    wide = np.where(grown(label > 0, plan.raster.cells(0.6)), from_nearest(label, label > 0), 0)
    built, doubted = np.flatnonzero(plan.having(Role.BUILT)), np.flatnonzero(is_doubted)
    points, near = (rows_by(wide.ravel()[plan.cell[rows]] - 1, len(outlines)) for rows in (built, doubted))
    tree = shapely.STRtree(outlines)

    def house_of(row: int) -> House | None:
        if (outline := outlines[row]).is_empty:
            return None
        raster, window = window_about(plan.raster, outline)
        mask, is_given = label[window] == row + 1, row < len(given)
        if not mask.any():
            return None
        own = built[points[row]]
        footprint = outline
        if not is_given:
            block = offset(shapely.union_all(tree.geometries[tree.query(outline, "dwithin", 2 * _JOINT_M)]), _JOINT_M)
            eaves_m, whole = _eaves_m(plan, own, block), outline
            rim_m = plan.cell_m / 2  # The outermost cells are only partly roofed.
            footprint = outline = _tidy(whole.intersection(offset(block, -_JOINT_M - rim_m)))
            if eaves_m > rim_m:
                footprint = _tidy(whole.intersection(offset(block, -_JOINT_M - eaves_m)))
        if footprint.area < 0.5 * BUILDING.least_area_m2:
            return None
        ground_m = plan.ground_m[window][mask]
        volumes = _volumes(plan, scape, raster, window, mask, outline)
        house = House(
            outline, footprint, own, doubted[near[row]], volumes, median(ground_m), float(ground_m.min()) - 0.2
        )
        _look_beneath(plan, house, raster, window, mask)
        beside_m = (scape.roof_m[window] - plan.ground_m[window])[grown(mask, 3) & ~mask & (label[window] > 0)]
        row_m = float(quantile(beside_m, 0.75)[0]) if plan.is_sparse and len(beside_m) else 0.0
        house.facts = _facts(house, plan.is_sparse, row_m) | {
            "split_by": "your footprint" if is_given else "row" if plan.is_sparse else "roofs"
        }
        return house

    houses = filter(None, map(house_of, range(len(outlines))))
    return sorted(houses, key=lambda house: (-round(house.footprint.centroid.y / 10), house.footprint.centroid.x))


def _tidy(shape: shapely.Geometry) -> shapely.Polygon:
    return max(sturdy(shapely.simplify(shape, 0.04), 0.3), key=shapely.area, default=shapely.Polygon())


def _outlines(plan: Plan, scape: Roofscape, given: Sequence[shapely.Polygon]) -> tuple[list[shapely.Polygon], Ints]:
    """Outlines that do not overlap, the given ones first, and the roofed cells of each, from 1."""
    label, found = np.zeros(plan.raster.shape, np.int32), scape.building.copy()
    for number, outline in enumerate(given, 1):
        raster, window = window_about(plan.raster, outline)
        label[window][cells_in(raster, outline) & (found[window] > 0)] = number
    is_taken = grown(label > 0, plan.raster.cells(_DEEPEST_EAVES_M))
    is_mostly_taken = np.bincount(found.ravel(), is_taken.ravel()) > 0.6 * np.bincount(found.ravel())
    found[(label > 0) | is_mostly_taken[found]] = 0
    outlines = list(given)
    for number, raster, window in windows(plan.raster, found):
        outlines.append(largest(regular_outline(raster, found[window] == number)))
        label[window][found[window] == number] = len(outlines)
    tree = shapely.STRtree(outlines)
    for later, earlier in tree.query(tree.geometries, "intersects").T:
        if later > earlier and later >= len(given):
            outlines[later] = largest(outlines[later].difference(outlines[earlier]))
    is_lost = np.r_[False, shapely.area(outlines) < 0.5 * BUILDING.least_area_m2] if outlines else np.zeros(1, bool)
    return outlines, np.where(is_lost[label], 0, label)


def _eaves_m(plan: Plan, points: Ints, block: shapely.Geometry) -> float:
    """How far the walls stand in from the edge of the roofs, where they were seen."""
    wall_m = spread(plan.xyz_m[points[plan.at_eye[points]], :2], 200)
    if len(wall_m) <= 50:
        return 0.0
    inset_m = shapely.distance(block.boundary, shapely.points(wall_m)) - _JOINT_M
    inset_m = inset_m[inset_m < _DEEPEST_EAVES_M]
    return median(inset_m) if len(inset_m) > max(0.5 * len(wall_m), 50) else 0.0


def _volumes(
    plan: Plan, scape: Roofscape, raster: Raster, window: Window, mask: Mask, outline: shapely.Polygon
) -> list[Volume]:
    """Share the outline out, the highest volume first."""
    label, roof_m = np.where(mask, scape.volume[window], 0), scape.roof_m[window]
    numbers, sizes = np.unique(label[mask], return_counts=True)
    numbers = numbers[sizes >= min(plan.cells_of(2 * _LEAST_PART_M2), int(sizes.max()))]
    if len(numbers) == 1:
        return [_volume(plan, raster, label == numbers[0], roof_m, outline, plan.ground_m[window])]
    carried = from_nearest(label, np.isin(label, numbers))  # Past the outline, which then trims each part cleanly.
    carried[~grown(mask, 2)] = 0
    numbers = numbers[np.argsort([-median(roof_m[label == number]) for number in numbers])]
    bearing, left, volumes = main_bearing(shapely.get_coordinates(outline.exterior)), outline, []
    for number in numbers:
        part = left if number == numbers[-1] else left.intersection(regular_outline(raster, carried == number, bearing))
        for polygon in sturdy(shapely.simplify(part, 0.02), 0.3, _LEAST_PART_M2 / 3):
            volumes.append(_volume(plan, raster, label == number, roof_m, polygon, plan.ground_m[window]))
            left = left.difference(polygon)
    return volumes or [_volume(plan, raster, mask, roof_m, outline, plan.ground_m[window])]


def _volume(
    plan: Plan, raster: Raster, mask: Mask, roof_m: Floats, outline: shapely.Polygon, ground_m: Floats
) -> Volume:
    roof = fit_roof(raster, mask, roof_m, outline, 0.25 if plan.is_sparse else 0.12)
    facets = roof.facets(outline)
    heights_m, taper = roof.heights_m(shapely.get_coordinates(facets)), 1.0
    if np.ptp(heights_m) == 0 and heights_m[0] - median(ground_m[mask]) > 1.5 * np.sqrt(outline.area):
        # A tower's walls lean in, so seen from above they take up a part of its plan.
        share = np.count_nonzero(roof_m[mask] > heights_m[0] - 1.0) / np.count_nonzero(mask)
        taper = float(np.sqrt(share)) if share < 0.85 and not outline.interiors else 1.0
    return Volume(outline, roof, facets, float(heights_m.min()), float(heights_m.max()), taper)


def _look_beneath(plan: Plan, house: House, raster: Raster, window: Window, mask: Mask) -> None:
    """Find whether the building stands on posts, or lets a lane through."""
    is_walled = plan.is_walled[window]
    is_seen = plan.is_ground_seen[window]
    is_clear = closed(is_seen, 2) & ~is_walled
    rim = mask & grown(~mask)
    if is_clear[mask].mean() > 0.5 or plan.sees_walls:
        is_free = grown(is_seen & ~mask, 3)[rim]  # A wall that a neighbour hides says nothing.
        walled = grown(wall_lengths(is_walled) > raster.cells(_POST_M), raster.cells(1.0))[rim]
        house.facts["walled_share"] = share = round(float(walled[is_free].mean()) if is_free.any() else 1.0, 2)
        is_pointed = len(house.volumes[0].roof.planes) > 2
        if share < BUILDING.pavilion_walled_share and (is_pointed or is_clear[mask].mean() > 0.8):
            house.is_open_sided, house.footprint = True, house.outline
            return
    is_clear = opened(is_clear, raster.cells(0.4)) & grown(mask, 2)
    if not (is_clear & ~grown(~mask, 4)).any():
        return
    is_clear &= grown(is_clear & ~grown(~mask, 4), 6)
    core = offset(house.footprint, -0.6)
    through = [
        part
        for part in polygons_in(regular_outline(raster, is_clear), 2.0)
        if len(polygons_in(part.difference(core), 0.3)) >= 2
    ]
    over = house.points[plan.above_m[house.points] > BUILDING.headroom_m]
    if through and len(over):
        passage = shapely.union_all(through)
        over = spread(over, 20_000)
        over = over[shapely.contains_xy(offset(passage.intersection(core), -0.2), *plan.xyz_m[over, :2].T)]
        # Slivers belong to no volume, so a passage may lie under none.
        eaves_m = [volume.eaves_m for volume in house.volumes if volume.outline.intersects(passage)]
        if len(over) and eaves_m:
            house.passage, house.soffit_m = passage, min(float(np.quantile(plan.z_m[over], 0.1)), min(eaves_m) - 0.6)
            house.facts["headroom_m"] = round(house.soffit_m - median(plan.ground_m[window][is_clear & mask]), 2)


def _facts(house: House, is_in_row: bool, row_m: float) -> dict[str, Value]:
    main = max(house.volumes, key=lambda volume: (volume.outline.area > 0.15 * house.outline.area, volume.top_m))
    height_m = max(volume.top_m for volume in house.volumes) - house.ground_m
    box = np.diff(shapely.get_coordinates(shapely.oriented_envelope(house.footprint)), axis=0)
    east, north = max(box, key=np.linalg.norm)
    form, form_because = morphology(house.footprint)
    kind, because = _type(house, height_m, is_in_row, row_m)
    storeys = 1 if house.is_open_sided else max(round((main.eaves_m - house.ground_m) / BUILDING.storey_m), 1)
    return {
        "type": kind,
        "type_because": because,
        "height_m": round(height_m, 2),
        "eaves_m": round(main.eaves_m - house.ground_m, 2),
        "storeys": storeys,
        "storeys_because": f"assumed from {BUILDING.storey_m:g} m to a storey",
        "area_m2": round(house.footprint.area, 1),
        "morphology": form,
        "morphology_because": form_because,
        "roof": main.roof.form(main.outline, main.facets),
        "pitch_deg": round(main.roof.pitch_deg, 1),
        "orientation_deg": round(float(np.degrees(np.arctan2(east, north)))) % 180,
    } | house.facts


def _type(house: House, height_m: float, is_in_row: bool, row_m: float) -> tuple[str, str]:
    """A tall town house is no tower unless it rises well above `row_m`, the roofs that it touches."""
    side_m = np.sqrt(house.footprint.area)
    if height_m > max(BUILDING.watchtower_m, BUILDING.watchtower_slenderness * side_m, 1.5 * row_m):
        return "watchtower", f"{height_m:.1f} m high and {side_m:.1f} m across"
    if house.is_open_sided:
        return "landscape_pavilion", f"a roof with walls along {house.facts['walled_share']:.0%} of its outline"
    if house.passage:
        return "street_crossing", f"a lane runs through it with {house.facts['headroom_m']:.1f} m of headroom"
    least_m2 = BUILDING.setback_share * house.outline.area
    flat = [each for each in house.volumes if each.roof.pitch_deg < BUILDING.flat_roof_deg]
    for upper in (volume for volume in house.volumes if volume.outline.area >= least_m2):
        terraces = [each for each in flat if upper.eaves_m - each.top_m >= BUILDING.setback_rise_m]
        if not terraces or (terrace := shapely.union_all([each.outline for each in terraces])).area < least_m2:
            continue
        embraced = upper.outline.boundary.intersection(offset(terrace, 0.3)).length / upper.outline.length
        # A lean-to behind a pitched roof or a row house makes no stepped house.
        if embraced > (0.15 if any(each is upper for each in flat) and not is_in_row else 0.5):
            rise_m = upper.eaves_m - max(each.top_m for each in terraces)
            return "terraced", f"an upper floor stands {rise_m:.1f} m above a terrace of {terrace.area:.0f} m2"
    return "detached", f"one volume, {height_m:.1f} m high, with no set-back floor and no lane through it"
