"""Operations on the cells of a plan."""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.geometry.clusters import components
from hbim.geometry.outlines import open_rings_m
from hbim.geometry.rasters import Raster
from hbim.settlement.footprints import largest

Window = tuple[slice, slice]


def filled(values: Floats, is_known: Mask) -> Floats:
    """The values with the unknown ones stretched between the known like a membrane, solved from coarse to fine."""
    known = np.where(is_known, values, 0).astype(np.float32)
    if is_known.all() or max(values.shape) <= 2:
        return np.where(is_known, known, known.sum() / max(int(is_known.sum()), 1)).astype(np.float32)
    padding = [(0, size % 2) for size in values.shape]
    sums, counts = (
        sum(cells[u::2, v::2] for u in (0, 1) for v in (0, 1))
        for cells in (np.pad(known, padding), np.pad(is_known.astype(np.float32), padding))
    )
    coarse = filled(sums / np.maximum(counts, 1), np.asarray(counts) > 0)
    guess = coarse.repeat(2, axis=0).repeat(2, axis=1)[: values.shape[0], : values.shape[1]]
    for _ in range(2 if values.size > 50_000 else 12):
        guess = ndimage.uniform_filter(np.where(is_known, known, guess), 3, mode="nearest")
    return np.where(is_known, known, guess)


def patches(heights_m: Floats, mask: Mask, step_m: float) -> Ints:
    """Number the masked cells from 0 by the stretch that each can reach without a higher step. The rest get -1."""
    cells, near = neighbours(mask, diagonal=False)
    own_m = heights_m.ravel()[cells]
    patch = np.full(mask.shape, -1, np.int32)
    patch.flat[cells] = components(np.where(np.abs(own_m[near] - own_m[:, None]) <= step_m, near, -1))
    return patch


def neighbours(mask: Mask, diagonal: bool) -> tuple[Ints, Ints]:
    """The flat indices of the masked cells, and for each the rows of its 4 or 8 neighbours among them, or -1."""
    cells, width = np.flatnonzero(mask), mask.shape[1]
    row = np.full(mask.size, -1, np.int32)
    row[cells] = np.arange(len(cells))
    steps = (1, -1, width, -width) + (width + 1, width - 1, 1 - width, -1 - width) * diagonal
    return cells, row.take(cells[:, None] + steps, mode="clip")


def without_specks(mask: Mask, least_cells: float) -> Mask:
    """The mask without its patches of fewer cells."""
    patch, _ = ndimage.label(mask)
    return mask & (np.bincount(patch.ravel()) >= least_cells)[patch]


def windows(raster: Raster, label: Ints, margin: int = 3) -> Iterator[tuple[int, Raster, Window]]:
    """For each label above 0, the part of the raster about its cells."""
    for number, found in enumerate(ndimage.find_objects(label), 1):
        if found:
            yield (
                number,
                *_part(raster, [side.start - margin for side in found], [side.stop + margin for side in found]),
            )


def window_about(raster: Raster, shape: shapely.Geometry, margin: int = 3) -> tuple[Raster, Window]:
    """The part of the raster about a shape."""
    low, high = (np.reshape(shape.bounds, (2, 2)) - raster.low_m) / raster.cell_m
    return _part(raster, np.floor(low) - margin, np.ceil(high) + margin)


def cells_in(raster: Raster, shape: shapely.Geometry) -> Mask:
    """The cells whose centres lie in a shape."""
    shapely.prepare(shape)
    x_m, y_m = (low_m + (np.arange(count) + 0.5) * raster.cell_m for low_m, count in zip(raster.low_m, raster.shape))
    return shapely.contains_xy(shape, x_m[:, None], y_m)


def cells_in_hull(mask: Mask) -> Mask:
    """The cells that lie between two of the mask's, along a row or a column."""
    rows, columns = (
        np.maximum.accumulate(mask, axis) & np.flip(np.maximum.accumulate(np.flip(mask, axis), axis), axis)
        for axis in (0, 1)
    )
    return rows | columns


def _part(raster: Raster, low: Array | list[int], high: Array | list[int]) -> tuple[Raster, Window]:
    u, v = (min(max(int(start), 0), size - 1) for start, size in zip(low, raster.shape))
    end_u, end_v = (min(max(int(end), start + 1), size) for start, end, size in zip((u, v), high, raster.shape))
    part = Raster(raster.low_m + np.array([u, v]) * raster.cell_m, raster.cell_m, (end_u - u, end_v - v))
    return part, (slice(u, end_u), slice(v, end_v))


def rings_of(polygon: shapely.Polygon) -> tuple[Floats, ...]:
    """The outer ring anticlockwise and then the holes, to the millimetre, without their repeated last points."""
    if (
        shapely.minimum_clearance(polygon) < 0.003
        and not shapely.transform(polygon, lambda xy_m: xy_m.round(3)).is_valid
    ):
        polygon = largest(shapely.set_precision(shapely.make_valid(polygon), 1e-3))  # Rounding has closed a hairline.
    return tuple(ring_m.round(3) for ring_m in open_rings_m(shapely.orient_polygons(polygon)))
