"""`hbim view`."""

import signal
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from hbim.cli.scan_options import Crs, Units, Up
from hbim.clouds.options import ReadOptions


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="DIR|SCAN...", help="A run's folder, or scans of one site.")],
    taxonomy: Annotated[
        str | None,
        typer.Option(metavar="T", help="Open under this taxonomy, a built-in one or your file. Default: the run's."),
    ] = None,
    label_field: Annotated[
        str | None, typer.Option(metavar="F", help="Scans: show the labels in this field, as ids of --taxonomy.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 8090, or any free one if that is taken.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    units: Units = None,
    up: Up = None,
    crs: Crs = None,
) -> None:
    """Look at a run or a scan in the browser, and correct its labels."""
    from hbim.viewer import view

    for name in ("SIGTERM", "SIGHUP"):  # So that its scratch files are removed when the terminal closes, too.
        signal.signal(getattr(signal, name, signal.SIGTERM), signal.default_int_handler)
    options = ReadOptions(units, up, crs)
    with (
        suppress(KeyboardInterrupt),
        view(sources, taxonomy=taxonomy, label_field=label_field, port=port, options=options) as viewer,
    ):
        typer.echo(viewer.url)
        typer.echo("Open that address in a browser on this computer. Ctrl-C stops the viewer.", err=True)
        if browser:
            webbrowser.open(viewer.url)
        viewer.wait()
