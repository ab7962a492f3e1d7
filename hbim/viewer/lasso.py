"""Which points an outline on the screen holds."""

import base64
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from hbim.core.arrays import Floats, Mask
from hbim.geometry.octree import Node


@dataclass(frozen=True, slots=True)
class Lasso:
    """`matrix` (3, 4) takes a point to (column * depth, row * depth, depth) in the grid `reach_m`.

    The grid holds the greatest depth that is chosen: 0 outside the outline. A point must also lie where every row of
    `planes`, (a, b, c, d), gives ax + by + cz + d <= 0.
    """

    matrix: Floats
    reach_m: Floats
    planes: Floats

    @staticmethod
    def from_data(data: dict[str, Any]) -> Lasso:
        reach_m = np.frombuffer(base64.b64decode(data["reach"]), "<f4").reshape(-1, data["columns"])
        return Lasso(np.reshape(data["matrix"], (3, 4)), reach_m, np.reshape(data["planes"], (-1, 4)))

    def reaches(self, node: Node) -> bool:
        """False only if the node's whole box lies beyond one side of the outline's frustum, or one plane."""
        across, down, depth = self.matrix
        rows, columns = self.reach_m.shape
        sides = [-across, -down, across - columns * depth, down - rows * depth, depth - (0, 0, 0, self.reach_m.max())]
        corners = np.array([(*corner_m, 1) for corner_m in product(*node.box_m.T)])
        return not (corners @ np.vstack([sides, self.planes]).T > 0).all(axis=0).any()

    def holds(self, xyz_m: Floats) -> Mask:
        across, down, depth_m = self.matrix[:, :3] @ xyz_m.T + self.matrix[:, 3:]
        rows, columns = self.reach_m.shape
        is_held = (across >= 0) & (across < columns * depth_m) & (down >= 0) & (down < rows * depth_m)
        for plane in self.planes:
            is_held &= xyz_m @ plane[:3] + plane[3] <= 0
        depth_m = depth_m[is_held]
        row, column = ((values[is_held] / depth_m).astype(np.intp) for values in (down, across))
        is_held[is_held] = depth_m <= self.reach_m[row.clip(max=rows - 1), column.clip(max=columns - 1)]
        return is_held
