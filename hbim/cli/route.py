"""`hbim route`."""

from pathlib import Path
from typing import Annotated

import typer

from hbim import pipeline
from hbim.cli.options import Wgs84

_PLACE = "A code such as B012 or P003, a spot's name, or EAST,NORTH."


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="The output folder of a settlement's `hbim run`.")],
    start: Annotated[str, typer.Argument(metavar="FROM", help=_PLACE)],
    end: Annotated[str, typer.Argument(metavar="TO", help=_PLACE)],
    step_free: Annotated[bool, typer.Option("--step-free", help="Avoid steps.")] = False,
    max_slope: Annotated[float | None, typer.Option(metavar="PERCENT", help="Avoid steeper sections.")] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE", help="Also write GeoJSON.")] = None,
    wgs84: Wgs84 = False,
) -> None:
    """The shortest walk between two places of a settlement."""
    from hbim.taxonomy.tables import aligned_text

    found = pipeline.route(
        run, start, end, step_free=step_free, max_slope_percent=max_slope, output=output, wgs84=wgs84
    )
    rows = [
        (
            each.name,
            f"{length_m:.1f}",
            each.facts["type"],
            each.facts["section"],
            abs(float(each.facts["slope_percent"])),
            each.facts.get("steps", "?"),
        )
        for each, length_m in found.legs
    ]
    typer.echo(aligned_text([("code", "metres", "type", "section", "slope %", "steps"), *rows]))
    typer.echo(f"{found.length_m:.1f} m, climbing {found.climb_m:.1f} m.")
