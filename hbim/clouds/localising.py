"""From a survey's coordinates to float32 metres about a round origin, z up."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from hbim.clouds.merging import reprojected, upright_metres
from hbim.clouds.names import COLOURS
from hbim.clouds.options import UP_AXES
from hbim.clouds.part import Part, spread_rows
from hbim.clouds.plausibility import doubts
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.cloud import Cloud, Frame
from hbim.core.errors import HbimError
from hbim.core.resources import require_room

log = logging.getLogger(__name__)
_ORIGIN_STEP_M = 10.0
# An attribute is used only if nearly every point has it: a classifier would learn from the gaps.
_LEAST_SHARE = 0.99


def checked_cloud(scan: Scan) -> Cloud:
    """The scan's cloud, unless its size or orientation is implausible."""
    require_room(len(scan), 0, scan.name)  # Each of many files may fit where they do not all.
    cloud = local_cloud(scan)
    for doubt in doubts(scan, cloud):
        if doubt.stops:
            raise HbimError(doubt.message)
        log.warning("%s", doubt.message)
    if scan.has_colour and cloud.colour is None:
        log.warning("Only some of the scans have colour, so it is kept in the output but not used.")
    return cloud


def in_lengths(scan: Scan) -> Scan:
    """The scan itself, or its points in the local UTM zone if its coordinates are not lengths."""
    if scan.crs is None:
        return scan
    from hbim.clouds.crs import measures_lengths, utm_around

    if measures_lengths(scan.crs):
        return scan
    zone = utm_around(scan.crs, np.median(scan.sample_xyz(), axis=0))
    log.warning("The coordinates of %s are not lengths, so it is measured in %s.", scan.name, zone.name)
    return replace(scan, parts=tuple(reprojected(part, zone) for part in scan.parts))


def local_cloud(scan: Scan) -> Cloud:
    """Convert in blocks that fit the cache, straight from the stored records, on all cores."""
    scan = in_lengths(scan)
    matrix = upright_metres(scan.up, scan.units_m)
    # The median ignores strays. It is rounded with a bias, since a symmetric building has its median at a round
    # number, where one more point would tip plain rounding.
    middle_m = np.median(scan.sample_xyz() @ matrix.T, axis=0)
    origin_m = np.floor(middle_m / _ORIGIN_STEP_M + 0.3183) * _ORIGIN_STEP_M

    def column(usable: list[bool], shape: tuple[int, ...], dtype: type) -> Array | None:
        count = sum(len(part) for part, has in zip(scan.parts, usable) if has)
        return spill.zeros((len(scan), *shape), dtype) if count >= _LEAST_SHARE * len(scan) else None

    x_m, y_m, z_m = origin_m.tolist()
    has_returns = [_varies(part, "number_of_returns") and "return_number" in part.fields for part in scan.parts]
    # Each format has its own scale of intensity, so a mixture of formats has none.
    is_one_format = len({path.suffix.lower().replace("laz", "las") for path in scan.paths}) <= 1
    has_intensity = [is_one_format and _varies(part, "intensity") for part in scan.parts]
    cloud = Cloud(
        spill.zeros((len(scan), 3), np.float32),
        Frame((x_m, y_m, z_m), scan.crs.to_wkt() if scan.crs else None, *scan.units_m),
        colour=column([part.brightest is not None for part in scan.parts], (3,), np.uint8),
        intensity=column(has_intensity, (), np.float32),
        returns=column(has_returns, (2,), np.uint8),
    )

    def convert(number: int, whole: Cloud, rows: slice) -> None:
        part, out = scan.parts[number], whole.take(rows)
        for row, (axis, _) in enumerate(UP_AXES[scan.up]):
            values_m = np.multiply(part.axes[axis][rows], part.scale[axis] * matrix[row, axis], dtype=np.float64)
            values_m += part.offset[axis] * matrix[row, axis] - origin_m[row]
            out.xyz_m[:, row] = values_m
        if out.colour is not None:
            for channel, name in enumerate(COLOURS):
                out.colour[:, channel] = part.channel(name, rows)
        if out.intensity is not None and has_intensity[number]:
            values = part.fields["intensity"][rows]
            out.intensity[:] = np.nan_to_num(values, posinf=0, neginf=0) if values.dtype.kind == "f" else values
        if out.returns is not None and has_returns[number]:
            fields = part.take(rows).fields
            for index, name in enumerate(("return_number", "number_of_returns")):
                out.returns[:, index] = np.nan_to_num(fields[name])

    for number, (part, span) in enumerate(scan.spans()):
        spill.each_block(partial(convert, number, cloud.take(span)), len(part))
    return cloud


def _varies(part: Part, name: str) -> bool:
    if name not in part.fields:
        return False
    values = part.take(spread_rows(len(part), 4096)).fields[name]
    return values.ndim == 1 and values.dtype.kind != "U" and bool(np.fmax.reduce(values) > np.fmin.reduce(values))
