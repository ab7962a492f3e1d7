"""Roofs over a rectangle from the origin, with the ridge along x."""

from dataclasses import dataclass

import numpy as np
from manifold3d import Manifold

from hbim.synthetic.finishes import finish
from hbim.synthetic.sketch import Range, Sketch, box, prism, spaced, union

_REACH_M = 2.0  # How far the slopes run on past the walls.


@dataclass(frozen=True, slots=True)
class Roof:
    """`form` is flat, shed, gable, hip, barrel or swept (hipped, and steeper towards the ridge)."""

    form: str
    length_m: float
    width_m: float
    eaves_m: float
    pitch: float

    def below(self, lift_m: float = 0.0) -> Manifold:
        """All the space under the roof's underside, raised by `lift_m`."""
        solid = prism(self._section(self.width_m), (-_REACH_M, self.length_m + _REACH_M), 0)
        if self.form in ("hip", "swept"):
            solid ^= prism(self._section(self.length_m), (-_REACH_M, self.width_m + _REACH_M), 1)
        return solid.translate((0, 0, lift_m))

    def _section(self, span_m: float) -> list[Range]:
        across_m = np.concatenate([[span_m + _REACH_M], np.linspace(span_m, 0, 17), [-_REACH_M]])
        half_m = self.width_m / 2
        inward = np.minimum(across_m, span_m - across_m) / half_m
        rise = {
            "flat": 0 * inward,
            "shed": across_m / half_m / 2,
            "barrel": 0.6 * (1 - (1 - np.maximum(inward, 0)) ** 2),
            "swept": 0.6 * inward + 0.4 * np.maximum(inward, 0) ** 2,
        }.get(self.form, inward)
        return [(-_REACH_M, -20), (span_m + _REACH_M, -20), *zip(across_m, self.eaves_m + self.pitch * half_m * rise)]

    def draw(self, sketch: Sketch, overhang_m: float, has_rafters: bool) -> None:
        """The covering, and the timbers under it. A negative overhang sinks the roof behind a parapet."""
        plan = box((-overhang_m, self.length_m + overhang_m), (-overhang_m, self.width_m + overhang_m), (-9, 60))
        look = finish(sketch.rng, "paving", "tile") if self.form == "flat" else finish(sketch.rng, "tile")
        sketch.add((self.below(sketch.between(0.08, 0.35)) ^ plan) - self.below(), "roof", look)
        if not has_rafters:
            return
        half_m, depth_m = sketch.between(0.035, 0.08), sketch.between(0.04, 0.22)
        rafters = [
            box((x - half_m, x + half_m), (-9, 60), (-9, 60))
            for x in spaced((0, self.length_m), sketch.between(0.5, 1.2))
        ]
        purlins = [
            box((-9, 60), (y - 0.09, y + 0.09), (-9, 60))
            for y in spaced((0.3, self.width_m - 0.3), self.width_m / sketch.pick(2, 4))
        ]
        timbers = (union(rafters) - self.below(-depth_m)) + (union(purlins) - self.below(-depth_m - 0.2))
        sketch.add(timbers ^ self.below() ^ plan, "beam", finish(sketch.rng, "timber"))
