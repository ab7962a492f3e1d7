"""One forest with the names of its features, applied tile by tile on threads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hbim.core.arrays import Array, Floats, Ints
from hbim.core.progress import step
from hbim.core.threads import row_blocks, thread_map
from hbim.segmentation.forest.columns import Columns, gather, names_of
from hbim.segmentation.forest.trees import Trees

_TILE_ROWS = 1 << 13  # A run of rows in Morton order is a compact tile.
_PATIENCE = 8


@dataclass(frozen=True, slots=True)
class Stage:
    """Trees, the names of the columns that they read, and the share of the trees' gain that each column gave."""

    names: tuple[str, ...]
    importances: tuple[float, ...]
    trees: Trees

    def classify(self, columns: Sequence[Columns], rows: Ints, patience: int = _PATIENCE) -> Floats:
        """Class probabilities for some rows of the columns."""
        return self._by_tile(columns, lambda tile: gather(columns, tile), rows, patience)

    def classify_lazily(self, describe: Callable[[Ints], Sequence[Columns]], rows: Ints) -> Floats:
        """The same where the columns would not fit in memory: `describe` makes those of one tile."""
        layout = describe(np.zeros(1, np.int64))
        return self._by_tile(layout, lambda tile: gather(describe(tile), np.arange(len(tile))), rows, _PATIENCE)

    def _by_tile(
        self, layout: Sequence[Columns], matrix: Callable[[Ints], Floats], rows: Ints, patience: int
    ) -> Floats:
        # Trees that read a column which this scan lacks, such as colour, sit out.
        place = {name: number for number, name in enumerate(names_of(layout))}
        trees = self.trees.reading(np.array([place.get(name, -1) for name in self.names]))
        probabilities = np.empty((len(rows), trees.votes.shape[1]), np.float32)
        tiles = row_blocks(len(rows), _TILE_ROWS)
        with step("Tiles", len(tiles)) as advance:

            def classify(tile: slice) -> None:
                probabilities[tile] = trees.predict(matrix(rows[tile]), patience)
                advance()

            thread_map(classify, tiles)
        return probabilities

    def store(self, arrays: dict[str, Array], key: str) -> dict[str, Any]:
        """Add the trees to `arrays` and return the JSON data that `restore` needs."""
        arrays.update(self.trees.to_arrays(key))
        return {"trees": key, "features": dict(zip(self.names, self.importances))}

    @staticmethod
    def restore(data: Mapping[str, Any], arrays: Mapping[str, Array]) -> Stage:
        features = data["features"]
        trees = Trees.from_arrays(arrays, data["trees"], len(features))
        return Stage(tuple(features), tuple(features.values()), trees)
