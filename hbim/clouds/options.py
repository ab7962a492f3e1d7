"""What a user can state about a scan that its files do not."""

import math
from dataclasses import dataclass

from hbim.core.errors import HbimError

UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254}
_UNIT_WORDS = {
    "m": "metres",
    "cm": "centimetres",
    "mm": "millimetres",
    "ft": "feet",
    "us-ft": "US survey feet",
    "in": "inches",
}
_SPELLINGS = {"foot": "ft", "inch": "in", "usft": "us-ft", "ftus": "us-ft"} | {
    spelling: symbol
    for symbol, word in _UNIT_WORDS.items()
    for stem in (word.lower(), word.lower().replace("tre", "ter"))
    for spelling in (symbol, stem, stem.removesuffix("s"))
}
# For each up axis, the file's axis and sign that become x, y and z. All are rotations, so nothing is mirrored.
UP_AXES = {
    "z": ((0, 1), (1, 1), (2, 1)),
    "y": ((0, 1), (2, -1), (1, 1)),
    "x": ((1, 1), (2, 1), (0, 1)),
    "-z": ((0, 1), (1, -1), (2, -1)),
    "-y": ((0, 1), (2, 1), (1, -1)),
    "-x": ((1, 1), (2, -1), (0, -1)),
}


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """Each option applies to the files that do not say; where every file says, it overrules them with a warning.

    `units` is m, cm, mm, ft, us-ft, in, or the metres in one unit; "m,ft" gives plan and height separately.
    `up` is the axis that points up: z, y, x, -z, -y or -x. `crs` is anything that PROJ reads, such as "EPSG:27700".
    """

    units: str | float | None = None
    up: str | None = None
    crs: str | None = None

    def __post_init__(self) -> None:
        self.units_m()
        self.up_axis()

    def units_m(self) -> tuple[float, float] | None:
        """The metres in one unit of plan and of height."""
        if self.units is None:
            return None
        plan, comma, height = str(self.units).partition(",")
        return _unit_m(plan), _unit_m(height if comma else plan)

    def up_axis(self) -> str | None:
        """The stated axis as a key of `UP_AXES`."""
        axis = None if self.up is None else self.up.strip().lower().removeprefix("+")
        if axis is not None and axis not in UP_AXES:
            raise HbimError(f"The up axis {self.up!r} is unknown. Give --up one of {', '.join(UP_AXES)}.")
        return axis


def _unit_m(text: str) -> float:
    if symbol := _SPELLINGS.get(text.strip().lower()):
        return UNITS_M[symbol]
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise HbimError(
        f"The unit {text!r} is unknown. Give --units one of {', '.join(UNITS_M)}, or the metres in a unit, like 0.25."
    )


def unit_name(unit_m: float) -> str:
    """A length unit in words."""
    known = (_UNIT_WORDS[symbol] for symbol, metres in UNITS_M.items() if math.isclose(metres, unit_m, rel_tol=1e-7))
    return next(known, f"units of {unit_m:g} m")
