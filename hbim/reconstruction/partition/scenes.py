"""Overlapping boxes that hold a scan: one about each area, and a plain grid over what is left."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import shapely

from hbim.core.arrays import Floats, Ints
from hbim.geometry.clusters import connected_clusters
from hbim.geometry.density import sample_rows, spacing_m, strays
from hbim.geometry.frames import turn
from hbim.geometry.groups import rows_by
from hbim.geometry.outlines import rectangle_m
from hbim.geometry.rasters import Raster, bounds_m
from hbim.geometry.voxels import voxelise
from hbim.reconstruction.partition.areas import Area, find_areas
from hbim.reconstruction.partition.grid import lines_through
from hbim.reconstruction.partition.layouts import HEADROOM_M, layouts_of
from hbim.reconstruction.partition.naming import named

KINDS = ("gate", "foyer", "corridor", "courtyard", "room", "lobby", "outside")
OVERLAP_M = 0.5
_LONGEST_M = 20.0
_MOST_TILES = 200
_ADOPTED_M = 1.5  # Walls and eaves this close to an area's box are taken into it.
_ALLEY_M, _ALLEY_M2 = 5.0, 120.0  # So is a strip beside it that is no wider, and has no more surface, than this.
_GRAIN_M = 0.25


@dataclass(frozen=True, slots=True)
class Scene:
    """A clipping box: `box_m` is its low and its high corner along the rows of `axes`, the last of which is up."""

    name: str
    kind: str
    floor_m: float
    axes: Floats
    box_m: Floats

    def rows(self, xyz_m: Floats) -> Ints:
        """The points that it holds."""
        along_m = xyz_m @ self.axes[0].astype(xyz_m.dtype)
        rows = np.flatnonzero((along_m >= self.box_m[0, 0]) & (along_m <= self.box_m[1, 0]))
        return rows[self.beyond_m(xyz_m[rows]) == 0]

    def beyond_m(self, xyz_m: Floats) -> Floats:
        """How far each point is from the box."""
        squares_m2 = np.zeros(len(xyz_m), xyz_m.dtype)
        for axis, (low_m, high_m) in zip(self.axes.astype(xyz_m.dtype), self.box_m.T.tolist()):
            along_m = xyz_m @ axis
            squares_m2 += (along_m - np.clip(along_m, low_m, high_m)) ** 2
        return np.sqrt(squares_m2)


def wall_angle(xyz_m: Floats) -> float:
    """The direction of most walls, in radians, within about half a right angle of x."""
    xy_m = sample_rows(xyz_m, 200_000)[:, :2].astype(float)
    cell = Raster.around(xy_m, 0.25).index(xy_m)
    crowding = np.bincount(cell)[cell]
    plan = sample_rows(xy_m[crowding >= np.quantile(crowding, 0.7)], 10_000) @ (1, 1j)

    def sharpness(angle: float, bin_m: float) -> int:
        """Seen end on, a wall puts all its points in one bin."""
        turned = plan * (np.exp(-1j * angle) / bin_m)
        return sum(np.sum(np.diff(np.bincount((at - at.min()).astype(int))) ** 2) for at in (turned.real, turned.imag))

    rough = max(np.radians(np.arange(-45, 45)), key=lambda angle: sharpness(angle, 0.25))
    return float(max(rough + np.radians(np.arange(-1, 1.1, 0.2)), key=lambda angle: sharpness(angle, 0.08)))


def areas_in(xyz_m: Floats, concept_ids: Ints | None, angle: float, cell_m: float) -> list[Area]:
    """The named areas of every floor. The walls run at about `angle` radians, and at right angles to that."""
    axes, found = turn(angle), list[Area]()
    for layout in layouts_of(xyz_m @ axes.astype(xyz_m.dtype), concept_ids, cell_m):
        fresh = named(find_areas(layout))
        # A room over a cellar is on the ground only where the cellar ends, and is found again whole.
        plans = shapely.STRtree([area.plan for area in fresh])
        found = [area for area in found if not any(_is_within(area, fresh[row]) for row in plans.query(area.plan))]
        found += fresh
    for area in found:
        area.plan = shapely.transform(area.plan, lambda uv_m: uv_m @ axes[:2, :2].T)
        area.columns_m = area.columns_m @ axes[:2, :2].T
    return found


def _is_within(area: Area, other: Area) -> bool:
    return abs(area.floor_m - other.floor_m) < HEADROOM_M and (area.plan & other.plan).area > 0.5 * area.plan.area


def partition(xyz_m: Floats, concept_ids: Ints | None = None) -> list[Scene]:
    """Scenes that between them hold every point but far strays. Hub concepts help, and are not needed.

    >>> [scene.name for scene in partition(cloud.xyz_m)]  # doctest: +SKIP
    ['Gate 1', 'Foyer 1', 'Corridor 1', 'Corridor 2', 'Courtyard 1', 'Room 1', 'Lobby 1', 'Outside 1']
    """
    if len(xyz_m) == 0:
        return []
    if (is_stray := strays(xyz_m)).any():
        xyz_m, concept_ids = xyz_m[~is_stray], None if concept_ids is None else concept_ids[~is_stray]
    angle = wall_angle(xyz_m)
    areas = areas_in(xyz_m, concept_ids, angle, max(0.1, 2 * spacing_m(xyz_m)))
    # One point stands for each voxel. The others lie within the overlap of it.
    samples_m = xyz_m[voxelise(xyz_m, _GRAIN_M).first].astype(float)
    plans = shapely.STRtree([area.plan for area in areas])
    scenes = [scene for area in areas for scene in _boxes(area, [areas[row] for row in plans.query(area.plan)])]
    scenes, left_m = _adopting(scenes, samples_m)
    scenes = sorted([*scenes, *_tiles(left_m, angle)], key=lambda scene: KINDS.index(scene.kind))
    counts, margin_m = Counter[str](), np.array([[-OVERLAP_M], [OVERLAP_M]])
    for row, scene in enumerate(scenes):
        counts[scene.kind] += 1
        scenes[row] = replace(scene, name=f"{scene.kind.title()} {counts[scene.kind]}", box_m=scene.box_m + margin_m)
    return scenes


def _boxes(area: Area, near: list[Area]) -> Iterator[Scene]:
    """The area's box, from its floor to the next; a long one is cut at the nearest lines of its columns."""
    side = np.diff(shapely.get_coordinates(shapely.oriented_envelope(area.plan))[:2], axis=0)[0]
    axes = turn(np.angle(complex(*side) ** 4) / 4).T
    low_m, high_m = bounds_m(shapely.get_coordinates(area.plan) @ axes[:2, :2].T)
    stacked_m = [other.floor_m for other in near if (other.plan & area.plan).area > 0.3 * area.plan.area]
    top_m = min((floor_m for floor_m in stacked_m if floor_m > area.floor_m + HEADROOM_M), default=np.inf)
    bottom_m = area.floor_m - 0.2 if min(stacked_m) < area.floor_m - HEADROOM_M else -np.inf
    cuts_m = []
    for axis in (0, 1):
        even_m = np.linspace(low_m[axis], high_m[axis], int((high_m - low_m)[axis] / _LONGEST_M) + 2)
        for line_m in lines_through(area.columns_m @ axes[axis, :2]):
            even_m[1:-1][np.abs(even_m[1:-1] - line_m) < 2.5] = line_m
        cuts_m.append(pairwise(even_m))
    for (west_m, east_m), (south_m, north_m) in product(*cuts_m):
        box_m = np.array([(west_m, south_m, bottom_m), (east_m, north_m, top_m)])
        yield Scene("", area.kind, area.floor_m, axes, box_m)


def _adopting(scenes: list[Scene], samples_m: Floats) -> tuple[list[Scene], Floats]:
    """The scenes, each fitted about the samples that it holds or is nearest to, and the samples near to none."""
    nearest, least_m = np.full(len(samples_m), -1), np.full(len(samples_m), _ALLEY_M)
    inside, order = [], np.argsort(samples_m[:, 0])
    east_m, north_m = np.ascontiguousarray(samples_m[order, :2].T)
    for row, scene in enumerate(scenes):
        corners_m = rectangle_m(*scene.box_m) @ scene.axes[:2, :2]
        low_m, high_m = bounds_m(corners_m) + np.array([[-_ALLEY_M], [_ALLEY_M]])
        band = slice(*np.searchsorted(east_m, (low_m[0], high_m[0])))
        near = order[band][(north_m[band] > low_m[1]) & (north_m[band] < high_m[1])]
        beyond_m = scene.beyond_m(samples_m[near])
        nearest[near[beyond_m < least_m[near]]], least_m[near] = row, np.minimum(least_m[near], beyond_m)
        inside.append(near[beyond_m == 0])
    if len(far := np.flatnonzero(least_m > _ADOPTED_M)):
        strip = connected_clusters(samples_m[far], 2 * _GRAIN_M)
        is_broad = np.bincount(strip) * _GRAIN_M**2 > _ALLEY_M2
        is_broad[strip[nearest[far] < 0]] = True
        nearest[far[is_broad[strip]]] = -1
    owned = [np.union1d(*pair) for pair in zip(inside, rows_by(nearest, len(scenes)))]
    fitted = [
        replace(scene, box_m=bounds_m(samples_m[rows] @ scene.axes.T))
        for scene, rows in zip(scenes, owned)
        if len(rows)
    ]
    return fitted, samples_m[nearest < 0]


def _tiles(samples_m: Floats, angle: float) -> Iterator[Scene]:
    """Equal squares along the walls, each fitted about its own samples."""
    if len(samples_m) == 0:
        return
    axes = turn(angle).T
    along_m = samples_m @ axes.T
    low_m, high_m = bounds_m(along_m[:, :2])
    side_m = max(_LONGEST_M, float(np.sqrt(np.prod(high_m - low_m) / _MOST_TILES)))
    counts = ((high_m - low_m) / side_m).astype(int) + 1
    tile = ((along_m[:, :2] - low_m) / (high_m - low_m + 1e-6) * counts).astype(int) @ (counts[1], 1)
    for rows in filter(len, rows_by(tile)):
        box_m = bounds_m(along_m[rows])
        yield Scene("", "outside", float(np.quantile(along_m[rows, 2], 0.05)), axes, box_m)
