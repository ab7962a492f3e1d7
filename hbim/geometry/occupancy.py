"""Rays through occupied voxels: what a point can see, with no mesh and no scanner positions.

They stride and may clip past a voxel's corner, unlike the exact rays of `lattice`. Stored models have learnt from the
distances that they give, so a change to the stride needs the starter model trained again.
"""

import numba
import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.geometry.voxels import HALF_SPAN


class Occupancy:
    """One point per voxel, hashed in bricks of 4 x 4 x 4 so that a ray crosses empty space in long steps."""

    def __init__(self, centres_m: Floats, size_m: float, bricks: int) -> None:
        """`bricks` is the number of occupied voxels of four times the size."""
        self._size_m = np.float32(size_m)
        self._centres = np.clip(centres_m / self._size_m, 1 - HALF_SPAN, HALF_SPAN - 2).astype(np.float32)
        self._slots = np.full((1 << int(4 * bricks + 64).bit_length(), 2), -1, np.int64)
        self._voxels = _fill(self._centres, self._slots)

    def cast(self, voxels: Ints, directions: Floats, sides: Floats, reach: int) -> tuple[Floats, Ints]:
        """From each voxel, the distance in voxels to the first other surface, and its voxel; `reach` and -1 if none.

        `sides` are unit normals. Only what stands clear of the start on that side counts, so a ray may graze its own
        surface.
        """
        distance, hit = np.full(len(voxels), reach, np.float32), np.full(len(voxels), -1, np.int32)
        directions, sides = (np.ascontiguousarray(vectors, np.float32) for vectors in (directions, sides))
        _march(self._centres, self._slots, self._voxels, voxels, directions, sides, distance, hit)
        return distance, hit


@numba.njit(cache=True, nogil=True, inline="always")
def _locate(slots: Ints, x: int, y: int, z: int) -> tuple[int, int]:
    """The key of a voxel's brick, and the slot that holds it or would."""
    key = (x + 2 * HALF_SPAN >> 2) << 42 | (y + 2 * HALF_SPAN >> 2) << 21 | z + 2 * HALF_SPAN >> 2
    slot = ((x >> 2) * 73856093 ^ (y >> 2) * 19349663 ^ (z >> 2) * 83492791) & len(slots) - 1
    while slots[slot, 0] != key and slots[slot, 0] >= 0:
        slot = slot + 1 & len(slots) - 1
    return key, slot


@numba.njit(cache=True, nogil=True)
def _fill(centres: Floats, slots: Ints) -> Ints:
    places, bricks = np.empty(len(centres), np.int64), 0
    for v in range(len(centres)):
        x, y, z = int(np.floor(centres[v, 0])), int(np.floor(centres[v, 1])), int(np.floor(centres[v, 2]))
        key, slot = _locate(slots, x, y, z)
        if slots[slot, 0] < 0:
            if 2 * bricks > len(slots):
                raise ValueError("The points fill more bricks than were stated.")
            slots[slot, 0], slots[slot, 1] = key, bricks
            bricks += 1
        places[v] = slots[slot, 1] << 6 | (x & 3) << 4 | (y & 3) << 2 | z & 3
    voxels = np.full(bricks << 6, -1, np.int32)
    for v in range(len(centres)):
        voxels[places[v]] = v
    return voxels


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _march(
    centres: Floats, slots: Ints, voxels: Ints, starts: Ints, ways: Floats, sides: Floats, distance: Floats, hit: Ints
) -> None:
    for i in range(len(starts)):
        cx, cy, cz = centres[starts[i], 0], centres[starts[i], 1], centres[starts[i], 2]
        dx, dy, dz = ways[i, 0], ways[i, 1], ways[i, 2]
        sx, sy, sz = sides[i, 0], sides[i, 1], sides[i, 2]
        lift = 1.2 * (1 - abs(dx * sx + dy * sy + dz * sz))  # A grazing ray starts clear of its surface.
        ox, oy, oz = cx + lift * sx, cy + lift * sy, cz + lift * sz
        ix, iy, iz = 1 / (abs(dx) + 1e-9), 1 / (abs(dy) + 1e-9), 1 / (abs(dz) + 1e-9)
        t = 0.8
        while t < distance[i]:
            px, py, pz = ox + t * dx, oy + t * dy, oz + t * dz
            x, y, z = int(np.floor(px)), int(np.floor(py)), int(np.floor(pz))
            brick = slots[_locate(slots, x, y, z)[1], 1]
            if brick < 0:
                t += 0.2 + min(
                    abs((x & -4) + 4 * (dx >= 0) - px) * ix,
                    abs((y & -4) + 4 * (dy >= 0) - py) * iy,
                    abs((z & -4) + 4 * (dz >= 0) - pz) * iz,
                )
                continue
            v = voxels[brick << 6 | (x & 3) << 4 | (y & 3) << 2 | z & 3]
            if v >= 0:
                ax, ay, az = centres[v, 0] - cx, centres[v, 1] - cy, centres[v, 2] - cz
                if ax * sx + ay * sy + az * sz > 0.55:
                    distance[i], hit[i] = min(ax * dx + ay * dy + az * dz, distance[i]), v
                    break
            t += 0.8
