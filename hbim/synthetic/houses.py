"""Walled buildings: rooms on a grid, under ceilings, joists, vaults or the open roof."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from manifold3d import Manifold

from hbim.synthetic.finishes import finish
from hbim.synthetic.fittings import colonnade, flight, furnish, railing, spiral
from hbim.synthetic.openings import door, window
from hbim.synthetic.roofs import Roof
from hbim.synthetic.sketch import Range, Sketch, arched, box, post, prism, spaced, union


@dataclass(frozen=True, slots=True)
class Style:
    """What the buildings of one scene share. Without `has_interior` they are shells, scanned from outside."""

    is_masonry: bool
    has_interior: bool
    is_glass_seen: bool
    most_storeys: int
    widths_m: Range = (4.5, 10)


class House:
    """A building on the rectangle from the origin, with its ground floor at z = 0."""

    def __init__(self, sketch: Sketch, style: Style, length_m: float, width_m: float) -> None:
        self.sketch, self.style, self.length_m, self.width_m = sketch, style, length_m, width_m
        self.wall_m = sketch.between(0.4, 1.0) if style.is_masonry else sketch.between(0.2, 0.45)
        self.partition_m = self.wall_m * sketch.between(0.6, 1) if style.is_masonry else sketch.between(0.1, 0.25)
        self.is_vaulted = style.is_masonry and style.has_interior and sketch.chance(0.55)
        self.storey_m = sketch.between(3.4, 5.5) if self.is_vaulted else sketch.between(2.6, 3.6)
        self.storeys = int(sketch.rng.integers(style.most_storeys - self.is_vaulted or 1)) + 1
        self.deck_m, self.top_m = sketch.between(0.15, 0.4), self.storeys * self.storey_m
        self.has_parapet = sketch.chance(0.55 if self.is_vaulted else 0.25)
        forms = ("flat", "flat", "gable", "barrel") if self.has_parapet else ("gable", "gable", "gable", "hip", "shed")
        pitch = sketch.between(0.1, 0.35) if self.has_parapet else sketch.between(0.25, 1.1)
        self.is_open_to_roof = not self.is_vaulted and not self.has_parapet and sketch.chance(0.55)
        knee_m = sketch.between(0, 2) if self.is_open_to_roof and self.storeys > 1 else 0
        self.roof = Roof(sketch.pick(*forms), length_m, width_m, self.top_m - knee_m, pitch)
        self.wall_look = finish(sketch.rng, "plaster", "stone") if style.is_masonry else finish(sketch.rng, "plaster")
        self.door_look, self.window_look = (finish(sketch.rng, "timber", "paint") for _ in range(2))
        self.voids: list[Manifold] = []

    def draw(self) -> None:
        sketch, is_ruin = self.sketch, not self.style.has_interior and self.sketch.chance(0.12)
        for storey in range(self.storeys):
            self._facades(storey, is_ruin)
            if self.style.has_interior:
                self._rooms(storey)
        walls = box((0, self.length_m), (0, self.width_m), (-2, 40))
        inside = box(*self._inside(), (-4, 40))
        if is_ruin:
            slope = (sketch.between(-0.1, 0.2), sketch.between(-0.1, 0.2), -1)
            walls = (walls - inside).trim_by_plane(slope, -0.8 * self.storey_m)
            sketch.add(box(*self._inside(), (-0.3, 0)), "ground", finish(sketch.rng, "soil"))
        elif self.has_parapet:
            rim_m = self.top_m + self.roof.pitch * self.width_m * 0.3 + sketch.between(0.3, 1.2)
            walls = walls.trim_by_plane((0, 0, -1), -rim_m) - (inside - self.roof.below())
            self.roof.draw(sketch, -self.wall_m, has_rafters=False)
        else:
            walls ^= self.roof.below()
            self.roof.draw(sketch, sketch.between(0.03, 0.8), self.is_open_to_roof)
        if not is_ruin and sketch.chance(0.4):
            x_m, y_m = sketch.between(0.5, self.length_m - 1.5), sketch.between(0.5, self.width_m - 1.2)
            stack = box((x_m, x_m + 0.8), (y_m, y_m + 0.55), (0, 40)) ^ self.roof.below(sketch.between(1, 1.8))
            walls += stack - self.roof.below()
        sketch.add(walls - union(self.voids), "wall", self.wall_look)
        if not is_ruin:
            self._outworks()

    def _inside(self) -> tuple[Range, Range]:
        return (self.wall_m, self.length_m - self.wall_m), (self.wall_m, self.width_m - self.wall_m)

    def _pierce(self, x_m: float, y_m: float, z_m: float, turn_deg: float, void: Manifold) -> None:
        self.voids.append(void.rotate((0, 0, turn_deg)).translate((x_m, y_m, z_m)))

    def _facades(self, storey: int, is_ruin: bool) -> None:
        sketch, z_m, is_old = self.sketch, storey * self.storey_m, self.style.is_masonry
        headroom_m = min(self.storey_m - self.deck_m, self.roof.eaves_m - z_m) - 0.2
        corners = [(0, 0), (self.length_m, 0), (self.length_m, self.width_m), (0, self.width_m)]
        for side, (x_m, y_m) in enumerate(corners):
            span_m = (self.wall_m + 0.2, (self.width_m if side % 2 else self.length_m) - self.wall_m - 0.2)
            for start_m, stop_m in pairwise(spaced(span_m, sketch.between(2.2, 4.5))):
                if headroom_m < 1.9 or is_ruin or sketch.chance(0.35):
                    continue
                is_door = storey == 0 and sketch.chance(0.35)
                wide_m = (
                    sketch.between(0.85, sketch.pick(1.2, 1.2, 2.6))
                    if is_door
                    else sketch.between(0.5, 1.3 if is_old else 3.4)
                )
                wide_m = min(wide_m, stop_m - start_m - 0.3)
                left_m = sketch.between(start_m + 0.15, stop_m - wide_m - 0.15)
                across_m, sill_m = (
                    (left_m, left_m + wide_m),
                    sketch.between(0.7, 1.5) * (is_old or sketch.chance(0.7)) + 0.1,
                )
                with sketch.at(x_m, y_m, z_m, 90 * side):
                    if is_door:
                        high_m = min(sketch.between(1.95, 2.1 + 0.3 * wide_m), headroom_m)
                        void = door(sketch, across_m, high_m, self.wall_m, is_old, self.door_look)
                    else:
                        up_m = (sill_m, min(max(sill_m + sketch.between(0.6, 1.7 if is_old else 2.4), 1.9), headroom_m))
                        void = window(sketch, across_m, up_m, self.wall_m, self.style.is_glass_seen, self.window_look)
                self._pierce(x_m, y_m, z_m, 90 * side, void)

    def _spans(self, span_m: Range, room_m: float) -> list[Range]:
        """Cut a span into rooms with partitions between them."""
        cuts_m = spaced((span_m[0], span_m[1] + self.partition_m), room_m)
        cuts_m[1:-1] += self.sketch.rng.uniform(-0.25, 0.25, len(cuts_m) - 2) * room_m
        return [(start_m, stop_m - self.partition_m) for start_m, stop_m in pairwise(cuts_m)]

    def _rooms(self, storey: int) -> None:
        sketch, z_m, is_top = self.sketch, storey * self.storey_m, storey == self.storeys - 1
        is_loft = is_top and self.is_open_to_roof
        clear_m, room_m = self.storey_m - self.deck_m, sketch.between(3.2, 7) * (1 + is_loft * sketch.between(0, 2))
        floor_look, has_joists = (
            finish(sketch.rng, "paving", "timber"),
            sketch.chance(0.6 if self.style.is_masonry else 0.15),
        )
        crowding, has_stair = sketch.pick(0, 2, 4, 6), is_top or self.is_vaulted
        if storey == 0:
            sketch.add(box(*self._inside(), (-0.3, 0.01)), "floor", floor_look)
        deck = box(*self._inside(), (z_m + clear_m, z_m + self.storey_m + 0.01))
        for x_m in self._spans(self._inside()[0], room_m):
            for y_m in self._spans(self._inside()[1], room_m * sketch.between(0.8, 1.5)):
                self.voids.append(box(x_m, y_m, (z_m - 0.01, 40 if is_loft else z_m + self.storey_m - 0.01)))
                well = Manifold()
                with sketch.at(0, 0, z_m):
                    for _ in range(2):
                        x, y = (sketch.between(low + 0.7, high - 0.7) for low, high in (x_m, y_m))
                        sketch.station(x, y, sketch.between(1.2, 1.9))
                    if not has_stair and x_m[1] - x_m[0] > 3.6 and y_m[1] - y_m[0] > 2.2:
                        has_stair, well = True, self._stair(x_m, y_m)
                    else:
                        furnish(sketch, x_m, y_m, crowding)
                    if self.is_vaulted and (storey == 0 or sketch.chance(0.5)):
                        self._vault(x_m, y_m, clear_m)
                    elif has_joists and not is_loft:
                        self._joists(x_m, y_m, clear_m, well)
                deck -= well.translate((0, 0, z_m))
                self._inner_doors(x_m, y_m, z_m)
        if not is_loft:
            sketch.add(deck ^ self.roof.below(), "floor", sketch.pick(floor_look, self.wall_look), underside="ceiling")

    def _inner_doors(self, x_m: Range, y_m: Range, z_m: float) -> None:
        """Doors in the partitions on the room's low x and low y sides."""
        wide_m = self.sketch.between(0.75, 1.15)
        for is_partition, corner_m, turn_deg, span_m in (
            (y_m[0] > self.wall_m + 0.01, (x_m[0], y_m[0] - self.partition_m), 0, x_m[1] - x_m[0]),
            (x_m[0] > self.wall_m + 0.01, (x_m[0] - self.partition_m, y_m[1]), -90, y_m[1] - y_m[0]),
        ):
            if is_partition and span_m > 1.6 and self.roof.eaves_m > z_m + 2.2:
                left_m = self.sketch.between(0.15, span_m - wide_m - 0.15)
                with self.sketch.at(*corner_m, z_m, turn_deg):
                    across_m = (left_m, left_m + wide_m)
                    void = door(self.sketch, across_m, 2.05, self.partition_m, self.style.is_masonry, self.door_look)
                self._pierce(*corner_m, z_m, turn_deg, void)

    def _stair(self, x_m: Range, y_m: Range) -> Manifold:
        """Draw a flight to the next storey and return its well."""
        if self.sketch.chance(0.25):
            radius_m = self.sketch.between(0.75, 1.05)
            with self.sketch.at(x_m[0] + radius_m, y_m[0] + radius_m, 0, self.sketch.between(0, 360)):
                spiral(self.sketch, radius_m, self.storey_m)
            return post(x_m[0] + radius_m, y_m[0] + radius_m, (1, self.storey_m + 0.1), radius_m)
        run_m, wide_m = min(x_m[1] - x_m[0] - 0.8, 1.45 * self.storey_m), self.sketch.between(0.8, 1.2)
        with self.sketch.at(x_m[0] + 0.3, y_m[0]):
            flight(self.sketch, wide_m, self.storey_m, run_m)
        if self.sketch.chance(0.6):
            with self.sketch.at(x_m[0] + 0.3, y_m[0] + wide_m + 0.05, self.storey_m):
                railing(self.sketch, run_m)
        return box((x_m[0] + 0.3, x_m[0] + 0.3 + run_m), (y_m[0], y_m[0] + wide_m), (1, self.storey_m + 0.1))

    def _vault(self, x_m: Range, y_m: Range, clear_m: float) -> None:
        narrow_m, crown_m = min(x_m[1] - x_m[0], y_m[1] - y_m[0]), clear_m - 0.05
        rise_m = min(narrow_m * self.sketch.between(0.25, 0.55), crown_m - 1.7)
        along_x, along_y = (
            prism(arched(across_m, 0, crown_m, rise_m), (-1, 60), axis) for axis, across_m in enumerate((y_m, x_m))
        )
        barrel = along_x if x_m[1] - x_m[0] > narrow_m else along_y
        hollow = self.sketch.pick(barrel, barrel, along_x + along_y, along_x ^ along_y)  # Groin and cloister vaults.
        look = self.sketch.pick(self.wall_look, finish(self.sketch.rng, "plaster", "stone"))
        self.sketch.add(box(x_m, y_m, (crown_m - rise_m * 0.85, clear_m + 0.02)) - hollow, "vault", look)

    def _joists(self, x_m: Range, y_m: Range, clear_m: float, well: Manifold) -> None:
        half_m, step_m = self.sketch.between(0.04, 0.12), self.sketch.between(0.45, 1.6)
        z_m = (clear_m - half_m * self.sketch.between(2, 3.5), clear_m + 0.01)
        joists = union(box((x - half_m, x + half_m), y_m, z_m) for x in spaced(x_m, step_m)[1:-1])
        self.sketch.add(joists - well, "beam", finish(self.sketch.rng, "timber"))

    def _outworks(self) -> None:
        """A porch on columns, or steps up the outside wall."""
        sketch = self.sketch
        if sketch.chance(0.2) and self.roof.eaves_m > 2.8:
            deep_m, high_m = sketch.between(2, 3.2), min(self.roof.eaves_m - 0.6, 3.2)
            with sketch.at(0, -deep_m):
                colonnade(sketch, list(spaced((0.3, self.length_m - 0.3), 3)), [0.3], high_m)
                Roof("shed", self.length_m, deep_m, high_m, 0.3).draw(sketch, 0.0, sketch.chance(0.7))
                sketch.add(box((0, self.length_m), (0, deep_m), (-2, 0)), "floor", finish(sketch.rng, "paving"))
                sketch.station(self.length_m / 2, deep_m / 2, 1.5)
        elif sketch.chance(0.3):
            high_m, wide_m = sketch.pick(0.6, 1.2, self.storey_m), sketch.between(0.9, 1.5)
            with sketch.at(self.length_m, self.width_m + wide_m, -0.2, 180):
                flight(sketch, wide_m, high_m, min(high_m * 1.5, self.length_m))


def hall(sketch: Sketch, length_m: float, width_m: float) -> None:
    """An open timber hall on a podium: columns and beams under a swept roof, walled on some sides."""
    podium_m, high_m = sketch.between(0.3, 0.9), sketch.between(3, 5)
    sketch.add(
        box((-0.8, length_m + 0.8), (-0.8, width_m + 0.8), (-3, podium_m)), "floor", finish(sketch.rng, "paving")
    )
    with sketch.at(length_m / 2 + 1.5, -0.8 - 2 * podium_m, 0, 90):
        flight(sketch, 3.0, podium_m, 2 * podium_m)
    with sketch.at(0, 0, podium_m):
        xs_m, ys_m = (list(spaced((0, span_m), sketch.between(2.5, 4))) for span_m in (length_m, width_m))
        colonnade(sketch, xs_m, ys_m, high_m)
        roof = Roof(sketch.pick("swept", "swept", "gable"), length_m, width_m, high_m + 0.2, sketch.between(0.45, 0.8))
        roof.draw(sketch, sketch.between(0.8, 1.6), sketch.chance(0.7))
        inside = box((0.12, length_m - 0.12), (-9, width_m - 0.12), (-1, 40))
        walls = box((-0.12, length_m + 0.12), (sketch.pick(0, width_m / 2, width_m - 0.2), width_m + 0.12), (0, 40))
        sketch.add((walls - inside) ^ roof.below(), "wall", finish(sketch.rng, "plaster", "timber", "stone"))
        furnish(sketch, (0.3, length_m - 0.3), (0.3, width_m - 0.3), 4)
        for x_m in np.add(xs_m[:-1], 1.2):
            sketch.station(x_m, sketch.between(1, width_m - 1), 1.6)
