"""From a labelled cloud too large to learn from whole, the tiles that between them show every class best."""

import numpy as np

from hbim.clouds.store import stored
from hbim.clouds.whole import spacing_of, whole_of
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.resources import current
from hbim.segmentation.forest.cascade import HALO_GRAINS
from hbim.segmentation.forest.recipe import Recipe
from hbim.segmentation.forest.tiers import Tiers
from hbim.segmentation.segmenter import Scales
from hbim.segmentation.settings import Settings

_TILES = 8
_SHARE = 1.5  # Of a tile for labelling, in all.
_PLENTY = 500  # The grains of a class beyond which more of it matter ever less.


def teaching_tiles(cloud: Cloud, ids: Ints, unlabelled_id: int, settings: Settings) -> list[tuple[Cloud, Ints]]:
    """The cloud and its class ids as they are if they fit, or else some tiles, whose halos are unlabelled."""
    if len(cloud) <= (most := _SHARE * current().tile_points):
        return [(cloud, ids)]
    spacing_m = spacing_of(cloud)
    grain_m = Recipe().grain_for(spacing_m)
    # Finer than the forest's grains, since training also lays other grids over them.
    scales = Scales(0.7 * grain_m, HALO_GRAINS * grain_m / 2)
    if (settings.method, settings.preset) == ("rf", "paper"):
        scales = Tiers.scales(spacing_m)
    with stored(cloud, whole_of(cloud, spacing_m, grain_m), scales.grain_m, {"ids": ids}) as store:
        tiles = store.tiles(scales.reach_m, most / _TILES)
        of_buckets = [np.unique(store.read(bucket, "ids")["ids"], return_counts=True) for bucket in store.buckets]
        classes = np.unique(np.concatenate([found for found, _ in of_buckets]))
        counts = np.zeros((len(tiles), len(classes)))
        for row, tile in zip(counts, tiles):
            for bucket in tile.own.leaves:
                row[np.searchsorted(classes, of_buckets[bucket][0])] += of_buckets[bucket][1]
        counts, chosen = counts[:, classes != unlabelled_id], list[tuple[Cloud, Ints]]()
        held = np.zeros(counts.shape[1])
        while counts.any() and (sum(len(each) for each, _ in chosen) < most or not held.all()):
            best = int((np.log1p((held + counts) / _PLENTY) + 10 * (held + counts > 0)).sum(axis=1).argmax())
            held, counts[best] = held + counts[best], 0
            grains, more, own = tiles[best].read()
            more["ids"][own:] = unlabelled_id
            chosen.append((grains, more["ids"]))
    return chosen or [(cloud.take(slice(0, 1)), ids[:1])]
