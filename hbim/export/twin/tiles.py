"""3D Tiles 1.1: the elements and the points, with their attributes."""

import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from urllib.parse import quote

import numpy as np

from hbim import __version__
from hbim.core.arrays import Array, Floats
from hbim.core.files import staged_file, staged_folder
from hbim.core.site import Site
from hbim.core.threads import thread_map
from hbim.export.points import has_colour, thinned
from hbim.export.scene import Scene
from hbim.export.twin.globe import Place
from hbim.export.twin.gltf import POINTS, Gltf, Json, linear_light
from hbim.export.twin.metadata import RecordClass
from hbim.export.twin.records import Record, element_records, site_record
from hbim.export.twin.skins import BAKED_POINTS, Skin, plain_colours, skins_of
from hbim.geometry.octree import Node, build_octree
from hbim.taxonomy import Taxonomy

_OWN_FILE = re.compile(r"(model|points)(-\d+\.glb|\.json)")
_CONFIDENCE_STEPS = 20
# Cesium refines a tile when its error spans 16 pixels, and points should close up long before that.
_ERROR_PER_SPACING = 8
_STRAY_MARGIN_M = 1000.0
_LINEAR_16 = np.rint(65535 * linear_light(np.arange(256))).astype(np.uint16)
_POINT = RecordClass.holding(
    "point", [{"layer": "", "global_id": "", "name": "", "class": "", "class_id": 0, "confidence": 0.0}]
)


def write_tileset(scene: Scene, chunks: Iterable[Array], place: Place, path: Path) -> None:
    """Write the tileset, and beside it a folder of its tiles with a tileset of each layer alone."""
    site, folder = scene.site, path.with_name(f"{path.stem}-tiles")
    with staged_file(path) as staged, staged_folder(folder) as scratch, ThreadPoolExecutor(1) as background:
        samples: list[Array] = []
        models = []

        def sampled() -> Iterator[Array]:
            for chunk in _near_model(chunks, scene):
                if has_colour(site):
                    samples.append(thinned(chunk, site, BAKED_POINTS))
                yield chunk
            # Baking starts as soon as the points are read, beside the rest of the tree.
            models.append(background.submit(_model_tile, scene, samples, scratch))

        with tempfile.TemporaryDirectory(dir=scratch) as sorting:
            layers = {"points": _points_tile(site, sampled(), Path(sorting), scratch)}
        layers = {"model": models[0].result()} | layers
        for name, tile in layers.items():
            _write_json(site, place, [tile], "", scratch / f"{name}.json")
        _write_json(site, place, list(layers.values()), f"{quote(folder.name)}/", staged)
        written = {each.name for each in scratch.iterdir()}
    for each in folder.iterdir():  # An earlier export's points must not be published with this one.
        if each.name not in written and _OWN_FILE.fullmatch(each.name):
            each.unlink()


def _near_model(chunks: Iterable[Array], scene: Scene) -> Iterator[Array]:
    """Without far strays, which would have a viewer frame half the globe."""
    reach_m, left_out = 2 * np.abs(scene.mesh.vertices_m).max(initial=0) + _STRAY_MARGIN_M, 0
    for chunk in chunks:
        is_near = np.logical_and.reduce([np.abs(axis_m) <= reach_m for axis_m in chunk["xyz_m"].T])
        left_out += len(chunk) - int(is_near.sum())
        yield chunk if is_near.all() else chunk.compress(is_near)
    if left_out:
        logging.getLogger(__name__).warning("%d stray points lie far from the model and are left out.", left_out)


def _points_tile(site: Site, chunks: Iterable[Array], sorting: Path, folder: Path) -> Json:
    tree, taxonomy = build_octree(chunks, sorting), Taxonomy.from_data(site.taxonomy)
    numbers = {node: number for number, node in enumerate(tree.root.walk())}
    owners: list[Record] = [{"global_id": each.global_id, "name": each.name} for each in site.elements]
    class_name = cache(taxonomy.name_of)

    def write(node: Node) -> None:
        points, gltf = tree.read(node), Gltf()
        # Points of one element, class and step of confidence are one feature.
        steps = np.rint(np.nan_to_num(points["confidence"]).clip(0, 1) * _CONFIDENCE_STEPS).astype(np.int64)
        keys = points["element_id"].astype(np.int64) << 24 | points["class_id"].astype(np.int64) << 8 | steps
        keys, feature = np.unique(keys, return_inverse=True)
        records = [
            {"layer": "points", "class_id": class_id, "class": class_name(class_id)}
            | {"confidence": step / _CONFIDENCE_STEPS}
            | (owners[element - 1] if element else {})
            for element, class_id, step in np.column_stack([keys >> 24, keys >> 8 & 0xFFFF, keys & 0xFF]).tolist()
        ]
        columns = {"POSITION": points["xyz_m"], "COLOR_0": _LINEAR_16.take(points["colour"])}
        primitive = {
            "mode": POINTS,
            "attributes": gltf.attributes(**columns, _FEATURE_ID_0=feature.astype(np.float32)),
            "material": gltf.material(is_lit=False),
            "extensions": _POINT.attach(gltf, records),
        }
        gltf.add("nodes", mesh=gltf.add("meshes", primitives=[primitive]))
        gltf.write(folder / f"points-{numbers[node]}.glb")

    def tile(node: Node) -> Json:
        error_m = _ERROR_PER_SPACING * node.spacing_m if node.children else 0
        return _tile(node.box_m, error_m, f"points-{numbers[node]}.glb", [tile(child) for child in node.children])

    thread_map(write, numbers)
    return tile(tree.root)


def _model_tile(scene: Scene, samples: list[Array], folder: Path) -> Json:
    skins, plain = skins_of(scene, samples), plain_colours(scene.site)
    records = [{"layer": "model"} | record for record in element_records(scene.site)]
    kind = RecordClass.holding("element", records)

    def tile(number: int, skin: Skin) -> Json:
        gltf = Gltf()
        attributes = gltf.attributes(
            POSITION=skin.vertices_m,
            NORMAL=skin.normals,
            TEXCOORD_0=skin.uv,
            COLOR_0=None if skin.jpeg else _LINEAR_16[plain[skin.elements]][skin.member],
            _FEATURE_ID_0=skin.member.astype(np.float32),
        )
        primitive = {
            "attributes": attributes,
            "indices": gltf.indices(skin.faces),
            "material": gltf.material(jpeg=skin.jpeg, is_lit=not skin.jpeg),
            "extensions": kind.attach(gltf, [records[row] for row in skin.elements]),
        }
        gltf.add("nodes", mesh=gltf.add("meshes", primitives=[primitive]))
        gltf.write(folder / f"model-{number}.glb")
        return _tile(skin.vertices_m, 0, f"model-{number}.glb")

    return _group([tile(number, skin) for number, skin in enumerate(skins)])


def _tile(corners_m: Floats, error_m: float, uri: str | None, children: list[Json] | None = None) -> Json:
    """A tile whose box holds some points, with a millimetre to spare."""
    low_m, high_m = corners_m.min(axis=0).astype(float), corners_m.max(axis=0).astype(float)
    box = np.r_[(low_m + high_m) / 2, np.diag((high_m - low_m) / 2 + 0.001).ravel()].round(4).tolist()
    members = {"content": uri and {"uri": uri}, "children": children}
    return {"boundingVolume": {"box": box}, "geometricError": error_m} | {k: v for k, v in members.items() if v}


def _group(tiles: list[Json]) -> Json:
    """An empty tile whose children appear as soon as it can be seen."""
    boxes_m = np.array([tile["boundingVolume"]["box"] for tile in tiles])
    corners_m = np.vstack([boxes_m[:, :3] + sign * boxes_m[:, 3::4] for sign in (-1, 1)])
    error_m = max(4 * float(np.ptp(corners_m, axis=0).max()), *(2 * tile["geometricError"] for tile in tiles))
    return _tile(corners_m, round(error_m, 3), None, tiles)


def _write_json(site: Site, place: Place, tiles: list[Json], prefix: str, path: Path) -> None:
    def moved(tile: Json) -> Json:
        content = {"content": {"uri": prefix + tile["content"]["uri"]}} if "content" in tile else {}
        return tile | content | ({"children": [*map(moved, tile["children"])]} if "children" in tile else {})

    about = site_record(site) | {"position": place.position, "heights": place.heights}
    root: Json = moved(_group(tiles)) | {"transform": place.matrix.T.ravel().tolist(), "refine": "ADD"}
    tileset = {
        "asset": {"version": "1.1", "extras": {"generator": f"hbim {__version__}"}},
        "schema": RecordClass.holding("site", [about]).schema(),
        "metadata": {"class": "site", "properties": about},
        "geometricError": 2 * root["geometricError"],
        "root": root,
    }
    path.write_text(json.dumps(tileset), encoding="utf-8")
