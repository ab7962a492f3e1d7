"""`hbim info`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from hbim import pipeline
from hbim.cli.options import AsJson
from hbim.cli.scan_options import Crs, Scans, Units, Up
from hbim.clouds.options import ReadOptions

if TYPE_CHECKING:
    from hbim.clouds.holes import Holes
    from hbim.clouds.summary import ScanInfo


def command(
    scans: Scans,
    as_json: AsJson = False,
    label_field: Annotated[
        str | None, typer.Option(metavar="F", help="Count the classes in this field. Default: any named like labels.")
    ] = None,
    taxonomy: Annotated[str | None, typer.Option(metavar="T", help="Name the classes from this taxonomy.")] = None,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Describe a scan: points, bounds, CRS, units, spacing, holes, fields, classes and strays."""
    found = pipeline.info(scans, label_field=label_field, taxonomy=taxonomy, options=ReadOptions(units, up, crs))
    if as_json:
        typer.echo(json.dumps(found.to_data(), indent=2))
        return
    for title, text in _lines(found):
        typer.echo(f"{title:<10}{text}")


def _lines(found: ScanInfo) -> Iterator[tuple[str, str]]:
    yield "Files", ", ".join(found.files)
    mesh = f" vertices of a mesh of {found.faces:,} triangles, which is sampled for processing" if found.faces else ""
    invalid = f" ({found.invalid:,} more have no position and are left out)" if found.invalid else ""
    yield "Points", f"{found.points:,}{mesh}{invalid}"
    decimals = 7 if found.units == "degrees" else 3
    for title, corner in (("From", found.min), ("To", found.max)):
        yield title, "  ".join(f"{axis} {value:.{decimals}f}" for axis, value in zip("xyz", corner))
    yield "CRS", found.crs or "none: a local grid (--crs names one)"
    heights = f", heights in {found.height_units}" if found.height_units != found.units else ""
    yield "Units", f"{found.units}{heights}{'' if found.units_stated else ' (assumed)'}; {found.up} is up"
    yield "Size", "{:,.1f} x {:,.1f} m, {:,.1f} m high".format(*found.size_m)
    spacing = f"{found.spacing_m:,.2f} m" if found.spacing_m >= 0.1 else f"{1000 * found.spacing_m:.2g} mm"
    yield "Spacing", f"about {spacing}" if found.spacing_m else "too few points to tell"
    if found.holes:
        yield from _hole_lines(found.holes)
    yield "Colour", "yes" if found.colour else "no"
    yield "Strays", f"{found.strays:,} far from the rest" if found.strays else "none"
    if found.stations:
        yield "Stations", f"{len(found.stations)} (their positions are in --json)"
    yield "Fields", ", ".join(found.fields) or "only coordinates"
    for field, counts in found.classes.items():
        yield "Classes", f"in {field}"
        width = max(map(len, counts))
        yield from (("", f"{name:<{width}}{n:>13,}{n / found.points:>8.1%}") for name, n in counts.items())
    yield from (("Overlap", overlap["text"]) for overlap in found.overlaps)
    if len(found.files) > 1 and not found.overlaps:
        yield "Overlap", "none found: the files share too little surface within 1 m to check their registration"
    yield from (("Check", doubt) for doubt in found.doubts)


def _hole_lines(holes: Holes) -> Iterator[tuple[str, str]]:
    counted = f"in plan, {holes.least_width_m:.2g} m wide or more"
    if not holes.largest_at:
        yield "Holes", f"none {counted} (unseen walls and rooms do not show from above)"
        return
    share = f"{holes.share:.1%}" if holes.share >= 0.001 else "under 0.1%"
    yield "Holes", f"{holes.count:,} {counted}: {holes.area_m2:,.1f} m², {share} of the area in the outline"
    yield "", "the largest is {:,.1f} m², at x {:.1f}  y {:.1f}".format(holes.largest_m2, *holes.largest_at)
