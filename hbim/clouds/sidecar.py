"""The .prj file that gives the CRS of a scan whose format cannot."""

from pathlib import Path


def crs_file(scan: Path) -> Path:
    """Where a scan's CRS is written: `site.txt.prj`, since `site.prj` may belong to a shapefile."""
    return scan.with_name(f"{scan.name}.prj")


def found_crs_file(scan: Path) -> Path | None:
    """The one that lies beside a scan, under either name."""
    return next(filter(Path.is_file, (crs_file(scan), scan.with_suffix(".prj"))), None)
