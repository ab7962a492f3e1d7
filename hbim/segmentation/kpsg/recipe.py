"""The settings of a KP-SG network and of its training."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Recipe:
    """The grid is `grid_spacings` times the scan's spacing unless `grid_m` fixes it. `radius` is a sphere's, in grids.

    Each level has a grid twice that of the last, `widths` features and, after its strided block, `depths` blocks.
    `context` adds the forest's heights and shapes to the input. A step takes spheres until it has `batch_points`, and
    scores one in `score_every` of them. A class's share of the spheres goes with the power `balance` of its size.
    """

    grid_spacings: float = 1.4
    grid_m: float | None = None
    radius: float = 30.0
    neighbours: int = 32
    stem: int = 32
    widths: tuple[int, ...] = (32, 64, 128, 256)
    depths: tuple[int, ...] = (1, 1, 1, 1)
    sfe: bool = True
    gfa: bool = True
    context: bool = True
    steps: int = 4000
    rate: float = 0.006
    weight_decay: float = 0.05
    batch_points: int = 18_000
    score_every: int = 3
    balance: float = 0.3
    weight_power: float = 0.3


PRESETS = {
    "default": Recipe(),
    "paper": Recipe(
        grid_m=0.08,
        radius=3 / 0.08,
        stem=64,
        widths=(128, 256, 512, 1024, 2048),
        depths=(1, 1, 1, 1, 1),
        context=False,
        steps=20_000,
        rate=0.01,
        weight_decay=0.0,
        batch_points=40_000,
        score_every=1,
    ),
}
