"""The options of every command that takes a scan: --memory, --scratch and, where it has tiles, --scheduler."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from hbim.core.resources import DEFAULT_MEMORY, resources, writing

_MEMORY = Annotated[
    str, typer.Option(metavar="SIZE", help="About how much memory to use, from 1GB. The rest is on disk.")
]
_SCRATCH = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder for a large scan's scratch files. Default: the output's.")
]
_SCHEDULER = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the tiles on this Dask scheduler, or on a `local` cluster.")
]


def limited(command: Callable[..., None], has_tiles: bool = False) -> Callable[..., None]:
    """The command with those options added."""
    added = {"memory": (_MEMORY, DEFAULT_MEMORY), "scratch": (_SCRATCH, None)}
    added |= {"scheduler": (_SCHEDULER, None)} if has_tiles else {}

    @wraps(command)
    def within_limits(**arguments: Any) -> None:
        with resources(**{name: arguments.pop(name) for name in added}), writing(arguments.get("output")):
            command(**arguments)

    signature = inspect.signature(command)
    more = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in added.items()
    ]
    within_limits.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *more])  # type: ignore[attr-defined]
    within_limits.__annotations__ = command.__annotations__ | {name: kind for name, (kind, _) in added.items()}
    return within_limits
