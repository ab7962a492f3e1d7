"""Colour, intensity and returns: at a place, around it, and how it stands out."""

from dataclasses import dataclass

import numba
import numpy as np

from hbim.clouds.whole import RANKS, intensities_of
from hbim.core.arrays import Floats
from hbim.core.cloud import Cloud
from hbim.segmentation.forest.columns import COLOUR, INTENSITY, RETURNS, Columns
from hbim.segmentation.forest.features.surface import Surfaces, group_means
from hbim.segmentation.forest.pyramid import Pyramid


@dataclass(frozen=True, slots=True)
class Look:
    """One channel's values for each grain, and their mean in each cell."""

    family: str
    channel: int
    names: tuple[str, ...]
    grains: Floats
    cells: Floats


def channels_in(cloud: Cloud) -> int:
    present = {COLOUR: cloud.colour, INTENSITY: cloud.intensity, RETURNS: cloud.returns}
    return sum(channel for channel, values in present.items() if values is not None)


def find_looks(pyramid: Pyramid, channels: int) -> list[Look]:
    """Those of `channels` that the cloud has."""
    cloud = pyramid.cloud
    found: list[tuple[str, int, tuple[str, ...], Floats]] = []
    if channels & COLOUR and cloud.colour is not None:
        hues = pyramid.grains.means(cloud.colour)
        _to_hues(hues)
        found.append(("colour", COLOUR, ("light", "red", "yellow"), hues))
    if channels & INTENSITY and cloud.intensity is not None:
        # Scanners scale intensity as they like, so use its rank in the scan.
        ranks = np.interp(pyramid.grains.means(cloud.intensity), intensities_of(cloud), RANKS)
        found.append(("intensity", INTENSITY, ("rank",), ranks.astype(np.float32)[:, None]))
    if channels & RETURNS and cloud.returns is not None:
        number, count = cloud.returns.T
        echoes = pyramid.grains.means(np.column_stack([number < count, number > 1]))
        found.append(("returns", RETURNS, ("passed", "late"), echoes))
    return [Look(*look, pyramid.cell_sums(look[3]) / pyramid.grain_counts[:, None]) for look in found]


def appearance_columns(pyramid: Pyramid, surfaces: Surfaces, look: Look) -> list[Columns]:
    squares = pyramid.cell_sums(look.grains[:, 0] ** 2) / pyramid.grain_counts
    own = np.column_stack([look.cells, np.sqrt(np.maximum(squares - look.cells[:, 0] ** 2, 0))])
    patches = group_means(own, surfaces.patch)
    near, wide = pyramid.block_means(own, (0, 2))
    tables = {
        "own": (own, None),
        "blurred": (surfaces.blur(own, 2), None),
        "near": (near, None),
        "wide": (wide, pyramid.levels[2].of_cell),
        "patch": (patches, surfaces.patch),
        "against_wide": (own - wide[pyramid.levels[2].of_cell], None),
    }
    return [
        Columns(look.family, [f"{scope}_{name}" for name in (*look.names, "spread")], table, through, look.channel)
        for scope, (table, through) in tables.items()
    ]


@numba.njit(cache=True, nogil=True)
def _to_hues(rgb: Floats) -> None:
    """In place: lightness and two opponent colours that shade does not change."""
    for i in range(len(rgb)):
        red, green, blue = rgb[i, 0], rgb[i, 1], rgb[i, 2]
        total = red + green + blue + np.float32(20)
        rgb[i, 0], rgb[i, 1], rgb[i, 2] = np.sqrt(total / 785), (red - green) / total, (red + green - 2 * blue) / total
