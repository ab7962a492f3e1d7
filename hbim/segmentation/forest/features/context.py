"""What the first pass thought of a cell's surroundings."""

from functools import partial

import numpy as np

from hbim.core.arrays import Floats, Ints
from hbim.core.threads import side_by_side
from hbim.geometry.clusters import components
from hbim.segmentation.forest.columns import Columns
from hbim.segmentation.forest.features.sight import Sight
from hbim.segmentation.forest.features.surface import Surfaces, group_columns, group_means
from hbim.segmentation.forest.pyramid import Pyramid


def context_columns(pyramid: Pyramid, surfaces: Surfaces, sight: Sight, probabilities: Floats) -> list[Columns]:
    blurred = surfaces.blur(probabilities, 2)

    def objects() -> tuple[Ints, Floats, list[Columns]]:
        """Touching cells of one class are an object, whose size and mean belief tell a stool from a table."""
        label, neighbours = blurred.argmax(axis=1).astype(np.int16), pyramid.cells.neighbours[:, :13]
        thing = components(np.where(label[neighbours] == label[:, None], neighbours, np.int32(-1)))
        return thing, group_means(probabilities, thing), group_columns("object", pyramid, thing, sight.fronts)

    (thing, of_things, shapes), (near, around, wide), of_patches = side_by_side(
        objects,
        partial(pyramid.block_means, probabilities, (0, 1, 3)),
        partial(group_means, probabilities, surfaces.patch),
    )
    seen = np.vstack([blurred, np.zeros_like(blurred[:1])])  # A ray that hit nothing reads the last row.
    tables = {
        "own": (probabilities, None),
        "blurred": (blurred, None),
        "near": (near, None),
        "around": (around, pyramid.levels[1].of_cell),
        "wide": (wide, pyramid.levels[3].of_cell),
        "patch": (of_patches, surfaces.patch),
        "object": (of_things, thing),
        "above": (seen, sight.hits[0]),
        "below": (seen, sight.hits[1]),
    }
    classes = range(probabilities.shape[1])
    return [
        *(Columns("context", [f"{scope}{c}" for c in classes], *source) for scope, source in tables.items()),
        *shapes,
    ]
