"""The arguments and options of every command that reads scans."""

from pathlib import Path
from typing import Annotated

import typer

Scans = Annotated[
    list[Path],
    typer.Argument(
        metavar="SCAN...", help="Files or folders of one site: LAS, LAZ, E57, PLY, PCD, PTS, PTX, text, OBJ or GLB."
    ),
]
Units = Annotated[
    str | None,
    typer.Option(
        "--units",
        metavar="UNIT",
        help="The scan's unit: m, cm, mm, ft, us-ft, in, or the metres in one unit. Default: from its CRS, else m.",
    ),
]
Up = Annotated[
    str | None, typer.Option("--up", metavar="AXIS", help="The axis that points up: z (default), y, x, -z, -y or -x.")
]
Crs = Annotated[
    str | None, typer.Option("--crs", metavar="CRS", help="The CRS of scans that name none, such as EPSG:27700.")
]
