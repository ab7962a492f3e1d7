"""Faces made into plates: their outlines, their trim, and which of them are one element."""

from collections import Counter

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Floats, Ints
from hbim.core.shapes import Placement
from hbim.geometry.groups import median, quantile
from hbim.geometry.outlines import NO_LINES, outline_of
from hbim.geometry.rasters import Raster, bounds_m, closed, grown, opened
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.drafts import UP, placed
from hbim.reconstruction.evidence import Evidence
from hbim.reconstruction.faces import Face, Faces
from hbim.reconstruction.gaps import View, read_gaps
from hbim.reconstruction.plates import Habit, Leaf, Plate
from hbim.reconstruction.thickness import Thickness

_TRIM_DEPTH_M = 0.25
_GLIMPSE_M = 1.5


class Plating:
    """Builds plates from the largest face down, each from the samples that earlier ones have left unexplained."""

    def __init__(self, evidence: Evidence, faces: Faces) -> None:
        self.evidence, self.faces = evidence, faces
        self.is_explained = np.zeros(len(evidence.xyz_m), bool)
        self._thickness = Thickness(evidence, faces, self.is_explained)
        # By face, and last for a sample that has none.
        self._is_scrap = np.array([len(face.samples) < evidence.count_of(0.5) for face in faces.all] + [True])
        self._plate_of: dict[int, Plate] = {}
        self._seams_m: dict[int, list[Floats]] = {}

    def build(self, faces: list[Face], habit: Habit) -> list[Plate]:
        """The plates of faces of one shape, given largest first. Small and edge-on faces become trim on the others."""
        plates, later, count_of = [], [], self.evidence.count_of
        for face in faces:
            samples = self._unexplained(face)
            is_broad = abs(face.normal[2]) < 0.5 if habit.shape == "wall" else abs(face.normal[2]) > 0.25
            if not (is_broad and face.width_m > 0.3 and len(samples) >= max(count_of(1.0), 12)):
                later.append(face)
            elif plate := self._plate(face, samples, habit):
                plates.append(self._keep(plate, is_minor=plate.outline.area < 2.0))
            else:
                later.append(face)
        for face in later:
            samples = self._unexplained(face)
            is_alone = self._head(face) is None
            least_m2 = 1.0 if is_alone else 0.3 if self.evidence.is_predicted else 0.1
            if len(samples) >= max(count_of(least_m2), 0.15 * len(face.samples), 6) and (
                plate := self._trim(face, samples, habit)
            ):
                plates.append(self._keep(plate, is_minor=True))
        return plates

    def _unexplained(self, face: Face) -> Ints:
        return face.samples[~self.is_explained[face.samples]]

    def _head(self, face: Face) -> Plate | None:
        """The plate that heads the element which the face has most to do with."""
        touch: Counter[Plate] = Counter()
        for index, count in (face.touching | {face.index: len(face.samples)}).items():
            if (plate := self._plate_of.get(index)) and plate.face.kind == face.kind:
                touch[plate.root] += count
        return touch.most_common(1)[0][0] if touch else None

    def _keep(self, plate: Plate, is_minor: bool) -> Plate:
        plate.head = (None if plate.is_trim else self._continued(plate)) or (
            self._head(plate.face) if is_minor else None
        )
        self.is_explained[plate.samples] = True
        of_sample = self.faces.of_sample[plate.samples]
        for index, count in zip(*np.unique(of_sample[of_sample >= 0], return_counts=True)):
            if count > 0.3 * len(self.faces.all[index].samples) or index == plate.face.index:
                self._plate_of.setdefault(int(index), plate)
        if backs := [face for leaf in plate.leaves for face in leaf.faces]:
            rings_m = [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(plate.outline))]
            seams_m = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings_m])
            for face in backs:
                self._seams_m.setdefault(face.index, []).append(to_site(plate.placement, seams_m @ np.eye(2, 3)))
        return plate

    def _continued(self, plate: Plate) -> Plate | None:
        """A curved wall comes as narrow facets, each turned a little from the last; they are one element."""
        length_m, height_m = np.ptp(plate.front_m[:, :2], axis=0)
        if not plate.is_upright or length_m > min(height_m, 2.5):
            return None
        others = [other for index in plate.face.touching if (other := self._plate_of.get(index))]
        roots = [
            other.root
            for other in others
            if other.face.kind == plate.face.kind and abs(other.face.normal @ plate.face.normal) > 0.75
        ]
        for root in roots[1:]:
            if root.root is not roots[0] and np.ptp(root.front_m[:, 0]) < 2.5:
                root.root.head = roots[0]
        return roots[0] if roots else None

    def _frame(self, face: Face, samples: Ints) -> tuple[Placement, Floats]:
        """A face within millimetres of plumb or level is made so, and a level one is squared to its longest edge."""
        xyz_m, normal = self.evidence.xyz_m.take(samples, axis=0), face.normal
        rise_m = float(np.ptp(xyz_m[:, 2]))
        if abs(normal[2]) * rise_m < 0.004 and abs(normal[2]) < 0.02:
            normal = normal * (1, 1, 0)
        elif np.hypot(*normal[:2]) * max(np.ptp(xyz_m[:, 0]), np.ptp(xyz_m[:, 1])) < 0.004:
            normal = UP * np.sign(normal[2])
        runs_m = (face.edges_m[:, 1] - face.edges_m[:, 0])[:, :2] @ (1, 1j)
        if abs(normal[2]) > 0.9 and not np.abs(runs_m).any():
            corners_m = shapely.get_coordinates(shapely.oriented_envelope(shapely.linestrings(xyz_m[:, :2])))
            runs_m = np.diff(corners_m @ (1, 1j))
        turn = np.angle(runs_m[np.abs(runs_m).argmax()]) if len(runs_m) else 0.0
        placement = placed(face.centre_m, -normal, (np.cos(turn), np.sin(turn), 0.0))
        return placement, to_local(placement, xyz_m)

    def _lines_m(self, placement: Placement, faces: list[Face]) -> Floats:
        edges_m = [edges for face in faces for edges in (face.edges_m, *self._seams_m.get(face.index, ()))]
        return to_local(placement, np.concatenate(edges_m).reshape(-1, 3))[:, :2].reshape(-1, 2, 2)

    def _glimpses_m(self, face: Face, placement: Placement, both_m: Floats, depth_m: float) -> Floats:
        """Scattered samples that carry a wall on where the scanner barely saw it, or the edges of a slab."""
        (low_m, high_m), is_wall = bounds_m(both_m[:, :2]), face.kind.shape == "wall"
        if not is_wall and face.kind.shape != "slab":
            return both_m[:0]
        margin_m = _GLIMPSE_M if is_wall else 0.7
        front_m, back_m = (-0.03, 0.03) if is_wall else (0.02, depth_m)
        box_m = np.array([(*(low_m - margin_m), front_m), (*(high_m + margin_m), back_m)])
        rows, local_m = self.evidence.within(placement, box_m)
        is_free = (self.evidence.kind[rows] == face.kind.index) & ~self.is_explained[rows]
        rows, local_m = rows[is_free], local_m[is_free]
        facing, of_sample = np.abs(self.evidence.normals[rows] @ face.normal), self.faces.of_sample[rows]
        is_glimpse = (
            self._is_scrap[of_sample] & ((facing == 0) | (facing > 0.9))
            if is_wall
            else (facing < 0.3) & (of_sample >= 0)
        )
        if is_wall:
            is_glimpse &= np.count_nonzero(self.evidence.links[rows] >= 0, axis=1) <= 8
        return local_m[is_glimpse]

    def _crossings_m(self, placement: Placement, others: Ints, others_m: Floats) -> Floats:
        """The lines in which the broad faces about a plate would cross it, whether or not they were seen to."""
        of_sample, lines_m = self.faces.of_sample[others], [NO_LINES]
        indices, counts = np.unique(of_sample[~self._is_scrap[of_sample]], return_counts=True)
        for index in indices[counts >= 8]:
            normal, own_m = axes_of(placement) @ self.faces.all[index].normal, others_m[of_sample == index]
            if (sine := np.hypot(*normal[:2])) > 0.5:
                across = normal[:2] / sine
                along, at_m = np.array([-across[1], across[0]]), median(own_m @ normal) / sine
                on_m = own_m[:, :2] @ along
                lines_m.append((at_m * across + np.outer((on_m.min(), on_m.max()), along))[None])
        return np.concatenate(lines_m)

    def _plate(self, face: Face, samples: Ints, habit: Habit) -> Plate | None:
        evidence, is_remnant = self.evidence, len(samples) < 0.8 * len(face.samples)
        placement, front_m = self._frame(face, samples)
        found = self._thickness.leaves(face, samples, placement, habit)
        leaves = [leaf for leaf, _ in found] or [
            self._thickness.one_sided(face, placement, habit, self._plate_of.get(face.index))
        ]
        own_faces = [face, *(back for leaf in leaves for back in leaf.faces)]
        both_m = np.concatenate([front_m, *(leaf.back_m for leaf in leaves)])
        glimpses_m = self._glimpses_m(face, placement, both_m, leaves[-1].depth_m)
        raster = Raster.around(np.concatenate([both_m, glimpses_m]), evidence.cell_m, 3)
        seen = closed(raster.mask(both_m))
        if is_remnant:
            seen = opened(seen)  # What an earlier plate left of this face includes strips along its edges.
        if np.count_nonzero(seen) * raster.cell_m**2 < 0.5:
            return None
        slack_m = face.kind.tolerance_m + quantile(np.abs(front_m[:, 2]), 0.98)[0]
        back_m = max(leaf.depth_m for leaf in leaves) + slack_m
        near, near_m = evidence.within(placement, np.array([(*raster.low_m, -slack_m - 0.2), (*raster.high_m, back_m)]))
        is_own = np.isin(self.faces.of_sample[near], [each.index for each in own_faces], kind="table")
        others, others_m = near[~is_own], near_m[~is_own]
        lines_m = np.concatenate([self._lines_m(placement, own_faces), self._crossings_m(placement, others, others_m)])
        others, others_m = others[others_m[:, 2] > -slack_m], others_m[others_m[:, 2] > -slack_m]
        depth_m = self._thickness.share_out(raster, leaves, lines_m)
        taken = closed(raster.mask(near_m[self.is_explained[near] & (self.faces.of_sample[near] == face.index)]), 2)
        view = View(
            placement, raster, seen, raster.mask(glimpses_m), taken, depth_m, others, others_m, bool(leaves[-1].faces)
        )
        solid, holes = read_gaps(evidence, view)
        patch, _ = ndimage.label(grown(solid, raster.cells(0.3)))
        cells = np.bincount(patch[solid], minlength=patch.max() + 1)
        solid &= (cells >= min(int(cells.max()), 1.0 / raster.cell_m**2))[patch]  # An island would float.
        outline = outline_of(raster, solid, lines_m, least_m2=0.2)
        if outline.is_empty:
            return None
        # Reveals and tops lie on the outline, but a face that carries on beside the plate must keep its edge.
        is_in_line = (np.abs(evidence.normals[others] @ face.normal) > 0.9) & ~self._is_scrap[
            self.faces.of_sample[others]
        ]
        is_inside = ~is_in_line | raster.at(~grown(~solid), others_m)
        solid = grown(solid)
        is_inside &= raster.at(solid, others_m) & (others_m[:, 2] < raster.at(depth_m, others_m) + slack_m)
        is_inside &= (evidence.kind[others] == face.kind.index) & ~self.is_explained[others]
        own = [samples[raster.at(solid, front_m)], others[is_inside]]
        self._thickness.filled_m[samples] = raster.at(depth_m, front_m)
        for leaf, far in found:
            self._thickness.filled_m[far] = leaf.depth_m
            own.append(far[raster.at(solid, leaf.back_m[: len(far)])])
        hole_outlines = [hole for mask in holes for hole in outline_of(raster, mask, lines_m).geoms]
        return Plate(face, placement, raster, front_m, seen, outline, leaves, np.concatenate(own), hole_outlines)

    def _trim(self, face: Face, samples: Ints, habit: Habit) -> Plate | None:
        """A ledge, a cornice, a reveal or a step in a floor: a shallow block behind the face."""
        placement, front_m = self._frame(face, samples)
        raster = Raster.around(front_m, self.evidence.cell_m)
        seen = closed(raster.mask(front_m))
        outline = outline_of(raster, seen, self._lines_m(placement, [face]), least_m2=0.06)
        if outline.is_empty:
            return None
        through_m = self.faces.depth_m[samples]
        depth_m = min(_TRIM_DEPTH_M, habit.indoors_m, *([median(through_m[through_m > 0])] if through_m.any() else []))
        leaf = Leaf(max(depth_m, 0.02), False)
        box_m = np.array([(*raster.low_m, -face.kind.tolerance_m), (*raster.high_m, depth_m + face.kind.tolerance_m)])
        near, near_m = self.evidence.within(placement, box_m)
        near = near[raster.at(seen, near_m) & (self.evidence.kind[near] == face.kind.index) & ~self.is_explained[near]]
        return Plate(face, placement, raster, front_m, seen, outline, [leaf], np.union1d(samples, near), is_trim=True)
