"""`hbim prepare`: the preprocessing of the MK3DNet paper, each step optional."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hbim.clouds import ReadOptions, Scan, check_output, read_scan, selection, write_scan
from hbim.clouds.localising import local_cloud
from hbim.clouds.options import UP_AXES
from hbim.clouds.transform import normalised, read_transform, undone
from hbim.core import spill
from hbim.core.arrays import Floats, Mask
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, as_paths, refuse_to_replace, staged_file
from hbim.core.progress import step


@dataclass(frozen=True, slots=True)
class Prepared:
    """What was written. `removed` counts the points that each step took out; `transform` is None if none moved."""

    output: Path
    points: int
    removed: dict[str, int]
    transform: Path | None


def prepare(
    scans: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    box: Sequence[float] | None = None,
    polygon: PathLike | None = None,
    outlier_sigmas: float | None = None,
    voxel_m: float | None = None,
    centre: bool = False,
    align: bool = False,
    tilt: bool = False,
    undo: PathLike | None = None,
    options: ReadOptions | None = None,
) -> Prepared:
    """Clip, remove outliers, subsample, centre and align, in that order. With no step it joins and converts.

    `box` (xmin, ymin, xmax, ymax, or six numbers with z) and `polygon` (GeoJSON or WKT) are in the scan's coordinates.
    `align` turns the scan in plan; `tilt` turns it about all three axes. Points that move come out in metres, with
    OUTPUT.transform.json beside them: pass that file as `undo` to bring a scan back, before any other step.

    >>> prepare("hall.e57", "hall.laz", outlier_sigmas=3, voxel_m=0.02, centre=True, align=True)
    >>> prepare("labelled.laz", "on_site.laz", undo="hall.laz.transform.json")
    """
    output = Path(output)
    check_output(output)
    refuse_to_replace(as_paths(scans), [output])
    _check_settings(box, {"--sigmas": outlier_sigmas, "--voxel": voxel_m})
    area = None if polygon is None else selection.read_polygon(Path(polygon))
    back = None if undo is None else read_transform(Path(undo))
    scan = read_scan(scans, options)
    scan = undone(scan, back) if back else scan
    removed: dict[str, int] = {}

    def keep(scan: Scan, reason: str, mask: Mask) -> Scan:
        if not (count := spill.count_of(mask)):
            low, high = (", ".join(f"{value:.10g}" for value in corner) for corner in scan.bounds())
            raise HbimError(f"All points are {reason}. The scan runs from {low} to {high}: clip in those coordinates.")
        removed[reason] = len(mask) - count
        return scan.take(mask)

    if box is not None:
        scan = keep(scan, "outside the box", _where(scan, lambda xyz: selection.in_box(xyz, box)))
    if area is not None:
        plan = sorted(axis for axis, _ in UP_AXES[scan.up][:2])
        scan = keep(scan, "outside the polygon", _where(scan, lambda xyz: selection.in_polygon(xyz[:, plan], area)))
    if outlier_sigmas is not None:
        with step("Finding outliers"):
            scan = keep(
                scan,
                "outliers",
                spill.mapped(np.logical_not, selection.are_outliers(local_cloud(scan), outlier_sigmas)),
            )
    # Only these steps need the true scale and up axis, so only they are refused when those are in doubt.
    cloud = scan.cloud() if voxel_m or (align and not tilt) else None
    if cloud and voxel_m:
        shift_m = np.mod(cloud.frame.origin_m, voxel_m).astype(np.float32)
        on_grid_m = spill.mapped(lambda xyz_m: xyz_m + shift_m, cloud.xyz_m)
        scan = keep(scan, "thinned out", selection.nearest_voxel_centres(on_grid_m, voxel_m))
    record = output.with_name(f"{output.name}.transform.json")
    if not (centre or align or tilt):
        write_scan(scan, output)
        if undo is None or Path(undo).resolve() != record.resolve():
            record.unlink(missing_ok=True)  # It described the file that has just been replaced.
        return Prepared(output, len(scan), removed, None)
    scan, transform = normalised(scan, centre, 3 if tilt else 2 if align else 0)
    refuse_to_replace([Path(undo)] if undo else [], [record])
    with staged_file(record) as staged:
        staged.write_text(transform.to_json(), encoding="utf-8")
        write_scan(scan, output)
    return Prepared(output, len(scan), removed, record)


def _where(scan: Scan, test: Callable[[Floats], Mask]) -> Mask:
    mask = spill.zeros(len(scan), bool)
    for part, span in scan.spans():
        for rows in spill.blocks(len(part), spill.WRITTEN_ROWS):
            mask[span][rows] = test(part.xyz(rows))
    return mask


def _check_settings(box: Sequence[float] | None, positive: dict[str, float | None]) -> None:
    for option, value in positive.items():
        if value is not None and not 0 < value < math.inf:
            raise HbimError(f"{option} is {value:g}. Give a number above 0.")
    if box is not None and (len(box) not in (4, 6) or not (np.diff(np.reshape(box, (2, -1)), axis=0) >= 0).all()):
        raise HbimError("Give --box as xmin,ymin,xmax,ymax or as xmin,ymin,zmin,xmax,ymax,zmax, least corner first.")
