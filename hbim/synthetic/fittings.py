"""Furniture, stairs, railings and colonnades."""

import numpy as np
from manifold3d import Manifold

from hbim.synthetic.finishes import finish
from hbim.synthetic.sketch import Range, Sketch, box, post, prism, spaced, union


def furnish(sketch: Sketch, x_m: Range, y_m: Range, pieces: int) -> None:
    """Stand furniture on z = 0: cupboards and beds against the walls, tables in the open."""
    sides = [(x_m[0], y_m[0], 0), (x_m[1], y_m[0], 90), (x_m[1], y_m[1], 180), (x_m[0], y_m[1], 270)]
    for number in sketch.rng.permutation(8)[:pieces]:
        (x, y, turn_deg), look = sides[number % 4], finish(sketch.rng, "timber", "paint")
        length_m, depth_m = np.ptp([x_m, y_m], axis=1)[:: -1 if number % 2 else 1]
        width_m = min(sketch.between(0.6, 2.4), length_m / 2)
        start_m = sketch.between(0, length_m / 2 - width_m) + length_m / 2 * (number // 4)
        is_free = sketch.chance(0.3) and depth_m > 3
        with sketch.at(x, y, 0, turn_deg), sketch.at(start_m, sketch.between(1, depth_m - 2) if is_free else 0.03):
            piece = (
                _table(sketch, width_m)
                if is_free
                else sketch.pick(_cupboard, _cupboard, _seat, _table, _jars)(sketch, width_m)
            )
            sketch.add(piece, "furniture", look)


def _legged(x_m: Range, y_m: Range, top_m: float) -> Manifold:
    legs = [post(x, y, (0, top_m), 0.03) for x in np.add(x_m, (0.05, -0.05)) for y in np.add(y_m, (0.05, -0.05))]
    return union([*legs, box(x_m, y_m, (top_m - 0.06, top_m))])


def _table(sketch: Sketch, width_m: float) -> Manifold:
    depth_m = sketch.between(0.6, 1.1)
    parts = [_legged((0, width_m), (0, depth_m), sketch.between(0.5, 0.85))]
    for x in np.arange(0.1, width_m - 0.4, 0.65)[: sketch.pick(0, 2, 4)]:
        parts.append(_legged((x, x + 0.42), (depth_m, depth_m + 0.42), 0.45))
        parts.append(box((x, x + 0.42), (depth_m + 0.38, depth_m + 0.42), (0.45, 0.9)))
    return union(parts)


def _cupboard(sketch: Sketch, width_m: float) -> Manifold:
    depth_m, height_m = sketch.between(0.35, 0.65), sketch.pick(0.9, sketch.between(0.5, 1.2), sketch.between(1.6, 2.2))
    body = box((0, width_m), (0, depth_m), (0, height_m))
    if sketch.chance(0.25):
        return body - union(
            box((0.04, width_m - 0.04), (0.03, 1), (z, z + 0.36)) for z in np.arange(0.1, height_m - 0.4, 0.4)
        )
    return body + box((0, width_m), (0, 0.33), (1.45, 2.1)) if height_m == 0.9 and sketch.chance(0.5) else body


def _seat(sketch: Sketch, width_m: float) -> Manifold:
    """A sofa or a bed."""
    depth_m = sketch.pick(0.5, 0.85, 2.0)
    return box((0, width_m), (0, depth_m), (0.05, sketch.between(0.4, 0.65))) + box((0, width_m), (0, 0.15), (0, 0.9))


def _jars(sketch: Sketch, width_m: float) -> Manifold:
    return union(
        post(x, 0.4, (0, sketch.between(0.4, 1.1)), sketch.between(0.15, 0.4), sketch.between(0.6, 1.2))
        for x in np.arange(0.3, width_m, 0.8)
    )


def flight(sketch: Sketch, width_m: float, height_m: float, length_m: float) -> None:
    """Steps that climb along x from the origin, solid or with open treads, perhaps railed."""
    steps, look = max(round(height_m / sketch.between(0.16, 0.2)), 2), finish(sketch.rng, "paving", "timber", "plaster")
    going_m, riser_m, below_m = length_m / steps, height_m / steps, sketch.pick(0.05, 0.4, 0.4, height_m)
    treads = (
        box(
            (i * going_m, (i + 1.1) * going_m),
            (0, width_m),
            (max((i + 1) * riser_m - below_m, -0.5), (i + 1) * riser_m),
        )
        for i in range(steps)
    )
    sketch.add(union(treads), "stair", look)
    if below_m < 0.1 and sketch.chance(0.6):
        section_m = [(0, -0.15), (length_m, height_m - 0.15), (length_m, height_m + 0.15), (0, 0.15)]
        sketch.add(union(prism(section_m, (y, y + 0.05), 1) for y in (0, width_m - 0.05)), "stair", look)
    if height_m > 1 and sketch.chance(0.5):
        with sketch.at(0, width_m - 0.05):
            railing(sketch, length_m, height_m)


def spiral(sketch: Sketch, radius_m: float, height_m: float) -> None:
    """Winders round a newel at the origin."""
    steps, thick_m = round(height_m / 0.18), sketch.pick(0.05, 0.2)
    turn_deg = sketch.between(250, 380) / steps
    tread = post(0, 0, (-thick_m, 0), radius_m).trim_by_plane((0, 1, 0), 0)
    tread ^= tread.rotate((0, 0, 1.15 * turn_deg - 180))
    treads = [tread.rotate((0, 0, i * turn_deg)).translate((0, 0, (i + 1) * height_m / steps)) for i in range(steps)]
    sketch.add(union([*treads, post(0, 0, (0, height_m), 0.06)]), "stair", finish(sketch.rng, "timber", "paving"))


def railing(sketch: Sketch, length_m: float, climb_m: float = 0.0) -> None:
    """Balusters and rails along x from the origin."""
    height_m, bar_m, step_m = sketch.between(0.85, 1.15), sketch.between(0.03, 0.07), sketch.pick(0.13, 0.2, 1.0, 1.8)
    parts = [
        post(x, 0, (climb_m * x / length_m, climb_m * x / length_m + height_m), bar_m / 2)
        for x in spaced((0, length_m), step_m)
    ]
    for z in (height_m, 0.12) if step_m < 1 else (height_m, height_m * 0.66, height_m * 0.33):
        section_m = [(0, z - bar_m), (length_m, climb_m + z - bar_m), (length_m, climb_m + z), (0, z)]
        parts.append(prism(section_m, (-bar_m / 2, bar_m / 2), 1))
    sketch.add(union(parts), "railing", finish(sketch.rng, "timber", "paint"))


def colonnade(sketch: Sketch, xs_m: list[float], ys_m: list[float], height_m: float) -> None:
    """A grid of round or square columns on z = 0, tied by beams under `height_m`."""
    radius_m, is_round, is_based = sketch.between(0.09, 0.28), sketch.chance(0.65), sketch.chance(0.5)
    look, depth_m = finish(sketch.rng, "timber", "timber", "plaster"), sketch.between(0.2, 0.45)
    shaft = post(0, 0, (0, height_m), radius_m, sketch.between(0.85, 1))
    shaft = shaft if is_round else box((-radius_m, radius_m), (-radius_m, radius_m), (0, height_m))
    shaft = shaft + post(0, 0, (0, 0.25), 1.5 * radius_m) if is_based else shaft
    sketch.add(union(shaft.translate((x, y, 0)) for x in xs_m for y in ys_m), "column", look)
    z_m, half_m = (height_m - depth_m, height_m), min(radius_m, 0.15) * 0.8
    beams = [box((xs_m[0], xs_m[-1]), (y - half_m, y + half_m), z_m) for y in ys_m]
    beams += [box((x - half_m, x + half_m), (ys_m[0], ys_m[-1]), z_m) for x in xs_m if len(ys_m) > 1]
    sketch.add(union(beams), "beam", look)
