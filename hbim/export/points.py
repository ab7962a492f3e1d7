"""A run's labelled points in its site's frame, read a chunk at a time."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import laspy
import lazrs
import numpy as np

from hbim.clouds.merging import upright_metres
from hbim.clouds.options import ReadOptions
from hbim.clouds.part import damaged
from hbim.core.arrays import Array, Floats
from hbim.core.cloud import Cloud, Frame
from hbim.core.errors import HbimError
from hbim.core.files import require_file
from hbim.core.site import Site

_LABELS = [("element_id", "<u4"), ("confidence", "<f4"), ("class_id", "<u2"), ("concept_id", "<u2")]
# `row` counts the file's points from 0, and `element_id` the site's elements from 1.
POINT = np.dtype([("xyz_m", "<f4", (3,)), ("row", "<u4"), *_LABELS, ("colour", "u1", (3,))], align=True)
_CHUNK = 1_000_000
_CHUNKS_AHEAD = 3
_PLAIN_GREY = 215


def point_chunks(path: Path, site: Site) -> Iterator[Array]:
    """The points as arrays of POINT. A scan without colour is given its intensity as grey, or else one grey."""
    require_file(path, "labelled scan")
    try:
        with laspy.open(path) as reader:
            convert = _Converter(reader.header, site)
            for start in range(0, reader.header.point_count, _CHUNK):
                chunk = convert(reader.read_points(_CHUNK), start)
                if chunk["element_id"].max(initial=0) > len(site.elements):
                    raise HbimError(f"{path} is from another run than the site file beside it. Run the scan again.")
                yield chunk
    except (laspy.LaspyException, lazrs.LazrsError, ValueError) as error:
        raise damaged(path, error) from error


@contextmanager
def read_ahead(chunks: Iterator[Array]) -> Iterator[Iterator[Array]]:
    """Start decoding at once, on a thread that keeps a few chunks ahead of their use."""
    with ThreadPoolExecutor(1) as pool:
        pending = deque(pool.submit(next, chunks, None) for _ in range(_CHUNKS_AHEAD))

        def decoded() -> Iterator[Array]:
            while (chunk := pending.popleft().result()) is not None:
                pending.append(pool.submit(next, chunks, None))
                yield chunk

        try:
            yield decoded()
        finally:
            pool.shutdown(cancel_futures=True)


def up_axis(site: Site) -> str:
    """The axis that points up in the run's scan. The site has it as the user spelt it."""
    return ReadOptions(up=str(site.provenance.settings.get("up", "z"))).up_axis() or "z"


def has_colour(site: Site) -> bool:
    """Whether the scan was in colour."""
    return any(element.survey.colour for element in site.elements)


def thinned(chunk: Array, site: Site, most_points: int) -> Array:
    """A chunk's share of about `most_points` of the site's, the same ones every time."""
    from hbim.geometry.density import sample_rows  # It brings in numba, which decoding need not wait for.

    return sample_rows(chunk, math.ceil(len(chunk) * most_points / max(sum(site.points.values()), 1)))


def concatenated(chunks: Iterable[Array]) -> Array:
    """Chunks end to end. As plain bytes they are copied several times faster."""
    return np.concatenate([chunk.view(f"V{POINT.itemsize}") for chunk in chunks]).view(POINT)


def cloud_of(points: Array, frame: Frame) -> Cloud:
    """An array of POINT as a cloud."""
    return Cloud(np.ascontiguousarray(points["xyz_m"]), frame, np.ascontiguousarray(points["colour"]))


def greys(intensity: Array, low: float, high: float) -> Array:
    """Intensity as 8 bits, light enough to be shaded."""
    if high <= low:
        return np.full(len(intensity), _PLAIN_GREY, np.uint8)
    return (90 + 150 * np.clip((intensity - low) / (high - low), 0, 1)).astype(np.uint8)


class _Converter:
    """From LAS records to POINT. It remembers the depth of colour and the range of intensity, so that chunks agree."""

    def __init__(self, header: laspy.LasHeader, site: Site) -> None:
        self.header, self.frame = header, site.frame
        units_m = site.frame.plan_unit_m, site.frame.height_unit_m
        self.matrix = upright_metres(up_axis(site), units_m)
        self.brightest = 0
        self.intensities: Floats | None = None
        self.crs = None
        if site.frame.crs_wkt and (crs := header.parse_crs()):
            from hbim.clouds.crs import measures_lengths

            self.crs = None if measures_lengths(crs) else crs

    def __call__(self, records: laspy.ScaleAwarePointRecord, start: int) -> Array:
        stored, points = records.array, np.zeros(len(records), POINT)
        axes = [stored[name] * scale + offset for name, scale, offset in zip("XYZ", records.scales, records.offsets)]
        if self.crs:  # The run measured a scan in degrees in a projection.
            from pyproj import CRS

            from hbim.clouds.crs import reproject

            axes = list(reproject(np.column_stack(axes), self.crs, CRS(self.frame.crs_wkt)).T)
        for row, axis in zip(*np.nonzero(self.matrix)):
            points["xyz_m"][:, row] = axes[axis] * self.matrix[row, axis] - self.frame.origin_m[row]
        points["row"] = np.arange(start, start + len(points), dtype=np.uint32)
        for name, _ in _LABELS:
            if name in stored.dtype.names:
                points[name] = stored[name]
        channels = [stored[name].copy() for name in ("red", "green", "blue") if name in stored.dtype.names]
        self.brightest = max([self.brightest, *(int(values.max(initial=0)) for values in channels)])
        if self.brightest:
            for channel, values in enumerate(channels):
                points["colour"][:, channel] = values >> 8 if self.brightest > 255 else values
        else:
            if self.intensities is None:
                self.intensities = np.quantile(stored["intensity"][::17], (0.01, 0.99))
            points["colour"] = greys(stored["intensity"], *self.intensities)[:, None]
        return points
