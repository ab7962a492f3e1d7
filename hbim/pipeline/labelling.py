"""`hbim label`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np

from hbim.clouds import ReadOptions, read_scan, write_scan
from hbim.core.errors import HbimError
from hbim.core.files import PathLike, staged_folder
from hbim.core.progress import step
from hbim.geometry.eigen import moments_by
from hbim.pipeline.patches import CACHE, LEGEND, MANIFEST, Patches
from hbim.segmentation.deciding import decide
from hbim.segmentation.forest.columns import gather
from hbim.segmentation.forest.tuned import Tuned
from hbim.segmentation.model import Model, load_model
from hbim.segmentation.segmenter import Beliefs
from hbim.segmentation.suggesting import unsure_places
from hbim.segmentation.tuning import Consultant
from hbim.taxonomy import Taxonomy, load_taxonomy
from hbim.taxonomy.tables import table_text

_MOST_PATCHES = 200
_PATCH_GRAINS = 24


def suggest_patches(
    scans: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    model: PathLike | Model | None = None,
    taxonomy: PathLike | Taxonomy | None = None,
    patches: int = 5,
    size_m: float | None = None,
    options: ReadOptions | None = None,
) -> list[Path]:
    """Add to the folder `output` a few varied patches where the model is least sure, pre-labelled in `class_id`.

    Correct them, then give the folder to `train` with `start_from`. `size_m` is a patch's width.

    >>> suggest_patches("church.laz", "patches", taxonomy="classes.csv")
    """
    if not 1 <= patches <= _MOST_PATCHES:
        raise HbimError(f"Cannot suggest {patches} patches. Ask for 1 to {_MOST_PATCHES}.")
    if size_m is not None and not 0 < size_m < np.inf:
        raise HbimError(f"A patch cannot be {size_m:g} m wide. Give its width in metres, as in 1.5.")
    folder, loaded, earlier = Path(output), load_model(model), Patches.in_folder(Path(output))
    if not earlier and folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise HbimError(f"{folder} holds other files, which training would take for patches. Choose a new folder.")
    target = load_taxonomy(taxonomy or (earlier or loaded).taxonomy)
    scan = read_scan(scans, options or (earlier.options if earlier else None)).working_part()
    made = Patches(folder, tuple(path.resolve() for path in scan.paths), scan.options, target)
    if earlier:
        kept = {each.id: each.name for each in earlier.taxonomy.classes}.items()
        if earlier.scans != made.scans or not kept <= {each.id: each.name for each in target.classes}.items():
            raise HbimError(f"{folder} holds patches of another scan or taxonomy. Choose a new folder.")
    cloud, segmenter = scan.cloud(), loaded.segmenter
    if isinstance(segmenter, Tuned):
        consultant = Consultant(segmenter.base, segmenter.grain_m, segmenter.channels)
    else:
        consultant = Consultant.for_clouds(segmenter, [cloud])
    opinion = consultant.opinion(cloud, folder / CACHE)
    radius_m = (size_m or _PATCH_GRAINS * consultant.grain_m) / 2
    taken_m = np.reshape(earlier.centres_m if earlier else (), (-1, 3))
    with step("Choosing patches"), staged_folder(folder) as scratch:
        cells = segmenter.of_cells(opinion) if isinstance(segmenter, Tuned) else opinion.probabilities
        moments = moments_by(cloud.xyz_m, opinion.cell_of_point, len(cells))
        centres_m = moments[:, 1:4] / moments[:, :1]
        # Earlier patches show what has been taught better than the tuned trees' doubts do, unless a class is new.
        is_taught = earlier and isinstance(segmenter, Tuned) and segmenter.inherited.any(axis=0).all()
        doubts = opinion.probabilities if is_taught else cells
        places_m = unsure_places(centres_m, doubts, partial(gather, opinion.columns), taken_m, radius_m, patches)
        if not places_m:
            raise HbimError(f"The patches in {folder} already cover the scan. Train on them, or give a smaller --size.")
        free = (f"patch_{n:03}.laz" for n in count(len(taken_m) + 1) if not any(folder.glob(f"patch_{n:03}.*")))
        names = list(islice(free, len(places_m)))
        labels = decide(Beliefs(cells, opinion.cell_of_point), loaded, target)
        for name, place_m in zip(names, places_m):
            inside = (np.linalg.norm(centres_m - place_m, axis=1) <= radius_m)[opinion.cell_of_point]
            write_scan(scan.take(inside), scratch / name, {"class_id": labels.class_ids[inside]}, taxonomy=target)
        centres = tuple(map(tuple, np.vstack([taken_m, places_m]).round(3).tolist()))
        (scratch / MANIFEST).write_text(replace(made, centres_m=centres).manifest(), encoding="utf-8")
        if not (folder / LEGEND).exists():
            legend = table_text([("id", "name"), *((each.id, each) for each in target.classes)])
            (scratch / LEGEND).write_text(legend, encoding="utf-8-sig", newline="")
    return [folder / name for name in names]
