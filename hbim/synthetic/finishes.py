"""How materials look to a scanner. Each call draws a new one, so that no colour or texture stands for a class."""

from dataclasses import dataclass

import numpy as np

from hbim.core.arrays import Floats


@dataclass(frozen=True, slots=True)
class Finish:
    """A colour with `mottle`, bumps of `relief_m` about `bump_m` across, and `fuzz_m` of scatter as in foliage."""

    rgb: Floats
    mottle: float
    relief_m: float
    bump_m: float
    fuzz_m: float = 0.0
    is_opaque: bool = True


# Colours to choose from, and the ranges of mottle and of relief.
_MATERIALS = {
    "plaster": ([(230, 226, 215), (205, 190, 160), (190, 185, 180), (195, 150, 120)], (0.02, 0.2), (0.0005, 0.01)),
    "stone": ([(150, 145, 138), (185, 170, 140), (110, 105, 100), (150, 95, 75)], (0.1, 0.3), (0.004, 0.03)),
    "timber": ([(110, 75, 45), (70, 52, 40), (160, 120, 80), (120, 110, 99), (130, 50, 35)], (0.05, 0.2), (5e-4, 3e-3)),
    "paint": ([(230, 230, 228), (60, 85, 70), (70, 85, 120), (140, 45, 40), (45, 45, 48)], (0.02, 0.1), (3e-4, 1e-3)),
    "tile": ([(170, 100, 70), (165, 145, 120), (85, 88, 95), (150, 150, 152)], (0.08, 0.3), (0.002, 0.04)),
    "paving": ([(160, 155, 145), (185, 170, 145), (95, 95, 95), (150, 105, 80)], (0.05, 0.25), (0.0005, 0.01)),
    "soil": ([(125, 105, 80), (150, 140, 99), (95, 110, 55), (75, 95, 45), (135, 130, 120)], (0.1, 0.35), (4e-3, 0.07)),
    "leaves": ([(60, 85, 40), (85, 110, 50), (45, 62, 35), (110, 115, 80), (120, 112, 105)], (0.25, 0.5), (0.05, 0.16)),
}  # fmt: skip
_FUZZ_M = {"leaves": [0.005, 0.02, 0.06, 0.15], "soil": [0.0, 0.0, 0.01, 0.025]}  # Soil may be under grass.


def finish(rng: np.random.Generator, *materials: str) -> Finish:
    """A random finish of one of `materials`."""
    material = materials[rng.integers(len(materials))]
    colours, mottle, relief_m = _MATERIALS[material]
    rgb = np.array(colours[rng.integers(len(colours))]) * np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.04, 3))
    is_leafy = material == "leaves"
    return Finish(
        rgb,
        mottle=rng.uniform(*mottle),
        relief_m=float(np.exp(rng.uniform(*np.log(relief_m)))),
        bump_m=rng.uniform(0.4, 1.0) if is_leafy else rng.uniform(0.2, 0.7),
        fuzz_m=rng.choice(_FUZZ_M.get(material, [0.0])),
        is_opaque=not is_leafy or rng.random() < 0.6,
    )
