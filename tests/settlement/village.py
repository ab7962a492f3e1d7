"""A small village made of boxes, whose truth is known by construction.

A main lane runs east along y = 0, level up to x = 40, then up a ramp of 12% to a square. At x = 30 a side lane leaves
north up five steps, turns east, and comes back down a ramp into the square, so that there are two ways round.
"""

import numpy as np
import shapely
from shapely import LineString, Polygon, box

from hbim.taxonomy import load_taxonomy

PLACE_M = np.array([353_000.0, 3_492_000.0, 1500.0])
TAOPING = load_taxonomy("taoping")
CROSSING = box(14, -6, 21, 6)
# Each building's footprint, type, roof, and the height of its eaves.
HOUSES = {
    "gabled": (box(0, 2, 7, 9), "detached", "gabled", 5.0),
    "flat": (box(7, 2, 14, 9), "detached", "flat", 3.0),
    "stepped": (box(3, -11, 14, -2), "terraced", "flat", 3.2),
    "crossing": (CROSSING, "street_crossing", "flat", 7.5),
    "tower": (box(21, -8, 26, -3), "watchtower", "flat", 20.0),
    "pavilion": (box(33, -14, 38, -9), "landscape_pavilion", "pyramid", 2.8),
    "ell": (box(4, 14, 16, 24).difference(box(10, 19, 17, 25)), "detached", "flat", 4.0),
}
MAIN = LineString([(-5, 0), (62, 0)]).buffer(1.5, cap_style="flat")
PAVING = shapely.union_all(
    [
        MAIN,
        LineString([(30, 0), (30, 22), (62, 22), (62, 0)]).buffer(1.25, cap_style="flat", join_style="mitre"),
        box(56, -6, 68, 6),
        Polygon([(42, 22), (46, 25), (50, 22), (46, 19)]),
    ]
)


def ground_m(xy_m):
    x, y = xy_m.T
    steps_m = 0.16 * np.clip(np.ceil((y - 9) / 0.4), 0, 5) * (x > 26) * np.clip((58 - x) / 4, 0, 1)
    return 0.12 * np.clip(x - 40, 0, 14) + steps_m


def scan(seed=0, spacing_m=0.09):
    """Points about the origin and their Taoping classes."""
    rng, parts = np.random.default_rng(seed), []

    def sheet(shape, heights_m, label):
        low, high = np.reshape(shape.bounds, (2, 2))
        xy = np.stack(np.meshgrid(*map(np.arange, low, high, [spacing_m] * 2)), -1).reshape(-1, 2)
        xy = xy + rng.uniform(0, spacing_m, xy.shape)
        xy = xy[shapely.contains_xy(shape, *xy.T)]
        parts.append((np.column_stack([xy, heights_m(xy) + 0 * xy[:, 0]]), label))

    def walls(shape, from_m, top_m):
        rim = shapely.get_coordinates(shapely.segmentize(shape, spacing_m))
        xyz = np.concatenate([np.column_stack([rim, np.full(len(rim), z)]) for z in np.arange(from_m, 21, spacing_m)])
        parts.append((xyz[xyz[:, 2] < top_m(xyz[:, :2])], "Building"))

    def block(shape, from_m, top_m):
        walls(shape, from_m, top_m)
        sheet(shape, top_m, "Building")

    for name, (shape, _, _, eaves_m) in HOUSES.items():
        if name == "gabled":
            block(shape, 0, lambda xy: 5 + 0.6 * (3.5 - np.abs(xy[:, 1] - 5.5)))
        elif name == "pavilion":
            sheet(shape, lambda xy: 2.8 + 0.6 * (2.5 - np.abs(xy - (35.5, -11.5)).max(axis=1)), "Building")
            for corner in shapely.points(shapely.get_coordinates(shape.buffer(-0.5))[:4]):
                walls(corner.buffer(0.12, quad_segs=3), 0, lambda _: 2.9)
        elif name == "crossing":
            block(shape, 3.0, lambda _: 7.5)
            walls(shape.difference(MAIN), 0, lambda _: 3.0)
            sheet(shape.intersection(MAIN), lambda _: 3.0, "Building")
        else:
            block(shape, 0, lambda _, z_m=eaves_m: z_m)
    block(box(6.5, -9.5, 12.5, -3.5), 3.2, lambda _: 6.2)
    solid = shapely.union_all([shape for name, (shape, *_) in HOUSES.items() if name != "pavilion"])
    sheet(PAVING, ground_m, "Ground")
    sheet(box(-6, -18, 72, 29).difference(PAVING).difference(solid), ground_m, "Meadow")
    sheet(box(62, 2, 66, 3.8), lambda _: 3.0, "Car")
    crown = rng.normal(size=(3000, 3))
    parts.append((2 * crown / np.linalg.norm(crown, axis=1, keepdims=True) + (46, -12, 5), "Vegetation"))
    xyz_m = np.concatenate([xyz for xyz, _ in parts])
    labels = np.concatenate([np.full(len(xyz), TAOPING.find(label).id, np.uint16) for xyz, label in parts])
    return xyz_m + rng.normal(0, 0.008, xyz_m.shape), labels
