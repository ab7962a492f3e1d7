"""Whole scenes from a seed: a few buildings scanned inside and out, a hamlet from a drone, a town from the air."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from hbim.synthetic.finishes import finish
from hbim.synthetic.grounds import Plot, Terrain, boundary, clutter, rock, shrubs, tree
from hbim.synthetic.houses import House, Style, hall
from hbim.synthetic.scanning import GeneratedScan, Instruments, scan
from hbim.synthetic.sketch import Sketch, box

_SHELL = Style(is_masonry=True, has_interior=False, is_glass_seen=True, most_storeys=2)


def buildings(seed: int, spacing_m: float = 0.04) -> GeneratedScan:
    """One or two masonry, timber or modern buildings with their rooms and grounds, from tripods and a drone."""
    sketch = Sketch(seed)
    terrain, instruments = _build(sketch, sketch.pick(1, 1, 2), spacing_m)
    built = shapely.union_all([plot.footprint for plot in terrain.plots])
    area = built.convex_hull.buffer(sketch.between(2.5, 7))
    for x_m, y_m in shapely.get_coordinates(built.buffer(sketch.between(2, 5)).simplify(1).segmentize(5)):
        sketch.station(x_m, y_m, float(terrain.height_m(np.array([[x_m, y_m]]))[0]) + 1.6)
    _landscape(sketch, terrain, area, step_m=0.4, things_per_m2=sketch.pick(0, 0.01, 0.03, 0.06), tallest_m=7)
    return scan(sketch, area, replace(instruments, looks=sketch.pick(0, 4, 4, 5)))


def interior(seed: int, spacing_m: float = 0.04) -> GeneratedScan:
    """A room, or a few, scanned from inside only."""
    sketch = Sketch(seed)
    terrain, instruments = _build(sketch, 1, spacing_m)
    first = sketch.rng.integers(len(sketch.stations_m))
    sketch.stations_m = sketch.stations_m[first - first % 2 :][: sketch.pick(2, 2, 4, 8)]
    return scan(sketch, terrain.plots[0].footprint.buffer(-0.05), instruments)


def _build(sketch: Sketch, count: int, spacing_m: float) -> tuple[Terrain, Instruments]:
    """Buildings with rooms, and tripods to suit them."""
    is_masonry = sketch.chance(0.5)
    is_glass_seen = sketch.chance(0.5 if is_masonry else 0.15)
    style = Style(is_masonry, has_interior=True, is_glass_seen=is_glass_seen, most_storeys=sketch.pick(1, 2, 2, 3))
    terrain = Terrain(sketch, sketch.pick(0.0, 0.01, 0.03, 0.08))
    _terrace(sketch, terrain, style, (0.0, 0.0), 0.0, count, has_yard=is_masonry)
    wear = sketch.between(0.3, 1.3) if is_masonry else sketch.pick(0, 0, 0.4)
    return terrain, Instruments(spacing_m, sketch.pick(0.001, 0.003, 0.006), 0, 55, sketch.between(5, 15), wear)


def hamlet(seed: int, spacing_m: float = 0.06) -> GeneratedScan:
    """Houses on a hillside, photographed from a drone."""
    sketch = Sketch(seed)
    terrain = Terrain(sketch, sketch.pick(0.03, 0.15, 0.25, 0.35))
    area = _settle(sketch, terrain, [_SHELL] * 3, side_m=38, tallest_m=10)
    return scan(sketch, area, Instruments(spacing_m, sketch.pick(0.004, 0.012), 6, 55, 0, sketch.between(0.8, 2)))


def town(seed: int, spacing_m: float = 0.35) -> GeneratedScan:
    """Large buildings, row houses, sheds and trees, scanned from an aircraft."""
    sketch = Sketch(seed)
    terrain = Terrain(sketch, sketch.pick(0.0, 0.003, 0.01, 0.03, 0.12))
    large, houses, sheds = (
        replace(_SHELL, most_storeys=storeys, widths_m=widths_m)
        for storeys, widths_m in ((4, (10, 22)), (4, (4.5, 10)), (1, (2.5, 5)))
    )
    styles = [large] * sketch.pick(0, 2, 5) + [houses] * sketch.pick(15, 60, 200) + [sheds] * sketch.pick(10, 60, 150)
    area = _settle(sketch, terrain, styles, side_m=110, tallest_m=20)
    # An aircraft's pulses go deep into foliage.
    sketch.parts = [
        replace(part, finish=replace(part.finish, fuzz_m=3 * part.finish.fuzz_m + 0.2, is_opaque=False))
        if part.concept == "vegetation" and part.finish.fuzz_m and sketch.chance(0.8)
        else part
        for part in sketch.parts
    ]
    return scan(sketch, area, Instruments(spacing_m, sketch.between(0.01, 0.03), 2, sketch.between(5, 25), 0, 1))


def _settle(sketch: Sketch, terrain: Terrain, styles: list[Style], side_m: float, tallest_m: float) -> shapely.Polygon:
    """Try a row of each style at a random place, and return the area to scan."""
    for style in styles:
        corner_m = (sketch.between(0.15, 0.85) * side_m, sketch.between(0.15, 0.85) * side_m)
        turn_deg = sketch.pick(0, 90, 180, 270) + sketch.pick(0, 0, sketch.between(-45, 45))
        count = sketch.pick(1, 2, 2 * style.most_storeys - 1 if style.widths_m[0] < 10 else 1)
        _terrace(sketch, terrain, style, corner_m, turn_deg, count, has_yard=False)
    plots = (plot.footprint.buffer(3) for plot in terrain.plots)
    area = shapely.union_all([shapely.box(0, 0, side_m, side_m), *plots])
    _landscape(sketch, terrain, area, side_m / 100, sketch.between(0.002, 0.025), tallest_m)
    return area


def _terrace(
    sketch: Sketch,
    terrain: Terrain,
    style: Style,
    corner_m: tuple[float, float],
    turn_deg: float,
    count: int,
    has_yard: bool,
) -> None:
    """Buildings side by side, for as long as the land is free."""
    along_m, earlier = 0.0, list(terrain.plots)
    for _ in range(count):
        width_m = sketch.between(*style.widths_m)
        length_m, is_gable_on = width_m + sketch.between(0, 0.7 * style.widths_m[1]), sketch.chance(0.3)
        along_m += width_m if is_gable_on else length_m
        with (
            sketch.at(*corner_m, 0, turn_deg),
            sketch.at(along_m - length_m * (not is_gable_on), sketch.between(-1, 1), 0, 90 * is_gable_on),
        ):
            outline_m = sketch.placed(np.array([(0, 0, 0), (length_m, 0, 0), (length_m, width_m, 0), (0, width_m, 0)]))
            footprint = shapely.Polygon(outline_m[:, :2])
            if any(footprint.distance(plot.footprint) < 1.5 for plot in earlier):
                return
            level_m = float(terrain.natural_m(outline_m[:, :2]).mean())
            terrain.plots.append(Plot(footprint, level_m))
            with sketch.at(0, 0, level_m + sketch.between(0.03, 0.25)):
                if sketch.chance(0.12) and width_m > 4.5:
                    hall(sketch, length_m, width_m)
                else:
                    House(sketch, style, length_m, width_m).draw()
                if has_yard and not is_gable_on and sketch.chance(0.3):
                    _yard(sketch, length_m)


def _yard(sketch: Sketch, length_m: float) -> None:
    """A walled court in front of a building."""
    deep_m, thick_m = sketch.between(4, 8), sketch.between(0.4, 0.9)
    walls = box((0, length_m), (-deep_m, 0), (-3, sketch.between(1.5, 5.5)))
    gate = box((length_m / 2 - 1, length_m / 2 + 1), (-deep_m - 1, -1), (-4, 2.6))
    court = box((thick_m, length_m - thick_m), (thick_m - deep_m, 1), (-4, 9))
    sketch.add(walls - court - gate, "wall", finish(sketch.rng, "plaster", "stone"))
    sketch.station(length_m / 2, -deep_m / 2, 1.6)


def _landscape(
    sketch: Sketch, terrain: Terrain, area: shapely.Polygon, step_m: float, things_per_m2: float, tallest_m: float
) -> None:
    terrain.draw(sketch, area, step_m)
    free = area.difference(shapely.union_all([plot.footprint for plot in terrain.plots]).buffer(2.5))
    low_m, high_m = np.reshape(area.bounds, (2, 2))
    xy_m = sketch.rng.uniform(low_m, high_m, (round(things_per_m2 * np.prod(high_m - low_m)), 2))
    xy_m = xy_m[shapely.contains_xy(free, *xy_m.T)]
    trees: Callable[[Sketch], None] = partial(tree, tallest_m=tallest_m)
    for (x_m, y_m), z_m in zip(xy_m, terrain.height_m(xy_m)):
        with sketch.at(x_m, y_m, z_m, sketch.between(0, 360)):
            sketch.pick(trees, trees, trees, shrubs, shrubs, shrubs, shrubs, rock, boundary, clutter)(sketch)
