"""The `hbim` command. Commands import their libraries when they run, so that `--help` is instant."""

import importlib
import io
import logging
import pkgutil
import sys

import typer

from hbim.core.errors import HbimError
from hbim.core.progress import show_progress

app = typer.Typer(
    help="Turn scans of heritage buildings into labelled points, an IFC model and a graph.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for _found in pkgutil.iter_modules(__path__):
    _module = importlib.import_module(f"{__name__}.{_found.name}")
    if hasattr(_module, "group"):
        app.add_typer(_module.group, name=_found.name)
    elif hasattr(_module, "command"):
        app.command(_found.name)(_module.command)


def main() -> None:
    """Run a command. Results go to standard output; progress, warnings and errors go to standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Class names are in any script, whatever the locale.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("Warning: %(message)s"))
    logging.getLogger("hbim").addHandler(handler)
    try:
        with show_progress():
            app()
    except HbimError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    except MemoryError:
        typer.echo("Error: The memory ran out. Thin or clip the scan with `hbim prepare`, and try again.", err=True)
        sys.exit(1)
