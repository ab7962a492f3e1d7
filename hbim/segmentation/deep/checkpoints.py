"""An unfinished training on disk: arrays and one JSON document, as in a model file."""

import hashlib
import json
import logging
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hbim import __version__
from hbim.core.arrays import Array
from hbim.core.files import staged_file
from hbim.segmentation.segmenter import Example

FORMAT, VERSION = "hbim-checkpoint", 1


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """`key` stands for the points, labels and settings, so that only the same training resumes from `path`."""

    path: Path
    key: str
    every_s: float = 30.0

    @staticmethod
    def of(path: Path, examples: Sequence[Example], settings: object) -> Checkpoint:
        digest = hashlib.sha256(repr((FORMAT, VERSION, __version__, settings)).encode())
        for each in examples:
            for values in (each.labels, each.cloud.xyz_m, each.cloud.colour, each.cloud.intensity, each.cloud.returns):
                digest.update(b"none" if values is None else np.ascontiguousarray(values).data)
        return Checkpoint(path, digest.hexdigest())

    def save(self, data: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        header = json.dumps({"format": FORMAT, "version": VERSION, "key": self.key, "data": data})
        with staged_file(self.path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, header=np.frombuffer(header.encode(), np.uint8), **arrays)

    def load(self) -> tuple[dict[str, Any], dict[str, Array]] | None:
        """What `save` was last given in this training, if anything."""
        if not self.path.exists():
            return None
        try:
            with np.load(self.path) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["key"] == self.key:
                    return header["data"], dict(arrays)
            fault = "is of other points, labels or settings"
        except zipfile.BadZipFile, EOFError, OSError, LookupError, TypeError, ValueError:
            fault = "is damaged"
        logging.getLogger(__name__).warning(f"The checkpoint {self.path} {fault}, so the training starts afresh.")
        return None
