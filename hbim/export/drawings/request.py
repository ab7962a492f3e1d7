"""What the user asks to be drawn."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hbim.core.errors import HbimError

ELEVATIONS = ("north", "east", "south", "west")
VIEWS = ("site", "plan", "section", *ELEVATIONS)


@dataclass(frozen=True, slots=True)
class Request:
    """`height` places a plan's cut and `line` (E1, N1, E2, N2) a section's, both in survey coordinates."""

    views: tuple[str, ...] = VIEWS
    building: str | None = None
    storey: str | None = None
    height: float | None = None
    line: tuple[float, ...] | None = None


def request_for(
    views: Sequence[str],
    default: Sequence[str],
    building: str | None = None,
    storey: str | None = None,
    height: float | None = None,
    line: Sequence[float] | None = None,
) -> Request:
    """Check the user's choices. A storey or a height asks for a plan, and a line for a section."""
    names = [name.strip().lower().removesuffix("s") for view in views for name in view.split(",")]
    if unknown := [name for name in names if name not in (*VIEWS, "elevation")]:
        raise HbimError(f"There is no view called {unknown[0]}. Choose from {', '.join(VIEWS)} and elevations.")
    if line is not None and (len(line) != 4 or not all(map(math.isfinite, line)) or tuple(line[:2]) == tuple(line[2:])):
        raise HbimError("A section line needs two different points in survey coordinates: E1,N1,E2,N2.")
    names += ELEVATIONS * ("elevation" in names)
    names += ["plan"] * (storey is not None or height is not None) + ["section"] * (line is not None)
    return Request(tuple(names or default), building, storey, height, None if line is None else tuple(line))
