"""Records as 3D Metadata: the features that a click finds and a style reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hbim.export.twin.gltf import Gltf, Json
from hbim.export.twin.records import Record

_NO_NUMBER = -1e30


@dataclass(frozen=True, slots=True)
class RecordClass:
    """A class of a schema. `ids` gives each key of the records its property's id."""

    name: str
    ids: dict[str, str]
    properties: Json

    @classmethod
    def holding(cls, name: str, records: Sequence[Record]) -> RecordClass:
        """A key is a number where all its values are, and text otherwise."""
        is_number: dict[str, bool] = {}
        for record in records:
            for key, value in record.items():
                is_number[key] = is_number.get(key, True) and not isinstance(value, str | bool)
        ids: dict[str, str] = {}
        properties: Json = {}
        for key, numeric in is_number.items():
            ids[key] = re.sub(r"\W", "_", key, flags=re.ASCII)  # All that an id may hold; `name` keeps the original.
            while ids[key] in properties:
                ids[key] += "_"
            number = {"type": "SCALAR", "componentType": "FLOAT64", "noData": _NO_NUMBER}
            properties[ids[key]] = {"name": key} | (number if numeric else {"type": "STRING", "noData": ""})
        return cls(name, ids, properties)

    def schema(self) -> Json:
        return {"id": "hbim", "classes": {self.name: {"properties": self.properties}}}

    def attach(self, gltf: Gltf, records: Sequence[Record]) -> Json:
        """Store the file's one table, and return the extensions of a primitive whose _FEATURE_ID_0 counts along it."""
        columns = {}
        for key, name in self.ids.items():
            values = [record.get(key) for record in records]
            if self.properties[name]["type"] == "SCALAR":
                numbers = np.array([_NO_NUMBER if value is None else value for value in values], "<f8")
                columns[name] = {"values": gltf.view(numbers)}
            elif any(texts := [b"" if value is None else str(value).encode(errors="replace") for value in values]):
                offsets = np.cumsum([0, *map(len, texts)], dtype="<u4")
                columns[name] = {"values": gltf.view(b"".join(texts)), "stringOffsets": gltf.view(offsets)}
        table = {"class": self.name, "count": len(records), "properties": columns}
        gltf.extensions["EXT_structural_metadata"] = {"schema": self.schema(), "propertyTables": [table]}
        gltf.used.add("EXT_mesh_features")
        return {
            "EXT_mesh_features": {"featureIds": [{"featureCount": len(records), "attribute": 0, "propertyTable": 0}]}
        }
