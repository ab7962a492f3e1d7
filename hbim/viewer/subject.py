"""What is being looked at: a run, or bare scans."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import laspy
import numpy as np

from hbim.clouds import ReadOptions, read_scan
from hbim.clouds.labels import taxonomy_of
from hbim.clouds.localising import local_cloud
from hbim.clouds.part import damaged, spread_rows
from hbim.clouds.plausibility import doubts
from hbim.core import spill
from hbim.core.arrays import Array, Floats
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.files import require_file
from hbim.core.site import Site
from hbim.export.attributes import with_attributes
from hbim.export.points import POINT, greys, point_chunks, up_axis
from hbim.export.run_files import ATTRIBUTES, GRAPH, LABELLED, SITE
from hbim.export.site_file import read_site
from hbim.geometry.density import body_bounds_m
from hbim.taxonomy import Taxonomy, hub, to_concepts


@dataclass(frozen=True, slots=True)
class Subject:
    """`chunks` gives the `count` points as arrays of POINT, with class ids of `taxonomy` unless that is None.

    A run has a `site`, a `folder`, and the `stamp` that its files had when they were read. Scans have a `box_m`.
    """

    name: str
    frame: Frame
    up: str
    count: int
    chunks: Callable[[], Iterator[Array]]
    taxonomy: Taxonomy | None
    has_confidence: bool
    box_m: Floats | None = None
    site: Site | None = None
    folder: Path | None = None
    stamp: tuple[str, ...] = ()


def open_subject(
    paths: list[Path], taxonomy: Taxonomy | None, label_field: str | None, options: ReadOptions | None
) -> Subject:
    runs = [path for path in paths if (path / SITE).is_file() or path.name == SITE]
    if not runs:
        return _open_scans(paths, taxonomy, label_field, options)
    if len(paths) > 1:
        raise HbimError(f"{runs[0]} is a run, and a run is viewed alone. Name it without the others.")
    if label_field is not None or (options or ReadOptions()) != ReadOptions():
        raise HbimError(
            f"--label-field, --units, --up and --crs are for scans, and {runs[0]} is a run. Leave them out."
        )
    return open_run(runs[0] if runs[0].is_dir() else runs[0].parent)


def stamp_of(folder: Path) -> tuple[str, ...]:
    """The size and date of the points, then of the other files that are shown."""
    paths = (folder / name for name in (LABELLED, SITE, GRAPH, ATTRIBUTES))
    return tuple(f"{path.stat().st_size}-{path.stat().st_mtime_ns}" if path.exists() else "" for path in paths)


def open_run(folder: Path) -> Subject:
    folder, stamp = folder.absolute(), stamp_of(folder)
    site, path = with_attributes(read_site(folder), folder), folder / LABELLED
    require_file(path, "labelled scan")
    try:
        with laspy.open(path) as reader:
            count = reader.header.point_count
    except (laspy.LaspyException, ValueError) as error:
        raise damaged(path, error) from error
    up, is_predicted = up_axis(site), site.provenance.model is not None
    return Subject(
        site.name, site.frame, up, count, lambda: point_chunks(path, site), Taxonomy.from_data(site.taxonomy),
        is_predicted, site=site, folder=folder, stamp=stamp,
    )  # fmt: skip


def _open_scans(
    paths: list[Path], taxonomy: Taxonomy | None, field: str | None, options: ReadOptions | None
) -> Subject:
    scan = read_scan(paths, options)
    cloud = local_cloud(scan)
    for doubt in doubts(scan, cloud):  # None stops the viewer: looking is how one finds the right unit or axis.
        logging.getLogger(__name__).warning("%s", doubt.message)
    columns: dict[str, Array] = {"xyz_m": cloud.xyz_m}
    if cloud.colour is not None:
        columns["colour"] = cloud.colour
    else:
        intensity = np.broadcast_to(0, len(cloud)) if cloud.intensity is None else cloud.intensity
        low, high = np.quantile(spill.take(intensity, spread_rows(len(cloud))), (0.01, 0.99))
        columns["colour"] = spill.mapped(lambda values: greys(values, low, high)[:, None], intensity)
    is_own = scan.taxonomy is not None and field in (None, "class_id") and scan.has_field("class_id")
    labelled_under = None
    if is_own or field is not None:
        labelled_under = (None if is_own else taxonomy) or taxonomy_of(scan, field or "class_id")
        columns["class_id"] = scan.labels(field or "class_id", labelled_under)
        has_concepts = is_own and scan.has_field("concept_id")
        columns["concept_id"] = (
            scan.labels("concept_id", hub()) if has_concepts else to_concepts(columns["class_id"], labelled_under)
        )
    if is_own and scan.has_field("confidence"):
        columns["confidence"] = scan.field("confidence")

    def chunks() -> Iterator[Array]:
        for rows in spill.blocks(len(columns["xyz_m"]), 1_000_000):
            points = np.zeros(rows.stop - rows.start, POINT)
            for name, values in columns.items():
                points[name] = values[rows]
            yield points

    name = paths[0].resolve().name + f" and {len(paths) - 1} more" * (len(paths) > 1)
    box_m = body_bounds_m(cloud.xyz_m)
    return Subject(name, cloud.frame, scan.up, len(cloud), chunks, labelled_under, "confidence" in columns, box_m)
