"""What each cell sees: sky, a ceiling, the far face of its wall, the other side of a room."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import row_blocks, thread_map
from hbim.geometry.eigen import NORMAL
from hbim.geometry.occupancy import Occupancy
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.pyramid import Pyramid

_REACH_CELLS = 40
_UP = np.array([0, 0, 1], np.float32)
_RAYS = ("ahead", "uphill", "downhill", "near_side", "far_side")
_NAMES = ["up", "down", "facing_z", *(f"{side}_{ray}" for side in ("front", "back") for ray in _RAYS)]


@dataclass(frozen=True, slots=True)
class Sight:
    """The rays' lengths, each cell's normal turned to its more open side, and the cells hit above, below and behind."""

    columns: Columns
    fronts: Floats
    hits: Ints


def look(pyramid: Pyramid) -> Sight:
    occupancy = Occupancy(pyramid.centres_m, pyramid.cells.size_m, len(pyramid.levels[2].voxels))
    fronts = pyramid.planes[:, NORMAL].copy()
    table, hits = np.empty((len(pyramid), len(_NAMES)), np.float32), np.empty((3, len(pyramid)), np.int32)

    def cast(rows: slice) -> None:
        cells, normals = np.arange(rows.start, rows.stop), fronts[rows]
        for column, way in enumerate((_UP, -_UP)):
            ways = np.tile(way, (len(cells), 1))
            table[rows, column], hits[column, rows] = occupancy.cast(cells, ways, ways, _REACH_CELLS)
        across = np.cross(
            _UP + np.array([0.01, 0, 0], np.float32), normals
        )  # The tilt gives level surfaces a direction.
        across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-12
        uphill = np.cross(normals, across)
        lengths, ahead = np.empty((2, len(_RAYS), len(cells)), np.float32), []
        for number, side in enumerate((normals, -normals)):
            lengths[number, 0], hit = occupancy.cast(cells, side, side, _REACH_CELLS)
            ahead.append(hit)
            grazing = (0.995 * uphill + 0.1 * side, -0.995 * uphill + 0.1 * side)
            for ray, way in enumerate((*grazing, 0.6 * side + 0.8 * across, 0.6 * side - 0.8 * across), 1):
                lengths[number, ray] = occupancy.cast(cells, way, side, _REACH_CELLS)[0]
        lengths[:, 3:] = np.stack([lengths[:, 3:].min(axis=1), lengths[:, 3:].max(axis=1)], axis=1)
        # A side that meets nothing at all was not scanned from: it is the inside of a solid or the underground.
        is_closed = lengths < _REACH_CELLS
        openness = np.where(is_closed, np.log1p(lengths), 2.5).sum(axis=1)
        is_flipped = openness[1] > openness[0] + 2 * normals[:, 2]
        fronts[rows] = np.where(is_flipped[:, None], -normals, normals)
        hits[2, rows] = np.where(is_flipped, *ahead)
        table[rows, 2] = fronts[rows, 2]
        table[rows, 3:] = np.where(is_flipped, lengths[::-1], lengths).reshape(-1, len(cells)).T

    thread_map(cast, row_blocks(len(pyramid), 1 << 13))
    return Sight(Columns("sight", _NAMES, table), fronts, hits)
