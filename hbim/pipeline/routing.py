"""`hbim route`."""

import math
from pathlib import Path

from hbim.core.errors import HbimError
from hbim.core.files import PathLike, refuse_to_replace
from hbim.export.geojson import write_features
from hbim.export.run_files import LAYERS
from hbim.export.site_file import read_site, site_path
from hbim.settlement.routes import Route, find_route


def route(
    run: PathLike,
    start: str,
    end: str,
    *,
    step_free: bool = False,
    max_slope_percent: float | None = None,
    output: PathLike | None = None,
    wgs84: bool = False,
) -> Route:
    """The shortest walk in a settlement's run, which is written to `output` as GeoJSON if that is given.

    A place is a building's or a section's code, a spot's name, or `east,north` in the survey's coordinates.

    >>> route("village", "B012", "Old mill", step_free=True).length_m  # doctest: +SKIP
    """
    if max_slope_percent is not None and not 0 <= max_slope_percent < math.inf:
        raise HbimError(f"--max-slope is {max_slope_percent:g}. Give it in percent, as in 8.")
    if output is not None and Path(output).suffix.casefold() != ".geojson":
        raise HbimError(f"A route is written as GeoJSON, and the output is {output}. End its name with .geojson.")
    site = read_site(run)
    found = find_route(site, start, end, step_free=step_free, most_slope_percent=max_slope_percent)
    if output is not None:
        refuse_to_replace([site_path(run).with_name(name) for name in LAYERS], [Path(output)])
        facts = {"from": start, "to": end, "length_m": round(found.length_m, 1), "climb_m": round(found.climb_m, 1)}
        sections = {"sections": " ".join(section.name for section, _ in found.legs)}
        write_features(
            site.frame,
            [("LineString" if found.legs else "Point", found.line_m, facts | sections)],
            output,
            "route",
            wgs84=wgs84,
        )
    return found
