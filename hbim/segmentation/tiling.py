"""Label a cloud of any size: at once if it fits, or else tile by tile, keeping each finished tile on disk."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import lru_cache, partial
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import numpy as np

from hbim import __version__
from hbim.clouds.store import Tile, stored
from hbim.clouds.tables import load_cloud, save_cloud
from hbim.clouds.whole import spacing_of, whole_of
from hbim.core import spill
from hbim.core.arrays import Array
from hbim.core.cloud import Cloud
from hbim.core.files import staged_file
from hbim.core.progress import step
from hbim.core.resources import current, scratch_folder, work_folder
from hbim.core.tasks import by_path, running
from hbim.segmentation.deciding import CHOICE_TYPES, Choices, Labels, choose, decide, labels_of
from hbim.segmentation.model import Model, load_model
from hbim.taxonomy import Taxonomy


def label_cloud(
    cloud: Cloud, model: Model, taxonomy: Taxonomy, min_confidence: float = 0.0, device: str = "auto"
) -> Labels:
    """The model's labels in `taxonomy`. `device` is where a cluster's workers run a network."""
    description, fits = f"Classifying {len(cloud):,} points", len(cloud) <= current().tile_points
    if fits and current().scheduler is None:
        with step(description):
            return decide(model.segmenter.predict(cloud), model, taxonomy, min_confidence)
    said: dict[str, dict[str, None]] = {"doubts": {}, "warnings": {}, "is_calibrated": {}}

    def labelled(pieces: Sequence[tuple[Any, slice]], folder: Path) -> list[Array]:
        """The choices for rows that each piece, a tile or the whole cloud, has as its own."""
        asked = _Asked(taxonomy.to_data(), min_confidence, _model_digest(model), (work_folder() or folder) / "tiles")
        shared = by_path(model, folder / "model.hbim", model.save, partial(_loaded, device=device))
        columns = [spill.zeros(pieces[-1][1].stop, dtype) for dtype in CHOICE_TYPES]
        tasks = [(piece, shared, asked) for piece, _ in pieces]
        with running(description, _label, tasks, folder) as paths:
            for path, (_, rows) in zip(paths, pieces):
                with np.load(path) as arrays:
                    for number, values in enumerate(columns):
                        values[rows] = arrays[f"arr_{number}"]
                    for kind, things in said.items():
                        things |= dict.fromkeys(arrays[kind].tolist())
                spill.release()
        return columns

    if fits:
        with scratch_folder() as folder:
            shared_cloud = by_path(cloud, folder / "cloud.npz", partial(save_cloud, cloud), _cloud_in)
            choices = Choices(*labelled([(shared_cloud, slice(0, len(cloud)))], folder))
    else:
        spacing_m = spacing_of(cloud)
        scales = model.segmenter.scales(spacing_m)
        with stored(cloud, whole_of(cloud, spacing_m, scales.grain_m), scales.grain_m) as store:
            tiles = store.tiles(scales.reach_m, current().tile_points, scales.has_cells)
            choices = Choices(*store.spread(labelled([(t, store.rows_of(t.own.leaves)) for t in tiles], store.folder)))
    for message in said["warnings"]:
        logging.getLogger(__name__).warning("%s", message)
    return labels_of(choices, model, taxonomy, tuple(said["doubts"]), all(said["is_calibrated"]))


@dataclass(frozen=True, slots=True)
class _Asked:
    """All that a tile's labels depend on besides its points, and the folder that keeps them."""

    taxonomy: dict[str, Any]
    min_confidence: float
    model_digest: str
    folder: Path


def _label(piece: Tile | Cloud, model: Model, asked: _Asked) -> Path:
    """The file of a tile's labels. It is named after all that they depend on, so one that exists is right."""
    cloud, _, own = piece.read() if isinstance(piece, Tile) else (piece, {}, len(piece))
    facts = (__version__, own, asked.taxonomy, asked.min_confidence, asked.model_digest)
    whole = [np.asarray(fact) for fact in astuple(cloud.whole) if fact is not None] if cloud.whole else []
    path = asked.folder / f"{_digest(facts, [*cloud.columns().values(), *whole])}.npz"
    if not path.exists():
        with _warnings() as warnings:
            beliefs = model.segmenter.predict(cloud)
        choices = choose(beliefs, model, Taxonomy.from_data(asked.taxonomy), asked.min_confidence)
        with staged_file(path) as staged, staged.open("wb") as file:
            np.savez(
                file,
                *(values[:own] for values in choices),
                doubts=np.array(beliefs.doubts, str),
                warnings=np.array([record.getMessage() for record in warnings], str),
                is_calibrated=[beliefs.reliability is not None],
            )
            file.flush()
            os.fsync(file.fileno())  # A power cut must not leave a name without its contents.
    return path


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Hold back the segmenters' warnings, which every tile would repeat, perhaps on another machine."""
    logger, handler = logging.getLogger("hbim.segmentation"), BufferingHandler(1000)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def _cloud_in(path: Path) -> Cloud:
    return load_cloud(path)[0]


@lru_cache(maxsize=1)
def _loaded(path: Path, device: str) -> Model:
    return load_model(path, device)


def _model_digest(model: Model) -> str:
    arrays: dict[str, Array] = {}
    return _digest((model.segmenter.store(arrays), model.taxonomy.to_data(), model.class_ids), arrays.values())


def _digest(facts: object, arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256(json.dumps(facts).encode())
    for values in arrays:
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()[:32]
