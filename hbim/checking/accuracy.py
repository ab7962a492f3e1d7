"""USIBD Level of Accuracy bands, for represented accuracy: the model against the scan."""

from collections.abc import Mapping

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.site import Site, Value

# Each band and the largest deviation at 95% that it admits.
LOA_BANDS_M = {"LOA50": 0.001, "LOA40": 0.005, "LOA30": 0.015, "LOA20": 0.05, "LOA10": float("inf")}
LOA_COLOURS = dict(zip(LOA_BANDS_M, [(33, 102, 172), (103, 169, 207), (166, 217, 160), (250, 205, 100), (202, 50, 45)]))
_INSIDE, _ON, _OUTSIDE = (33, 102, 172), (225, 235, 215), (202, 50, 45)


def tolerance_of(site: Site) -> float:
    """In metres, the tolerance that the site was fitted to."""
    return stated_tolerance_m(site.provenance.settings)


def stated_tolerance_m(settings: Mapping[str, Value]) -> float:
    """The general tolerance among a run's settings, or the usual one."""
    return float(stated) if isinstance(stated := settings.get("tolerance_m"), int | float) and stated > 0 else 0.05


def loa(p95_m: float | None) -> str | None:
    """The band of a 95th-percentile deviation; None where nothing was measured."""
    return None if p95_m is None else next(band for band, limit_m in LOA_BANDS_M.items() if p95_m <= limit_m)


def deviation_colours(tolerances: Floats) -> Ints:
    """For signed deviations over the tolerance: blue inside the model, pale on it and red outside, full at 1."""
    channels = [np.interp(tolerances, (-1, 0, 1), stops) for stops in zip(_INSIDE, _ON, _OUTSIDE)]
    return np.column_stack(channels).astype(np.uint8)


DEVIATION_RAMP = deviation_colours(np.linspace(-1, 1, 255))


def ramp_steps(signed_m: Floats, tolerance_m: float) -> Ints:
    """Each deviation's row in DEVIATION_RAMP; the middle one for NaN."""
    return np.rint(127 + 127 * np.clip(np.nan_to_num(signed_m) / tolerance_m, -1, 1)).astype(np.uint8)
