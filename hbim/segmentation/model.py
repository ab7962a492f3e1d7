"""A trained model and its file: a zip of numpy arrays and one JSON document. Nothing in it is unpickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hbim.core.arrays import Array
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, require_file, staged_file
from hbim.segmentation.corrections import Corrections
from hbim.segmentation.deep.extra import NETWORKS, require_extra
from hbim.segmentation.segmenter import Lineage, Segmenter
from hbim.segmentation.settings import require_choice
from hbim.taxonomy import Taxonomy

FORMAT, VERSION = "hbim-model", 1
STARTER = Path(__file__).with_name("starter.hbim")
_LARGEST_BYTES = 4 << 30


@dataclass(frozen=True, slots=True)
class Model:
    """A segmenter whose classes are `class_ids` of `taxonomy`, with the settings that made it."""

    name: str
    segmenter: Segmenter
    taxonomy: Taxonomy
    class_ids: tuple[int, ...]
    settings: Mapping[str, Any]
    corrections: Corrections | None = None

    def save(self, path: PathLike) -> None:
        arrays: dict[str, Array] = {}
        header = {
            "format": FORMAT,
            "version": VERSION,
            "taxonomy": self.taxonomy.to_data(),
            "class_ids": self.class_ids,
            "settings": self.settings,
            "segmenter": self.segmenter.store(arrays),
        }
        if self.corrections:
            arrays |= {"corrections/keys": self.corrections.keys, "corrections/ids": self.corrections.class_ids}
        arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
        with staged_file(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)


def lineages_of(taxonomy: Taxonomy, class_ids: tuple[int, ...]) -> tuple[Lineage, ...]:
    return tuple(tuple(each.id for each in taxonomy.lineage(class_id)) for class_id in class_ids)


def load_model(source: PathLike | Model | None = None, device: str = "auto") -> Model:
    """The model in a file. None and "starter" mean the starter model. A network will run on `device`."""
    require_choice("device", device)
    if isinstance(source, Model):
        return source
    is_starter = source is None or (str(source) == "starter" and not Path(source).is_file())
    path = STARTER if source is None or is_starter else Path(source)
    require_file(path, "model")
    try:
        with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                raise HbimError(f"The model {path} unpacks to more than 4 GB, which no hbim model does.")
            header = json.loads(arrays["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError("it is of another format")
            if header["version"] > VERSION:
                raise HbimError(
                    f"The model {path} was saved by a later hbim (format {header['version']}). Upgrade hbim."
                )
            taxonomy, class_ids = Taxonomy.from_data(header["taxonomy"]), tuple(header["class_ids"])
            segmenter = _restore(header["segmenter"], arrays, device)
            given = (
                Corrections(arrays["corrections/keys"], arrays["corrections/ids"])
                if "corrections/ids" in arrays
                else None
            )
            return Model(
                "starter" if is_starter else path.name, segmenter, taxonomy, class_ids, header["settings"], given
            )
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, ValueError) as error:
        raise HbimError(
            f"{path} is not a whole hbim model ({error}). Name a file that `hbim train` wrote, or copy it again."
        ) from error


def _restore(data: Mapping[str, Any], arrays: Mapping[str, Array], device: str) -> Segmenter:
    if data["kind"] == "cascade":
        from hbim.segmentation.forest.cascade import Forest

        return Forest.restore(data, arrays)
    if data["kind"] == "tiers":
        from hbim.segmentation.forest.tiers import Tiers

        return Tiers.restore(data, arrays)
    if data["kind"] == "tuned":
        from hbim.segmentation.forest.tuned import Tuned

        return Tuned.restore(data, arrays, partial(_restore, device=device))
    if data["kind"] == "average":
        from hbim.segmentation.ensemble import Averaged

        return Averaged.restore(data, arrays, partial(_restore, device=device))
    if data["kind"] in NETWORKS:
        require_extra(data["kind"])
    if data["kind"] == "kpsg":
        from hbim.segmentation.kpsg.segmenter import KPSG

        return KPSG.restore(data, arrays, device)
    if data["kind"] == "mk3dnet":
        from hbim.segmentation.mk3dnet.segmenter import MK3DNet

        return MK3DNet.restore(data, arrays, device)
    raise ValueError(f"its kind, {data['kind']}, is unknown")
