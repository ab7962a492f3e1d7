"""`hbim info`."""

from collections.abc import Iterable

from hbim.clouds import ReadOptions, read_scan
from hbim.clouds.summary import ScanInfo, summarise
from hbim.core.files import PathLike
from hbim.taxonomy import Taxonomy, load_taxonomy


def info(
    scans: PathLike | Iterable[PathLike],
    *,
    label_field: str | None = None,
    taxonomy: str | PathLike | Taxonomy | None = None,
    options: ReadOptions | None = None,
) -> ScanInfo:
    """Describe a scan: points, bounds, CRS, units, spacing, fields, classes, strays, and what would stop a run.

    Classes are counted in `label_field`, or else in every field named like labels; `taxonomy` gives them names.

    >>> info("church.e57").spacing_m
    """
    classes = None if taxonomy is None else load_taxonomy(taxonomy)
    return summarise(read_scan(scans, options, sample_meshes=False), label_field, classes)
