"""A scan's views as files in mmsegmentation's layout, and the record that leads from them back to its points."""

import hashlib
import json
import re
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hbim.core.arrays import Array, Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.core.threads import thread_map
from hbim.geometry.groups import commonest
from hbim.reconstruction.partition import Scene
from hbim.segmentation.mk3dnet.dataset_split import Split
from hbim.segmentation.mk3dnet.maps import render
from hbim.segmentation.mk3dnet.surface import Surface
from hbim.segmentation.mk3dnet.views import View, covering_views, paper_views
from hbim.taxonomy import Taxonomy

FORMAT, VERSION, MANIFEST = "hbim-views", 1, "views.json"
FOLDERS = ("img_dir", "ann_dir", "depth_dir", "normal_dir", "instance_dir", "index_dir", "drawings", "configs")
IGNORED = 255
BLANKS = ((0, 0, 0), (255, 255, 255))
VIEW_NAME = re.compile(r"[a-z]+\d+_\d{3,}_[0-9a-f]{6}")


@dataclass(frozen=True, slots=True)
class Dataset:
    """A folder of views. `views` gives each one's split by its name, and `digest` identifies the scan's points."""

    folder: Path
    scans: tuple[str, ...]
    options: Mapping[str, Any]
    points: int
    digest: str
    pixel_m: float
    taxonomy: Taxonomy | None
    views: Mapping[str, str]
    scenes: tuple[str, ...]

    @staticmethod
    def in_folder(folder: Path) -> Dataset:
        path = folder / MANIFEST
        if not path.is_file():
            raise HbimError(f"{folder} has no {MANIFEST}. Name the output folder of `hbim views export`.")
        try:
            data = json.loads(path.read_bytes())
            if (data["format"], data["version"]) != (FORMAT, VERSION):
                raise ValueError("it is of another format or a later version")
            scan, pixel_m = data["scan"], float(data["pixel_m"])
            if not 0 < pixel_m < np.inf:
                raise ValueError("its pixel_m is no size")
            return Dataset(
                folder,
                tuple(map(str, scan["files"])),
                {key: scan["options"][key] for key in ("units", "up", "crs")},
                int(scan["points"]),
                scan["digest"],
                pixel_m,
                data["taxonomy"] and Taxonomy.from_data(data["taxonomy"]),
                {str(view["name"]): str(view["split"]) for view in data["views"]},
                tuple(scene["name"] for scene in data["scenes"]),
            )
        except (KeyError, TypeError, ValueError) as error:
            raise HbimError(f"Cannot read {path} ({error}). Restore it, or export the views again.") from error

    def point_index(self, name: str) -> Ints:
        """The row in the scan of the point that each pixel of a view shows, or -1."""
        path = self.folder / "index_dir" / self.views[name] / f"{name}.tif"
        try:
            with Image.open(path) as picture:
                index = np.asarray(picture)
            if index.dtype != np.int32 or index.max() >= self.points:
                raise OSError("it is not an index of this scan's points")
        except OSError as error:
            raise HbimError(f"Cannot read {path} ({error}). Restore it, or export the views again.") from error
        return index


def palette_of(taxonomy: Taxonomy) -> Ints:
    """(classes, 3): each class's colour, nudged where needed so that no two are alike and none is a blank."""
    if len(taxonomy.classes) > IGNORED:
        raise HbimError(
            f"The taxonomy {taxonomy.name} has {len(taxonomy.classes)} classes, and a mask holds {IGNORED}. "
            "Map the labels to a smaller one with `hbim map`."
        )
    colours = dict.fromkeys(BLANKS)
    for red, green, blue in (each.colour for each in taxonomy.classes):
        # A pure grey would read as a class number.
        while (red, green, blue) in colours or red == green == blue:
            green, blue = (green + 1) % 256, (blue + 5) % 256
        colours[red, green, blue] = None
    return np.array(list(colours)[len(BLANKS) :], np.uint8)


def numbers_of(class_ids: Ints, taxonomy: Taxonomy) -> Ints:
    """Each class's place in the whole taxonomy, so that every scan exported under it has the same numbers."""
    table = np.full(1 << 16, IGNORED, np.uint8)
    table[[each.id for each in taxonomy.classes]] = np.arange(len(taxonomy.classes))
    return table[class_ids]


def file_stem(scene: Scene) -> str:
    return scene.name.lower().replace(" ", "")


@dataclass(frozen=True, slots=True)
class Subject:
    """What is pictured. `rows` is each point's row in the scan, `homes` its scene, and `numbers` its class number."""

    cloud: Cloud
    rows: Ints
    pixel_m: float
    scenes: list[Scene]
    homes: Ints
    numbers: Ints | None
    palette: Ints | None
    instances: Ints | None


def write_views(subject: Subject, split: Split, size: int | None, digest: str, folder: Path) -> list[dict[str, Any]]:
    """Write the maps of one split and return its views' records. A `size` of None asks for the paper's views."""
    # The split's own points alone are drawn, so that no picture holds a point of another split.
    surface = Surface(subject.cloud.take(split.rows), subject.pixel_m)
    homes = subject.homes[split.rows[surface.point_of_grain]]
    views: list[tuple[int | None, View]] = []
    if size is None:
        for home in np.unique(homes).tolist():
            views += [(home, view) for view in paper_views(surface, subject.scenes[home].rows(surface.xyz_m))]
    else:
        with step(f"Choosing the {split.name} views"):
            views += [(None, view) for view in covering_views(surface, size)]
    cameras = [asdict(view.camera) | {"axes": view.camera.axes.tolist()} for _, view in views]
    # The mark keeps the masks of another export from passing for these, and lets data sets share a folder.
    mark = hashlib.blake2b(json.dumps([digest, split.name, cameras]).encode(), digest_size=3).hexdigest()

    def write(number: int) -> dict[str, Any] | None:
        home, view = views[number]
        maps = render(surface, view)
        is_drawn = maps.grain >= 0
        advance()
        if not is_drawn.any():
            return None
        scene = subject.scenes[commonest(homes[maps.grain[is_drawn]]) if home is None else home]
        name = f"{file_stem(scene)}_{number:03}_{mark}"
        index = split.rows[maps.point_index()]
        pictures: dict[str, Array] = {"img_dir": maps.colour(), "depth_dir": maps.depth()}
        pictures["index_dir"] = np.where(is_drawn, subject.rows[index], -1).astype(np.int32)
        pictures["normal_dir"] = (is_drawn[..., None] * (128 + 127 * maps.normals()).round()).astype(np.uint8)
        if subject.numbers is not None:
            pictures["ann_dir"] = np.where(is_drawn, subject.numbers[index], np.uint8(IGNORED))
        if subject.instances is not None:
            pictures["instance_dir"] = np.where(is_drawn, subject.instances[index], 0).astype(np.int32)
        for kind, pixels in pictures.items():
            _save(pixels, folder / kind / split.name / name, subject.palette if kind == "ann_dir" else None)
        return {"name": name, "split": split.name, "scene": scene.name, "camera": cameras[number]}

    with step(f"Drawing {len(views):,} {split.name} views", len(views)) as advance:
        first = map(write, range(min(len(views), 1)))  # The first builds the tables that the others share.
        return [record for record in (*first, *thread_map(write, range(1, len(views)))) if record]


def _save(pixels: Array, stem: Path, palette: Ints | None) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(pixels)
    if palette is not None:
        picture.putpalette(palette.tobytes().ljust(3 * 256, b"\0"))
    if pixels.dtype == np.int32:  # PNG holds no more than 16 bits.
        picture.save(stem.with_suffix(".tif"), compression="tiff_lzw")
    else:
        picture.save(stem.with_suffix(".png"), compress_level=1, compress_type=zlib.Z_RLE)


def write_manifest(dataset: Dataset, subject: Subject, records: list[dict[str, Any]], path: Path) -> None:
    scan = {"files": dataset.scans, "options": dataset.options, "points": dataset.points, "digest": dataset.digest}
    classes = dataset.taxonomy.classes if dataset.taxonomy else ()
    colours, counts = [] if subject.palette is None else subject.palette.tolist(), Counter(r["scene"] for r in records)
    data = {
        "format": FORMAT,
        "version": VERSION,
        "scan": scan,
        "frame": asdict(subject.cloud.frame),
        "pixel_m": dataset.pixel_m,
        "classes": [{"id": each.id, "name": each.name, "colour": colour} for each, colour in zip(classes, colours)],
        "scenes": [asdict(scene) | {"views": counts[scene.name]} for scene in subject.scenes],
        "taxonomy": dataset.taxonomy and dataset.taxonomy.to_data(),
        "views": records,
    }
    path.write_text(json.dumps(data, default=np.ndarray.tolist, ensure_ascii=False), encoding="utf-8")
