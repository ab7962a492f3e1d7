"""Plates: the solid behind a face, as far as the faces opposite. Walls, floors, ceilings and roofs are made of them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import shapely
from scipy import ndimage

from hbim.core.arrays import Array, Floats, Ints, Mask
from hbim.core.shapes import Placement
from hbim.geometry.groups import median, quantile
from hbim.geometry.outlines import NO_LINES, outline_of
from hbim.geometry.rasters import Raster, bounds_m, closed, from_nearest, grown, opened
from hbim.geometry.solids import axes_of, to_local, to_site
from hbim.reconstruction.drafts import UP, Draft, placed
from hbim.reconstruction.evidence import UNLABELLED, Evidence
from hbim.reconstruction.faces import Face, Faces
from hbim.reconstruction.gaps import View, read_gaps

_TRIM_DEPTH_M = 0.25
_GLIMPSE_M = 1.5


@dataclass(frozen=True, slots=True)
class Habit:
    """How one shape is built: what its far side may be labelled, and its thickness where that was not seen."""

    shape: str
    backs: tuple[str, ...]
    thickest_m: float
    indoors_m: float
    outdoors_m: float


@dataclass(eq=False)
class Leaf:
    """A part of a plate with one far side: `back_m` are that side's samples in the plate's frame, if it was seen."""

    depth_m: float
    is_measured: bool
    back_m: Floats = field(default_factory=lambda: np.empty((0, 3)))
    faces: list[Face] = field(default_factory=list)
    region: shapely.Geometry | None = None  # None for the last leaf, which takes what the others leave.


@dataclass(eq=False)
class Plate:
    """The placement lies in the face, with z into the solid. `holes` are filled in `outline` and await their doors."""

    face: Face
    placement: Placement
    raster: Raster
    front_m: Floats
    seen: Mask
    outline: shapely.Geometry
    leaves: list[Leaf]
    samples: Ints
    holes: list[shapely.Polygon] = field(default_factory=list)
    is_trim: bool = False
    head: Plate | None = None  # An earlier plate of the same element.
    draft: Draft | None = None

    @property
    def root(self) -> Plate:
        """The plate that heads its element."""
        return self.head.root if self.head else self

    @property
    def is_upright(self) -> bool:
        """Whether it stands like a wall."""
        return abs(self.placement.z_axis[2]) < 0.5

    def depth_at_m(self, uv_m: Floats) -> float:
        """The thickness at a point."""
        return next(
            leaf.depth_m for leaf in self.leaves if leaf.region is None or shapely.contains_xy(leaf.region, *uv_m)
        )


class Plating:
    """Builds plates from the largest face down, each from the samples that earlier ones have left unexplained."""

    def __init__(self, evidence: Evidence, faces: Faces) -> None:
        self.evidence, self.faces = evidence, faces
        self.is_explained = np.zeros(len(evidence.xyz_m), bool)
        self._filled_m = np.zeros(len(evidence.xyz_m), np.float32)  # The depth of solid already behind a sample.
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

    def _leaves(self, face: Face, samples: Ints, placement: Placement, habit: Habit) -> list[tuple[Leaf, Ints]]:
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
            if len(far) < 0.2 * len(hits) and (filled_m := median(self._filled_m[hits])):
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

    def _one_sided(self, face: Face, placement: Placement, habit: Habit) -> Leaf:
        if edge_m := self._edge_depth_m(face, placement, habit.thickest_m):
            return Leaf(edge_m, True)
        if (known := self._plate_of.get(face.index)) and any(face is back for back in known.leaves[-1].faces):
            return Leaf(known.leaves[-1].depth_m, False)
        return Leaf(habit.outdoors_m if face.is_outdoors else habit.indoors_m, False)

    def _within(
        self, placement: Placement, low_m: Floats, high_m: Floats, front_m: float, back_m: float
    ) -> tuple[Ints, Floats]:
        box_m = np.array([(*low_m, front_m), (*high_m, back_m)])
        return self.evidence.lattice.within(np.array(placement.origin_m), axes_of(placement), *box_m)

    def _glimpses_m(self, face: Face, placement: Placement, both_m: Floats, depth_m: float) -> Floats:
        """Scattered samples that carry a wall on where the scanner barely saw it, or the edges of a slab."""
        (low_m, high_m), is_wall = bounds_m(both_m[:, :2]), face.kind.shape == "wall"
        if not is_wall and face.kind.shape != "slab":
            return both_m[:0]
        margin_m = _GLIMPSE_M if is_wall else 0.7
        rows, local_m = self._within(
            placement, low_m - margin_m, high_m + margin_m, *((-0.03, 0.03) if is_wall else (0.02, depth_m))
        )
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
        found = self._leaves(face, samples, placement, habit)
        leaves = [leaf for leaf, _ in found] or [self._one_sided(face, placement, habit)]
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
        near, near_m = self._within(
            placement, raster.low_m, raster.high_m, -slack_m - 0.2, max(leaf.depth_m for leaf in leaves) + slack_m
        )
        is_own = np.isin(self.faces.of_sample[near], [each.index for each in own_faces], kind="table")
        others, others_m = near[~is_own], near_m[~is_own]
        lines_m = np.concatenate([self._lines_m(placement, own_faces), self._crossings_m(placement, others, others_m)])
        others, others_m = others[others_m[:, 2] > -slack_m], others_m[others_m[:, 2] > -slack_m]
        depth_m = self._share_out(raster, leaves, lines_m)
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
        self._filled_m[samples] = raster.at(depth_m, front_m)
        for leaf, far in found:
            self._filled_m[far] = leaf.depth_m
            own.append(far[raster.at(solid, leaf.back_m[: len(far)])])
        hole_outlines = [hole for mask in holes for hole in outline_of(raster, mask, lines_m).geoms]
        return Plate(face, placement, raster, front_m, seen, outline, leaves, np.concatenate(own), hole_outlines)

    def _share_out(self, raster: Raster, leaves: list[Leaf], lines_m: Floats) -> Array:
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
        near, near_m = self._within(
            placement, raster.low_m, raster.high_m, -face.kind.tolerance_m, depth_m + face.kind.tolerance_m
        )
        near = near[raster.at(seen, near_m) & (self.evidence.kind[near] == face.kind.index) & ~self.is_explained[near]]
        return Plate(face, placement, raster, front_m, seen, outline, [leaf], np.union1d(samples, near), is_trim=True)
