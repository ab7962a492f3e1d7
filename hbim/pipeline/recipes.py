"""run.json: what a run was given, so that it can be made again after corrections."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from hbim.clouds.options import ReadOptions
from hbim.core.errors import HbimError
from hbim.reconstruction.brief import Brief
from hbim.settlement.options import SettlementOptions

FILE_NAME = "run.json"
_FORMAT = {"format": "hbim-run", "format_version": 1}
_SETTLEMENT_FILES = ("footprints", "spots", "overrides")


@dataclass(frozen=True, slots=True)
class Recipe:
    """The arguments of `run` that site.json lacks, and the names of the corrections that the run took in.

    `scans` is empty where the scan or the model was a Python object, which no file stands for.
    """

    scans: tuple[Path, ...]
    model: Path | None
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
            whole = path.resolve()
            on_one_drive = whole.anchor == folder.resolve().anchor
            return [Path(os.path.relpath(whole, folder.resolve())).as_posix()] * on_one_drive + [str(whole)]

        data = asdict(self)
        data["scans"], data["model"] = [both(path) for path in self.scans], self.model and both(self.model)
        for name in _SETTLEMENT_FILES:
            data["settlement"][name] = data["settlement"][name] and both(Path(data["settlement"][name]))
        (scratch / FILE_NAME).write_text(json.dumps(_FORMAT | data, indent=1), encoding="utf-8")


def read_recipe(folder: Path) -> Recipe | None:
    """The recipe in a run's folder, if it has one.

    A file is looked for relative to the folder and then where it was, so the folder may move with it or alone.
    """
    if not (folder / FILE_NAME).is_file():
        return None

    def found(places: list[str]) -> Path:
        paths = [Path(os.path.normpath(folder.resolve() / place)) for place in places]
        return next(filter(Path.exists, paths), paths[-1])

    try:
        data = json.loads((folder / FILE_NAME).read_bytes())
        if any(data.pop(key) != value for key, value in _FORMAT.items()):
            raise ValueError("it is of another format or a later version")
        settlement = data["settlement"] | {"detail": tuple(data["settlement"]["detail"])}
        settlement |= {name: found(settlement[name]) for name in _SETTLEMENT_FILES if settlement[name]}
        parts = {
            "scans": tuple(map(found, data["scans"])),
            "model": data["model"] and found(data["model"]),
            "brief": Brief(**data["brief"] | {"classes": tuple(data["brief"]["classes"])}),
            "settlement": SettlementOptions(**settlement),
            "options": ReadOptions(**data["options"]),
            "corrections": tuple(data["corrections"]),
        }
        return Recipe(**data | parts)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise HbimError(f"Cannot read {folder / FILE_NAME} ({error}). Run the scan into this folder again.") from error
