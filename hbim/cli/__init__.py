"""The `hbim` command. Commands import their libraries when they run, so that `--help` is instant."""

import gc
import io
import logging
import sys
from typing import Annotated

import typer

from hbim import __version__
from hbim.cli import (
    attributes,
    check,
    demo,
    evaluate,
    export,
    info,
    label,
    map,
    prepare,
    query,
    refit,
    route,
    run,
    segment,
    taxonomy,
    train,
    view,
    views,
)
from hbim.cli.limits import limited
from hbim.core.errors import HbimError
from hbim.core.progress import show_progress

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_TILED, _STREAMED = (run, segment, train, check, refit), (info, prepare, evaluate, map, export, query, view)
for _module in (
    demo,
    run,
    view,
    refit,
    info,
    prepare,
    segment,
    train,
    evaluate,
    map,
    export,
    check,
    query,
    attributes,
    route,
):
    _command = limited(_module.command, _module in _TILED) if _module in _TILED + _STREAMED else _module.command
    app.command(_module.__name__.rpartition(".")[2])(_command)
app.add_typer(label.group, name="label")
app.add_typer(taxonomy.group, name="taxonomy")
app.add_typer(views.group, name="views")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"hbim {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn scans of heritage buildings into labelled points, an IFC model and a graph."""


def main() -> None:
    """Run a command. Results go to standard output; progress, warnings and errors go to standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Class names are in any script, whatever the locale.
    gc.set_threshold(200_000, 50, 100)  # By default a tenth of a run goes on searching the libraries for cycles.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    logging.getLogger("hbim").addHandler(handler)
    try:
        with show_progress():
            app(prog_name="hbim")
    except HbimError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except MemoryError:
        typer.echo("Error: The memory ran out. Give a smaller --memory, as in --memory 1GB.", err=True)
        sys.exit(1)
    finally:
        if "triton" not in sys.modules:  # PyTorch's compiler would report its objects as leaked.
            gc.freeze()  # Nor need they be searched on the way out.
