"""Points ready for computation."""

from dataclasses import dataclass, replace
from typing import Any

from hbim.core import spill
from hbim.core.arrays import Array, Floats, Ints

COLUMNS = ("xyz_m", "colour", "intensity", "returns")


@dataclass(frozen=True, slots=True)
class Frame:
    """Where local coordinates lie in the survey's own.

    A local point p (metres, z up) is at `(p + origin_m) / (plan_unit_m, plan_unit_m, height_unit_m)` in `crs_wkt`,
    or in the survey's local grid when there is no CRS.
    """

    origin_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    crs_wkt: str | None = None
    plan_unit_m: float = 1.0
    height_unit_m: float = 1.0


@dataclass(frozen=True, slots=True)
class Whole:
    """What a tile must know of the scan that it was cut from, to be described as it would be there.

    The voxel grid has the origin and axes of a `geometry.frames.Grid`. `intensities` are the scan's quantiles.
    """

    spacing_m: float
    origin_m: Floats
    axes: Floats
    intensities: Floats | None


@dataclass(frozen=True, slots=True)
class Cloud:
    """Valid points in input order: float32 metres about the frame's origin, z up.

    `colour` is (n, 3) uint8, `intensity` is (n,) in the scanner's own scale, and `returns` is (n, 2) uint8: a
    point's return number and its pulse's count. Each is None when the scan has no usable values. Only a tile has a
    `whole`.
    """

    xyz_m: Floats
    frame: Frame = Frame()
    colour: Ints | None = None
    intensity: Floats | None = None
    returns: Ints | None = None
    whole: Whole | None = None

    def __len__(self) -> int:
        return len(self.xyz_m)

    def take(self, rows: Array | slice) -> Cloud:
        """The points chosen by indices, a mask or a slice."""
        taken: dict[str, Any] = {name: spill.take(values, rows) for name, values in self.columns().items()}
        return replace(self, **taken)

    def columns(self) -> dict[str, Array]:
        """The arrays that it has, by name."""
        return {name: values for name in COLUMNS if (values := getattr(self, name)) is not None}
