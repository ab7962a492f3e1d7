"""Points ready for computation."""

from dataclasses import dataclass, replace

from hbim.core.arrays import Array, Floats, Ints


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
class Cloud:
    """Valid points in input order: float32 metres about the frame's origin, z up.

    `colour` is (n, 3) uint8, `intensity` is (n,) in the scanner's own scale, and `returns` is (n, 2) uint8: a
    point's return number and its pulse's count. Each is None when the scan has no usable values.
    """

    xyz_m: Floats
    frame: Frame = Frame()
    colour: Ints | None = None
    intensity: Floats | None = None
    returns: Ints | None = None

    def __len__(self) -> int:
        return len(self.xyz_m)

    def take(self, rows: Array | slice) -> "Cloud":
        """The points chosen by indices, a mask or a slice."""
        columns = {name: getattr(self, name) for name in ("xyz_m", "colour", "intensity", "returns")}
        return replace(self, **{name: values[rows] for name, values in columns.items() if values is not None})
