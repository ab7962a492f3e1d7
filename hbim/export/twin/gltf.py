"""Assemble binary glTF 2.0."""

import json
import struct
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from hbim import __version__
from hbim.core.arrays import Array, Floats, Ints

Json = dict[str, Any]
POINTS = 0
_COMPONENTS = {"u2": 5123, "u4": 5125, "f4": 5126}
_VERTEX_DATA, _INDEX_DATA = 34962, 34963
_LINEAR, _CLAMPED = 9729, 33071
_Z_UP_TO_Y_UP = [1, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1]


def linear_light(colours: Ints) -> Floats:
    """8-bit sRGB as the shares of full light that glTF's colours are."""
    share = np.asarray(colours) / 255
    return np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)


class Gltf:
    """A file in the making. Its data are z up, and one root node stands them on glTF's y."""

    def __init__(self) -> None:
        self.extensions: Json = {}
        self.used: set[str] = set()
        self._lists: dict[str, list[Json]] = defaultdict(list)
        self._blocks: list[bytes] = []
        self._length = 0
        self._materials: dict[str, int] = {}

    def add(self, kind: str, **members: Any) -> int:
        """Append to one of the file's lists, such as `meshes`, and return the index."""
        self._lists[kind].append(members)
        return len(self._lists[kind]) - 1

    def view(self, data: Array | bytes, **members: Any) -> int:
        """Store bytes on the 8-byte boundary that metadata need."""
        data = data if isinstance(data, bytes) else data.tobytes()
        view = self.add("bufferViews", buffer=0, byteOffset=self._length, byteLength=len(data), **members)
        self._blocks += [data, bytes(-len(data) % 8)]
        self._length += len(data) + -len(data) % 8
        return view

    def attributes(self, **columns: Array | None) -> dict[str, int]:
        """Store vertex attributes of float32 or uint16 by their glTF names. Whole-number colours are normalised."""
        accessors = {}
        for name, values in columns.items():
            if values is None:
                continue
            table, members = values.reshape(len(values), -1), {}
            width = table.shape[1]
            if table[0].nbytes % 4:
                table = np.pad(table, ((0, 0), (0, 1)))
            if name == "POSITION":
                axes = np.ascontiguousarray(table.T)
                members = {"min": axes.min(axis=1).tolist(), "max": axes.max(axis=1).tolist()}
            elif name == "COLOR_0":
                members = {"normalized": True}
            view = self.view(table, byteStride=table[0].nbytes, target=_VERTEX_DATA)
            accessors[name] = self._accessor(view, values, "SCALAR" if width == 1 else f"VEC{width}", **members)
        return accessors

    def indices(self, faces: Ints) -> int:
        flat = faces.ravel().astype(np.uint16 if faces.max() < 65535 else np.uint32)
        return self._accessor(self.view(flat, target=_INDEX_DATA), flat, "SCALAR")

    def material(self, colour: Ints | None = None, jpeg: bytes | None = None, is_lit: bool = True) -> int:
        """A matt surface, shared with any like it. A scan's colours hold their own light, so they need not be lit."""
        matt: Json = {"metallicFactor": 0}
        if colour is not None:
            matt["baseColorFactor"] = [*linear_light(colour).round(4).tolist(), 1]
        if jpeg:
            # Without mipmaps, which would blend each chart with its neighbours in the atlas.
            sampler = self.add("samplers", magFilter=_LINEAR, minFilter=_LINEAR, wrapS=_CLAMPED, wrapT=_CLAMPED)
            image = self.add("images", bufferView=self.view(jpeg), mimeType="image/jpeg")
            matt["baseColorTexture"] = {"index": self.add("textures", source=image, sampler=sampler)}
        material: Json = {"pbrMetallicRoughness": matt}
        if not is_lit:
            material["extensions"] = {"KHR_materials_unlit": {}}
            self.used.add("KHR_materials_unlit")
        if (key := repr(material)) not in self._materials:
            self._materials[key] = self.add("materials", **material)
        return self._materials[key]

    def write(self, path: Path, **root: Any) -> None:
        """Write the file, with every node so far under a root that has the given members."""
        top = self.add("nodes", matrix=_Z_UP_TO_Y_UP, children=list(range(len(self._lists["nodes"]))), **root)
        document: Json = {
            "asset": {"version": "2.0", "generator": f"hbim {__version__}"},
            "extensionsUsed": sorted(self.used | set(self.extensions)),
            "extensions": self.extensions,
            "scenes": [{"nodes": [top]}],
            "buffers": [{"byteLength": self._length}],
        }
        document = {name: member for name, member in (document | self._lists).items() if member} | {"scene": 0}
        text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-(len(text) + 28) % 8)
        with path.open("wb") as file:
            file.write(struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + self._length, len(text), b"JSON"))
            file.writelines([text, struct.pack("<I4s", self._length, b"BIN"), *self._blocks])

    def _accessor(self, view: int, values: Array, shape: str, **members: Any) -> int:
        component = _COMPONENTS[values.dtype.str[1:]]
        return self.add("accessors", bufferView=view, componentType=component, count=len(values), type=shape, **members)
