"""Points in a plane as cells, and cells as polygons."""

from dataclasses import dataclass

import contourpy
import numba
import numpy as np
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask

_MOST_CELLS = 4_000_000


@dataclass(frozen=True, slots=True)
class Raster:
    """Square cells indexed [u, v], from the corner `low_m`."""

    low_m: Floats
    cell_m: float
    shape: tuple[int, int]
    extent_m: Floats | None = None  # The bounds of the points that it was laid around.

    @classmethod
    def around(cls, uv_m: Floats, cell_m: float, margin: int = 2) -> Raster:
        """Cells over the points and `margin` more each side; larger cells where there would be too many."""
        low_m, high_m = bounds_m(uv_m[:, :2])
        cell_m = max(cell_m, float(np.sqrt(np.prod(high_m - low_m) / _MOST_CELLS)))
        counts = np.floor((high_m - low_m) / cell_m).astype(int) + 1 + 2 * margin
        return cls(
            (low_m + high_m - counts * cell_m) / 2, cell_m, (int(counts[0]), int(counts[1])), np.array([low_m, high_m])
        )

    @property
    def high_m(self) -> Floats:
        """The far corner."""
        return self.low_m + np.array(self.shape) * self.cell_m

    def cells(self, length_m: float) -> int:
        """A length in whole cells, at least one."""
        return max(round(length_m / self.cell_m), 1)

    def index(self, uv_m: Floats) -> Ints:
        """Each point's cell in the flattened raster. Points outside go to the nearest cell."""
        u, v = (
            np.minimum(np.maximum(((uv_m[:, k] - self.low_m[k]) / self.cell_m).astype(np.intp), 0), self.shape[k] - 1)
            for k in (0, 1)
        )
        return u * self.shape[1] + v

    def mask(self, uv_m: Floats) -> Mask:
        """The cells that hold a point."""
        mask = np.zeros(self.shape, bool)
        mask.flat[self.index(uv_m)] = True
        return mask

    def at(self, values: Array, uv_m: Floats) -> Array:
        """The value in each point's cell."""
        return values.ravel()[self.index(uv_m)]

    def between(self, values: Floats, uv_m: Floats) -> Floats:
        """Values interpolated between the cells' centres."""
        return ndimage.map_coordinates(
            values, ((uv_m[:, :2] - self.low_m) / self.cell_m - 0.5).T, order=1, mode="nearest"
        )

    def centres_m(self, mask: Mask) -> Floats:
        """The centres of the chosen cells."""
        return self.low_m + (np.argwhere(mask) + 0.5) * self.cell_m

    def heights_m(self, uvw_m: Floats, blur: int = 3) -> Floats:
        """The mean w about each cell, carried over to the cells that are empty."""
        index, size = self.index(uvw_m), self.shape[0] * self.shape[1]
        sums, counts = (
            ndimage.uniform_filter(np.bincount(index, weights, size).reshape(self.shape).astype(float), blur)
            for weights in (uvw_m[:, 2], None)
        )
        is_known = counts > 1e-6
        heights_m = from_nearest(sums / np.maximum(counts, 1e-6), is_known)
        return np.where(is_known, heights_m, ndimage.uniform_filter(heights_m, 7))

    def rings_m(self, mask: Mask) -> list[list[Floats]]:
        """For each patch of cells, its outer ring and then its holes, closed, with a vertex at every cell."""
        padded = np.zeros((self.shape[1] + 2, self.shape[0] + 2))
        padded[1:-1, 1:-1] = mask.T
        patches, offsets = contourpy.contour_generator(z=padded, fill_type="OuterOffset").filled(0.5, 2.0)[:2]
        return [
            np.split(self.low_m + (np.asarray(points) - 0.5) * self.cell_m, np.asarray(starts)[1:-1])
            for points, starts in zip(patches, offsets)
        ]


def bounds_m(points_m: Floats) -> Floats:
    """The lowest and the highest corner. Column by column is many times quicker than along an axis."""
    columns = points_m.T
    return np.array([[column.min() for column in columns], [column.max() for column in columns]], float)


def grown(mask: Mask, cells: int = 1) -> Mask:
    """The mask widened by a square, which keeps right angles."""
    wide = mask.copy()
    for view in (wide, wide.T):
        done = 0
        while done < cells:
            shift = min(done + 1, cells - done)
            before = view.copy(order="K")
            view[shift:] |= before[:-shift]
            view[:-shift] |= before[shift:]
            done += shift
    return wide


def closed(mask: Mask, cells: int = 1) -> Mask:
    """The mask with its gaps of up to twice `cells` filled."""
    padded = np.zeros((mask.shape[0] + 2 * cells, mask.shape[1] + 2 * cells), bool)
    padded[cells:-cells, cells:-cells] = mask
    return ~grown(~grown(padded, cells), cells)[cells:-cells, cells:-cells]


def opened(mask: Mask, cells: int = 1) -> Mask:
    """The mask without its parts that are no wider than twice `cells`."""
    return grown(~grown(~mask, cells), cells) & mask


def without_holes(mask: Mask) -> Mask:
    """The mask with all that it encloses. Its first cell must be outside."""
    patch, _ = ndimage.label(~mask)
    return mask | (patch != patch[0, 0])


def from_nearest(values: Array, is_known: Mask) -> Array:
    """Each cell's value or, where that is not known, the value of the nearest known cell."""
    return values.ravel()[_nearest_cells(np.ascontiguousarray(is_known))]


@numba.njit(cache=True, nogil=True)
def _nearest_cells(is_known: Mask) -> Ints:
    """Flat indices, by steps along rows and columns: one sweep forwards and one back."""
    height, width = is_known.shape
    nearest = np.arange(height * width).astype(np.int32)
    steps = np.where(is_known, np.int32(0), np.int32(1 << 30)).ravel()
    for way in (1, -1):
        for u in range(height):
            for v in range(width):
                cell = u * width + v if way > 0 else (height - u) * width - 1 - v
                for other, is_inside in ((cell - way * width, u > 0), (cell - way, v > 0)):
                    if is_inside and steps[other] + 1 < steps[cell]:
                        steps[cell], nearest[cell] = steps[other] + 1, nearest[other]
    return nearest.reshape(height, width)
