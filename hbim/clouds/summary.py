"""What a surveyor wants to know of a scan before hours are spent on it."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hbim.clouds.holes import Holes, holes_in_plan
from hbim.clouds.labels import label_fields
from hbim.clouds.localising import local_cloud
from hbim.clouds.options import unit_name
from hbim.clouds.plausibility import doubts
from hbim.clouds.scan import Scan
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.geometry.density import spacing_m, strays
from hbim.taxonomy.tree import Taxonomy

_MOST_CLASSES = 256


@dataclass(frozen=True, slots=True)
class ScanInfo:
    """`min`, `max` and `stations` are in the files' own units; `size_m` is in metres and leaves out strays.

    `classes` counts the points of each value, for each field that holds labels. `units_stated` is false where
    metres are only assumed. `doubts` are what would stop or trouble a run. `holes` is None for too few points.
    """

    files: list[str]
    points: int
    invalid: int
    min: list[float]
    max: list[float]
    colour: bool
    crs: str | None
    crs_wkt: str | None
    units: str
    height_units: str
    units_stated: bool
    up: str
    size_m: list[float]
    spacing_m: float
    holes: Holes | None
    strays: int
    faces: int
    stations: list[list[float]]
    fields: list[str]
    classes: dict[str, dict[str, int]]
    overlaps: list[dict[str, Any]]
    doubts: list[str]

    def to_data(self) -> dict[str, Any]:
        """As JSON data."""
        return asdict(self)


def summarise(scan: Scan, label_field: str | None = None, taxonomy: Taxonomy | None = None) -> ScanInfo:
    """Describe a scan, plausible or not."""
    cloud = local_cloud(scan)
    is_stray = strays(cloud.xyz_m)
    stray_count = spill.count_of(is_stray)
    body_m = spill.take(cloud.xyz_m, spill.mapped(np.logical_not, is_stray)) if stray_count else cloud.xyz_m
    gap_m, title = spacing_m(body_m), None
    if scan.crs:
        from hbim.clouds.crs import crs_title

        title = crs_title(scan.crs)
    overlaps = []
    if len(scan.paths) > 1:
        from hbim.clouds.overlap import measure_overlaps

        overlaps = [
            {"files": [str(one.first), str(one.second)], "gap_m": one.gap_m, "area_m2": one.area_m2, "text": str(one)}
            for one in measure_overlaps(scan, cloud)
        ]
    if label_field and taxonomy:
        labels = {label_field: scan.labels(label_field, taxonomy)}
    else:
        labels = {name: scan.field(name) for name in ([label_field] if label_field else label_fields(scan))}
    # A labelled file says what its class_id means, whatever the taxonomy of the other fields.
    own = {"class_id": scan.taxonomy} if scan.taxonomy else {}
    classes = {
        name: _counts(values, taxonomy if label_field and taxonomy else own.get(name, taxonomy))
        for name, values in labels.items()
    }
    low, high = scan.bounds().tolist()
    return ScanInfo(
        files=[str(path) for path in scan.paths],
        points=len(scan),
        invalid=scan.invalid,
        min=low,
        max=high,
        colour=scan.has_colour,
        crs=title,
        crs_wkt=scan.crs.to_wkt() if scan.crs else None,
        units="degrees" if scan.crs and scan.crs.is_geographic else unit_name(scan.units_m[0]),
        height_units=unit_name(scan.units_m[1]),
        units_stated=scan.parts[0].units_m is not None,
        up=scan.up,
        size_m=[round(float(np.ptp(spill.extremes(values_m))), 3) for values_m in body_m.T],
        spacing_m=gap_m,
        holes=holes_in_plan(body_m, gap_m, cloud.frame) if gap_m else None,
        strays=stray_count,
        faces=sum(len(surface.faces) for part in scan.parts for surface in part.surfaces),
        stations=scan.stations.tolist(),
        fields=scan.field_names,
        classes={name: counts for name, counts in classes.items() if counts},
        overlaps=overlaps,
        doubts=[doubt.message for doubt in doubts(scan, cloud)],
    )


def _counts(values: Array, taxonomy: Taxonomy | None) -> dict[str, int]:
    """Empty for a field that was never filled in, or that has too many values to be labels."""
    found = np.empty(0, values.dtype)
    counts: Array = np.empty(0)
    for rows in spill.blocks(len(values)):
        more, more_counts = np.unique(values[rows], return_counts=True)
        found, places = np.unique(np.concatenate([found, more]), return_inverse=True)
        counts = np.bincount(places, np.concatenate([counts, more_counts]))
        if len(found) > _MOST_CLASSES:
            return {}
    if found.tolist() == [0]:
        return {}
    names = []
    for value in found.tolist():
        known = taxonomy.get(int(value)) if taxonomy and not isinstance(value, str) and value % 1 == 0 else None
        names.append((f"{value:.9g}" if isinstance(value, float) else str(value)) + (f" {known.name}" if known else ""))
    return dict(zip(names, counts.astype(int).tolist()))
