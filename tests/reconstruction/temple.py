"""A walled temple of columns and flat roofs, drawn so that each of its scenes is plain to see."""

from itertools import product

from tests.reconstruction.scenes import Scan, X, Y

# Each scene's kind, and its west, south, east and north edges.
SCENES = (
    ("gate", (-2, 6, 2, 12)),
    ("courtyard", (0, 1, 6, 17)),
    ("foyer", (6, 5, 10, 13)),
    ("room", (6, 1, 10, 5)),
    ("room", (6, 13, 10, 17)),
    ("corridor", (10, 1, 19, 3.2)),
    ("corridor", (10, 14.8, 19, 17)),
    ("courtyard", (10, 3.2, 19, 14.8)),
    ("lobby", (19, 1, 25, 17)),
)
COLUMNS = (
    *product((-2, 2), (6, 12)),
    *product((6, 10), (7.6, 10.4)),
    *product((13, 16), (3.2, 14.8)),
    *product((21, 23.2), (5, 9, 13)),
)


def temple(spacing_m=0.06, seed=0):
    scan = Scan(spacing_m, seed).face("floor", (-6, -1, 0), 32 * X, 20 * Y)

    def wall(x, y, run_m, height_m, door=None):
        through_m = 0.24 * (Y if run_m[0] else X)
        holes = [(door[0], 0, door[1], 2.3)] if door else []
        scan.wall((x, y, 0) - through_m / 2, run_m, through_m, height_m, holes)

    for y in (1, 17):
        wall(0, y, 19 * X, 3.4)
        wall(19, y, 6 * X, 5)
    wall(0, 1, 16 * Y, 3.4, (7, 9))
    wall(19, 1, 16 * Y, 5, (7.2, 8.8))
    wall(25, 1, 16 * Y, 5)
    for y, front in ((1, 5), (13, 13)):
        wall(6, y, 4 * Y, 3.4)
        wall(10, y, 4 * Y, 3.4)
        wall(6, front, 4 * X, 3.4, (1.5, 2.5))
    for x, y in COLUMNS:
        scan.tube("column", (x, y, 0), 0.16, 5 if x > 20 else 3.4)
    for west, south, east, north, z in (
        (-2.5, 5.5, 2.5, 12.5, 3.4),
        (5.5, 0.8, 10.5, 17.2, 3.4),
        (10.5, 0.8, 18.9, 3.7, 3.4),
        (10.5, 14.3, 18.9, 17.2, 3.4),
        (18.7, 0.7, 25.3, 17.3, 5),
    ):
        scan.face("roof", (west, south, z), (east - west) * X, (north - south) * Y)
    return scan
