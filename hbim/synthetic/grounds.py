"""Terrain, and what grows and stands on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from manifold3d import Manifold

from hbim.core.arrays import Floats
from hbim.core.shapes import Mesh
from hbim.synthetic.finishes import finish
from hbim.synthetic.fittings import railing
from hbim.synthetic.sketch import Sketch, box, post, union
from hbim.synthetic.waves import Waves


@dataclass(frozen=True, slots=True)
class Plot:
    """A building's footprint, and the level of the ground at its walls."""

    footprint: shapely.Polygon
    level_m: float


class Terrain:
    """A rolling slope that is levelled about each plot and cut away under it."""

    def __init__(self, sketch: Sketch, steepness: float) -> None:
        self.slope, self.steepness = sketch.rng.normal(0, steepness, 2), steepness
        self.hills, self.humps = Waves(sketch.rng), sketch.between(0, 1.2 * steepness)
        self.crags = sketch.pick(0, 0, 1, 2) * steepness
        self.plots: list[Plot] = []

    def natural_m(self, xy_m: Floats) -> Floats:
        flat_m = np.column_stack([xy_m, np.zeros(len(xy_m))])
        rolling_m = 5 * self.steepness * self.hills(flat_m / 30) + self.humps * self.hills(flat_m / 4)
        ledges_m = np.tanh(4 * self.hills(flat_m / 14 + 3)) * (2 + 0.3 * self.hills(flat_m / 1.5))
        return xy_m @ self.slope + rolling_m + self.crags * ledges_m * (1 + np.tanh(3 * self.hills(flat_m / 40 + 9)))

    def height_m(self, xy_m: Floats) -> Floats:
        height_m, points = self.natural_m(xy_m), shapely.points(xy_m)
        nearest = shapely.STRtree([plot.footprint for plot in self.plots]).query_nearest
        (_, plot), distance_m = nearest(points, return_distance=True, all_matches=False)
        level_m = np.array([plot.level_m for plot in self.plots])[plot]
        # Uphill the ground still climbs the walls a little, as it does on real hillsides.
        pull = np.clip(1 - distance_m / 6, 0, 1) * np.where((height_m > level_m) & (distance_m > 0), 0.8, 1)
        return height_m + pull * (level_m - height_m)

    def draw(self, sketch: Sketch, area: shapely.Polygon, step_m: float) -> None:
        x_m, y_m = (np.arange(area.bounds[axis], area.bounds[axis + 2] + step_m, step_m) for axis in (0, 1))
        xy_m = np.stack(np.meshgrid(x_m, y_m, indexing="ij"), axis=-1).reshape(-1, 2)
        corner = np.arange(len(xy_m)).reshape(len(x_m), -1)[:-1, :-1].reshape(-1, 1)
        faces = np.vstack([corner + np.array([0, len(y_m), 1]), corner + np.array([1, len(y_m), len(y_m) + 1])])
        vertices_m = np.column_stack([xy_m, self.height_m(xy_m)])
        middles_m = vertices_m[faces].mean(axis=1)
        built = shapely.union_all([plot.footprint for plot in self.plots])
        is_open = shapely.contains_xy(area.difference(built.buffer(-0.6 * step_m)), *middles_m[:, :2].T)
        is_paved = shapely.contains_xy(built.buffer(sketch.pick(0, 2, 5)), *middles_m[:, :2].T)
        cover = np.where(is_paved, 2, Waves(sketch.rng)(middles_m / 12) > 0)
        for number, material in enumerate(("soil", sketch.pick("soil", "soil", "paving", "stone"), "paving")):
            sketch.add(Mesh(vertices_m, faces[is_open & (cover == number)]), "ground", finish(sketch.rng, material))


def _blobs(sketch: Sketch, centres_m: Floats, radii_m: Sequence[float] | Floats, squash: float) -> Manifold:
    ball = Manifold.sphere(1.0, 8)
    return union(
        ball.rotate(tuple(sketch.rng.uniform(0, 90, 3)))
        .scale((radius_m, radius_m, radius_m * squash))
        .translate(tuple(centre_m))
        for centre_m, radius_m in zip(centres_m, radii_m)
    )


def tree(sketch: Sketch, tallest_m: float) -> None:
    height_m = sketch.between(2.5, tallest_m)
    reach_m, clumps = height_m * sketch.between(0.2, 0.45), sketch.pick(8, 20, 50)
    centres_m = sketch.rng.uniform(-0.75, 0.75, (clumps, 3)) * (reach_m, reach_m, 0.35 * height_m) + (
        0,
        0,
        0.62 * height_m,
    )
    radii_m = reach_m * sketch.rng.uniform(0.6, 1.3, clumps) / clumps ** (1 / 3)
    leaves = finish(sketch.rng, "leaves")
    sketch.add(
        _blobs(sketch, centres_m, radii_m, 0.85),
        "vegetation",
        replace(leaves, fuzz_m=leaves.fuzz_m * max(1, height_m / 5)),
    )
    sketch.add(post(0, 0, (-0.5, 0.6 * height_m), 0.03 * height_m, 0.6), "vegetation", finish(sketch.rng, "timber"))


def shrubs(sketch: Sketch) -> None:
    """A bush, a hedge or a patch of tall weeds."""
    size_m, clumps = sketch.between(0.3, 0.9), sketch.pick(3, 8, 25)
    spread_m = np.sqrt(clumps) * size_m * np.array([sketch.between(0.3, 0.8), sketch.between(0.1, 0.5), 0.04])
    centres_m = sketch.rng.normal(0, 1, (clumps, 3)) * spread_m + (0, 0, 0.4 * size_m)
    bush = _blobs(sketch, centres_m, size_m * sketch.rng.uniform(0.6, 1.3, clumps), sketch.between(0.8, 1.5))
    sketch.add(bush, "vegetation", finish(sketch.rng, "leaves"))


def rock(sketch: Sketch) -> None:
    boulders = _blobs(sketch, sketch.rng.normal(0, 1, (4, 3)) * (1, 1, 0.1), sketch.rng.uniform(0.4, 1.5, 4), 0.4)
    sketch.add(boulders, "ground", finish(sketch.rng, "stone"))


def boundary(sketch: Sketch) -> None:
    """A field wall or a fence."""
    length_m = sketch.between(4, 12)
    if sketch.chance(0.35):
        railing(sketch, length_m)
    else:
        wall = box((0, length_m), (0, sketch.between(0.3, 0.7)), (-2, sketch.between(0.7, 2.5)))
        sketch.add(wall, "wall", finish(sketch.rng, "stone", "stone", "plaster"))


def clutter(sketch: Sketch) -> None:
    """A car, a bin or a lamp post."""
    body = [box((0, 4.2), (0, 1.75), (0.3, 0.8)), box((1.2, 3.6), (0.2, 1.55), (1.4, 1.5))]
    wheels = [box((x, x + 0.6), (0, 1.75), (0, 0.5)) for x in (0.5, 3.1)]
    car = union([union(body).hull(), *wheels])
    thing = sketch.pick(car, car, post(0, 0, (0, sketch.between(0.6, 1.2)), 0.35), post(0, 0, (0, 4), 0.06))
    sketch.add(thing, "other", finish(sketch.rng, "paint"))
