"""How thick a plate is: as far as the faces opposite, or else as its reveals or its habit have it."""

import numpy as np

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.shapes import Placement
from hbim.geometry.groups import median, quantile
from hbim.geometry.outlines import outline_of
from hbim.geometry.rasters import Raster, closed, from_nearest, grown, opened
from hbim.geometry.solids import to_local
from hbim.reconstruction.evidence import UNLABELLED, Evidence
from hbim.reconstruction.faces import Face, Faces
from hbim.reconstruction.plates import Habit, Leaf, Plate


class Thickness:
    """`is_explained` marks the samples that plates have taken. Whoever builds them keeps it up to date."""

    def __init__(self, evidence: Evidence, faces: Faces, is_explained: Mask) -> None:
        self.evidence, self.faces, self.is_explained = evidence, faces, is_explained
        self.filled_m = np.zeros(len(evidence.xyz_m), np.float32)  # The depth of solid already behind a sample.

    def leaves(self, face: Face, samples: Ints, placement: Placement, habit: Habit) -> list[tuple[Leaf, Ints]]:
        """One leaf for each far side, most seen last, each with the far samples that it explains."""
        faces, evidence = self.faces, self.evidence
        paired = samples[(faces.behind[samples] >= 0) & (faces.depth_m[samples] < habit.thickest_m)]
        indices, counts = np.unique(faces.of_sample[faces.behind[paired]], return_counts=True)
        leaves: list[tuple[Leaf, Ints]] = []
        for k in np.argsort(-counts, kind="stable"):
            back = faces.all[indices[k]]
            least = evidence.count_of(0.15) if leaves else min(0.02 * len(samples), evidence.count_of(1.0))
            if counts[k] < max(least, 4) or back.kind.shape not in (*habit.backs, UNLABELLED):
                continue
            behind = faces.behind[back.samples]
            is_mine = (behind >= 0) & (faces.of_sample[behind] == face.index)
            if not leaves and back.kind == face.kind and counts[k] > 0.3 * min(len(samples), len(back.samples)):
                is_mine |= (behind < 0) | (faces.depth_m[back.samples] > habit.thickest_m)
            hits = faces.behind[paired][faces.of_sample[faces.behind[paired]] == back.index]
            far = back.samples[is_mine & ~self.is_explained[back.samples]]
            depth_m = median(to_local(placement, evidence.xyz_m.take(hits, axis=0))[:, 2])
            if len(far) < 0.2 * len(hits) and (filled_m := median(self.filled_m[hits])):
                # The far side is a wall already, and this face stands proud of it.
                leaves.append((Leaf(max(depth_m - filled_m, 0.0) + 0.03, True), far[:0]))
            elif len(far) >= 3 and depth_m > 0.02:
                back_m = to_local(placement, evidence.xyz_m.take(far, axis=0))
                leaves.append((Leaf(depth_m, True, back_m, [back]), far))
        return leaves[::-1]

    def _edge_depth_m(self, face: Face, placement: Placement, thickest_m: float) -> float | None:
        """The thickness that the reveals, ends and tops about a face show, if they agree."""
        depths_m, weights = [], []
        for index, count in face.touching.items():
            edge = self.faces.all[index]
            if edge.kind == face.kind and abs(edge.normal @ face.normal) < 0.3 and edge.width_m < thickest_m:
                low_m, high_m = quantile(
                    (self.evidence.xyz_m[edge.samples] - placement.origin_m) @ placement.z_axis, 0.1, 0.9
                )
                if low_m > 0 and high_m + low_m < thickest_m and 0.04 < low_m / high_m < 0.25:
                    depths_m.append(high_m + low_m)
                    weights.append(count)
        enough = sum(weights) * self.evidence.cell_m > 1.5
        return median(np.repeat(depths_m, weights)) if enough else None

    def one_sided(self, face: Face, placement: Placement, habit: Habit, known: Plate | None) -> Leaf:
        """The leaf of a face whose far side was not seen. `known` is a plate that has a part of it already."""
        if edge_m := self._edge_depth_m(face, placement, habit.thickest_m):
            return Leaf(edge_m, True)
        if known and any(face is back for back in known.leaves[-1].faces):
            return Leaf(known.leaves[-1].depth_m, False)
        return Leaf(habit.outdoors_m if face.is_outdoors else habit.indoors_m, False)

    def share_out(self, raster: Raster, leaves: list[Leaf], lines_m: Floats) -> Array:
        """Give each leaf but the last its region, and return each cell's thickness."""
        main = leaves[-1]
        for leaf in leaves[:-1]:
            if len(leaf.back_m) == 0 or self._is_flush(leaf, main):
                leaves.remove(leaf)
                main.back_m = np.concatenate([main.back_m, leaf.back_m])
                main.faces += leaf.faces
        if len(leaves) == 1:
            return np.full(raster.shape, main.depth_m)
        which = np.full(raster.shape, -1)
        for k, leaf in reversed(list(enumerate(leaves))):
            which[closed(raster.mask(leaf.back_m))] = k
        # Where the far side is hidden, the nearest that was seen carries on, but not for ever.
        which = np.where(grown(which >= 0, raster.cells(0.8)), from_nearest(which, which >= 0), len(leaves) - 1)
        for k, leaf in enumerate(leaves[:-1]):
            leaf.region = outline_of(raster, opened((which == k) | (grown(which == k, 3) & (which < k))), lines_m)
        return np.array([leaf.depth_m for leaf in leaves])[which]

    def _is_flush(self, leaf: Leaf, main: Leaf) -> bool:
        if not main.faces:
            return False
        back, other = main.faces[0], leaf.faces[0]
        offsets_m = (self.evidence.xyz_m[other.samples] - back.centre_m) @ back.normal
        return bool(np.abs(offsets_m).mean() < 0.3 * back.kind.tolerance_m)
