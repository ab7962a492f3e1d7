"""Could a building have this size? Asked only where neither the files nor the user state the units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hbim.clouds.part import spread_rows
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Floats
from hbim.core.cloud import Cloud

_FEWEST_POINTS = 100  # Fewer have no shape to judge.
_SMALLEST_ROOM_M = 2.0
_TALLEST_SPIRE_M = 170.0
_WIDEST_SITE_M = 20_000.0  # Beyond this, float32 about one origin loses millimetres.


@dataclass(frozen=True, slots=True)
class Doubt:
    """Something implausible, with the option that settles it. One that `stops` would spoil any result."""

    message: str
    stops: bool = True


def doubts(scan: Scan, cloud: Cloud) -> Iterator[Doubt]:
    """At most one doubt about a scan's size, or else about its up axis."""
    if len(cloud) < _FEWEST_POINTS:
        return
    # Quantiles leave strays out of the size.
    box_m = np.quantile(spill.take(cloud.xyz_m, spread_rows(len(cloud))), (0.01, 0.99), axis=0)
    size_m = box_m[1] - box_m[0]
    spans = (
        f"The scan {scan.name} spans {' x '.join(f'{side:,.4g}' if side < 1e3 else f'{side:,.0f}' for side in size_m)}"
    )
    if scan.crs is None and scan.options.units is None and (fault := _size_fault(cloud, size_m)):
        yield Doubt(f"{spans} units, {fault}")
    elif size_m.max() > _WIDEST_SITE_M:
        yield Doubt(
            f"{spans} m, and one site can span {_WIDEST_SITE_M / 1000:g} km. "
            "Check --units and --crs, or process distant scans separately."
        )
    elif scan.crs is None and scan.parts[0].up is None and not len(scan.stations) and size_m[1] < 2 * size_m[2]:
        from hbim.clouds.upright import signs_of_y_up

        if signs := signs_of_y_up(cloud.xyz_m):
            message = f"The scan {scan.name} seems to have y as its up axis: {signs[0]}. Pass --up y, or --up z if not."
            yield Doubt(message, stops=signs[1])


def _size_fault(cloud: Cloud, size_m: Floats) -> str | None:
    length_m, height_m = size_m[:2].max(), size_m[2]
    east, north = np.abs(cloud.xyz_m[0, :2] + cloud.frame.origin_m[:2])
    if length_m < 0.1 and height_m > 20 * length_m and east <= 360 and north <= 90:
        return (
            "so x and y look like degrees. Name its CRS, as in --crs EPSG:4326, or pass --units m if they are metres."
        )
    if size_m.max() < _SMALLEST_ROOM_M:
        return (
            "too small for a building in metres; photogrammetry without control has no scale. Give the metres in one "
            "unit, as in --units 4, or pass --units m if it really is this small."
        )
    if height_m > _TALLEST_SPIRE_M or length_m > 1500:
        from hbim.geometry.density import spacing_m

        # A hill town can be this tall, but it is much wider, and its points are still close together.
        if height_m > min(1000, 0.4 * length_m) or spacing_m(cloud.xyz_m) > 1:
            return (
                "too large for a building in metres. Pass --units mm (or cm, in, ft), "
                + ("--up y if it lies on its side, " if size_m[1] < _TALLEST_SPIRE_M < height_m else "")
                + "or --units m if it really is this large."
            )
    return None
