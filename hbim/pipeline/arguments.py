"""The arguments that several commands take, as objects or as the names of files."""

import os
from collections.abc import Iterable, Sequence

from hbim.clouds import ReadOptions, Scan, read_scan
from hbim.core.errors import HbimError
from hbim.core.files import PathLike
from hbim.segmentation.ensemble import average
from hbim.segmentation.model import Model, load_model

Models = PathLike | Model | Sequence[PathLike | Model] | None


def each_of(models: Models) -> list[PathLike | Model | None]:
    return [models] if models is None or isinstance(models, str | os.PathLike | Model) else [*models] or [None]


def load_models(models: Models, device: str) -> Model:
    return average([load_model(each, device) for each in each_of(models)])


def as_scan(scans: PathLike | Iterable[PathLike] | Scan, options: ReadOptions | None) -> Scan:
    return scans if isinstance(scans, Scan) else read_scan(scans, options or ReadOptions())


def require_confidence(min_confidence: float) -> None:
    if not 0 <= min_confidence <= 1:
        raise HbimError(f"A confidence of {min_confidence:g} is outside 0 to 1. Give a share, as in 0.8.")
