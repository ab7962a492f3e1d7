"""`hbim refit`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hbim.clouds import read_scan
from hbim.core import spill
from hbim.core.arrays import Ints
from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.core.files import PathLike
from hbim.core.resources import writing
from hbim.export.site_file import read_site
from hbim.pipeline.arguments import load_models
from hbim.pipeline.correcting import Ledger
from hbim.pipeline.recipes import Recipe, read_recipe
from hbim.pipeline.running import Run, run
from hbim.pipeline.training import inherited_corrections
from hbim.segmentation.corrections import Corrections
from hbim.segmentation.forest.growing import Deadline
from hbim.segmentation.learning import learn
from hbim.segmentation.model import Model
from hbim.segmentation.sampling import teaching_tiles
from hbim.segmentation.settings import Settings
from hbim.taxonomy import Taxonomy, map_ids

RETRAINED, _BASE = "retrained.hbim", "base.hbim"


def refit(folder: PathLike, *, retrain: bool = False) -> Run:
    """Make a run again as it was first made, with the corrections that the viewer saved beside it.

    With `retrain` the run's model first learns from them, so that like places are put right too. That model is saved
    as `corrections/retrained.hbim`, and later refits use it.

    >>> refit("church", retrain=True).site.notes
    """
    folder = Path(folder).parent if Path(folder).is_file() else Path(folder)
    site, recipe = read_site(folder), read_recipe(folder)
    again = f"Give `hbim run` the scan and -o {folder}: it takes in the corrections too."
    if recipe is None or not recipe.scans:
        raise HbimError(f"{folder} does not say which files it was made from. {again}")
    for path in (*recipe.scans, *recipe.settlement.files, *recipe.models):
        if path and not path.exists():
            raise HbimError(f"The run was made from {path}, which is gone. Put it back. Or: {again}")
    taxonomy = Taxonomy.from_data(site.taxonomy)
    with writing(folder):
        model = _retrained(Ledger(folder), recipe, taxonomy) if retrain else _sources(recipe) or None
    return run(
        recipe.scans,
        folder,
        taxonomy=taxonomy,
        model=model,
        label_field=recipe.label_field,
        brief=recipe.brief,
        name=site.name,
        kind=recipe.kind,
        settlement=recipe.settlement,
        min_confidence=recipe.min_confidence,
        classification=recipe.classification,
        options=recipe.options,
    )


def _sources(recipe: Recipe) -> list[PathLike]:
    return [path or "starter" for path in recipe.models]


def _retrained(ledger: Ledger, recipe: Recipe, target: Taxonomy) -> Path:
    """Always start from the model that the user gave, so that a correction that was undone is unlearnt."""
    if recipe.label_field is not None:
        raise HbimError("This run uses the scan's own labels, so it has no model to retrain. Refit it instead.")
    path, kept_base = ledger.folder / RETRAINED, ledger.folder / _BASE
    is_repeat = [each and each.resolve() for each in recipe.models] == [path.resolve()]
    sources = [*filter(Path.exists, [kept_base])] if is_repeat else _sources(recipe)
    base, corrections = load_models(sources, "auto"), ledger.corrections.values()
    if not corrections:
        if is_repeat:
            base.save(path)
            return path
        raise HbimError("There is nothing to learn from. Correct some points in `hbim view` first.")
    # The model's own classes may say more than the run's: Uniclass EF cannot tell a beam from a column.
    own_ids = np.array([each.label_in(base.taxonomy)[0] for each in corrections])
    is_enough = map_ids(own_ids, base.taxonomy, target, warn=False).tolist() == [
        each.label_in(target)[0] for each in corrections
    ]
    taxonomy = base.taxonomy if is_enough else target
    cloud = read_scan(recipe.scans, recipe.options).cloud()
    class_ids = spill.computed(lambda rows: _given(cloud.take(rows), ledger, taxonomy), len(cloud))
    if spill.everywhere(lambda ids: ids == taxonomy.unlabelled_id, class_ids):
        raise HbimError("No correction gives a class to a point of this scan, so there is nothing to learn. Refit it.")
    tiles = teaching_tiles(cloud, class_ids, taxonomy.unlabelled_id, Settings())
    model = learn(tiles, taxonomy, Settings(), Deadline.after(None), base)
    if not any(recipe.models):
        kept_base.unlink(missing_ok=True)
    elif not is_repeat:
        base.save(kept_base)
    replace(model, corrections=_pinned(base, taxonomy)).save(path)
    return path


def _given(cloud: Cloud, ledger: Ledger, taxonomy: Taxonomy) -> Ints:
    class_ids = np.full(len(cloud), taxonomy.unlabelled_id, np.uint16)
    for correction in ledger.corrections.values():
        class_ids[correction.rows_in(cloud)] = correction.label_in(taxonomy)[0]
    return class_ids


def _pinned(base: Model, taxonomy: Taxonomy) -> Corrections | None:
    """The points that the user labelled for the base model keep their classes."""
    keys, class_ids = inherited_corrections(base, taxonomy)
    return Corrections(keys, class_ids) if len(keys) else None
