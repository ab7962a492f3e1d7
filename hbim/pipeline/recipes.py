"""run.json: what a run was given, so that it can be made again after corrections."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from hbim.clouds.options import ReadOptions
from hbim.core.errors import HbimError
from hbim.export.run_files import RECIPE
from hbim.reconstruction.brief import Brief
from hbim.settlement.options import SettlementOptions

_FORMAT = {"format": "hbim-run", "format_version": 1}
_SETTLEMENT_FILES = ("footprints", "spots", "overrides")


@dataclass(frozen=True, slots=True)
class Recipe:
    """The arguments of `run` that site.json lacks, and the names of the corrections that the run took in.

    `scans` is empty where the scan or the model was a Python object, which no file stands for. Among
    `models`, None is the starter.
    """

    scans: tuple[Path, ...]
    models: tuple[Path | None, ...]
    label_field: str | None
    brief: Brief
    kind: str
    settlement: SettlementOptions
    min_confidence: float
    classification: bool
    options: ReadOptions
    corrections: tuple[str, ...] = ()

    def write(self, scratch: Path, folder: Path) -> None:
        """Write the file into `scratch`, on its way to `folder`."""

        def both(path: Path) -> list[str]:
            whole, start, home = path.resolve(), folder.resolve(), Path.home().resolve()
            # A run's folder is handed on, so neither path spells out the home folder, which bears its user's name.
            is_private = whole.is_relative_to(home)
            is_near = start.is_relative_to(home) if is_private else whole.anchor == start.anchor
            near = [Path(os.path.relpath(whole, start))] if is_near else []
            return [each.as_posix() for each in (*near, "~" / whole.relative_to(home) if is_private else whole)]

        data = asdict(self)
        data["scans"], data["models"] = [*map(both, self.scans)], [path and both(path) for path in self.models]
        for name in _SETTLEMENT_FILES:
            data["settlement"][name] = data["settlement"][name] and both(Path(data["settlement"][name]))
        (scratch / RECIPE).write_text(json.dumps(_FORMAT | data, indent=1), encoding="utf-8")


def read_recipe(folder: Path) -> Recipe | None:
    """The recipe in a run's folder, if it has one.

    A file is looked for relative to the folder and then where it was, so the folder may move with it or alone.
    """
    if not (folder / RECIPE).is_file():
        return None

    def found(places: list[str]) -> Path:
        whole = (Path.home() / place[2:] if place.startswith("~/") else folder.resolve() / place for place in places)
        paths = [Path(os.path.normpath(path)) for path in whole]
        return next(filter(Path.exists, paths), paths[-1])

    try:
        data = json.loads((folder / RECIPE).read_bytes())
        if any(data.pop(key) != value for key, value in _FORMAT.items()):
            raise ValueError("it is of another format or a later version")
        settlement = data["settlement"] | {"detail": tuple(data["settlement"]["detail"])}
        settlement |= {name: found(settlement[name]) for name in _SETTLEMENT_FILES if settlement[name]}
        parts = {
            "scans": tuple(map(found, data["scans"])),
            "models": tuple(places and found(places) for places in data["models"]),
            "brief": Brief(**data["brief"] | {"classes": tuple(data["brief"]["classes"])}),
            "settlement": SettlementOptions(**settlement),
            "options": ReadOptions(**data["options"]),
            "corrections": tuple(data["corrections"]),
        }
        return Recipe(**data | parts)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise HbimError(f"Cannot read {folder / RECIPE} ({error}). Run the scan into this folder again.") from error
