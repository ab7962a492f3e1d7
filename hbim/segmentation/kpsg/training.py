"""Train KP-SG."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import torch
from sklearn.isotonic import IsotonicRegression

from hbim.clouds.whole import spacing_of
from hbim.core.arrays import Floats, Ints, Mask
from hbim.core.progress import step
from hbim.geometry.groups import spread
from hbim.segmentation.deep.checkpoints import Checkpoint
from hbim.segmentation.deep.curve import Curve
from hbim.segmentation.deep.devices import choose_device
from hbim.segmentation.deep.fitting import Plan, fit, seeded
from hbim.segmentation.deep.losses import TierLoss, class_weights
from hbim.segmentation.deep.validation import confusion, held_out, mean_iou
from hbim.segmentation.forest.features.appearance import channels_in
from hbim.segmentation.forest.growing import NEVER, Deadline
from hbim.segmentation.forest.views import commonest
from hbim.segmentation.kpsg.batches import Batch, make_batch
from hbim.segmentation.kpsg.kernel import kernel_points
from hbim.segmentation.kpsg.network import Network
from hbim.segmentation.kpsg.recipe import PRESETS, Recipe
from hbim.segmentation.kpsg.sampling import Sampler
from hbim.segmentation.kpsg.segmenter import KPSG
from hbim.segmentation.kpsg.spheres import batchful
from hbim.segmentation.kpsg.survey import Standard, Survey
from hbim.segmentation.kpsg.voting import Voter
from hbim.segmentation.segmenter import Example, Lineage
from hbim.segmentation.settings import Settings

_FINEST_GRID_M = 0.03
_SPHERES_COUNTED = 200
_STEPS_PER_CHECK = 100  # At least, or a short training would be mostly validation.
_MOST_CHECKED = 100_000
_FEWEST_CHECKED = 50  # The IoU of a class with fewer points is chance.
_NOISE = 1.5  # In mIoU, between one check and the next.


def train_kpsg(
    examples: Sequence[Example],
    lineages: Sequence[Lineage],
    settings: Settings,
    deadline: Deadline = NEVER,
    checkpoint: Checkpoint | None = None,
    recipe: Recipe | None = None,
) -> KPSG:
    """`recipe` stands in for the preset's."""
    device, classes, recipe = choose_device(settings.device), len(lineages), recipe or PRESETS[settings.preset]
    sfe, gfa = recipe.sfe and "sfe" not in settings.without, recipe.gfa and "gfa" not in settings.without
    recipe = replace(recipe, steps=settings.steps or recipe.steps, sfe=sfe, gfa=gfa)
    with step("Subsampling"):
        spacing = float(np.median([spacing_of(each.cloud) for each in examples]))
        grid_m = recipe.grid_m or max(recipe.grid_spacings * spacing, _FINEST_GRID_M)
        channels = int(np.bitwise_and.reduce([channels_in(each.cloud) for each in examples]))
        surveys = [Survey(each.cloud, grid_m, channels, recipe.context) for each in examples]
        labels, validation = _split(examples, surveys, held_out(examples))
        standard = Standard.of(surveys)
        sampler, rng = Sampler(surveys, labels, standard, recipe), np.random.default_rng(settings.seed)
        seen = np.concatenate([sampler.labels[sampler.draw(rng).rows] for _ in range(_SPHERES_COUNTED)])
    weights = class_weights(np.bincount(seen[seen >= 0], minlength=classes), recipe.weight_power)
    with seeded(settings.seed):
        network, loss = Network(recipe, channels, classes).to(device), TierLoss(lineages, weights).to(device)
    voter = Voter(network, recipe, kernel_points(), standard)

    def draw_batch(rng: np.random.Generator) -> tuple[Batch, torch.Tensor]:
        spheres = batchful((sampler.draw(rng) for _ in count()), recipe.batch_points)
        batch = make_batch(spheres, recipe, voter.kernel, learns=True)
        return batch, torch.from_numpy(sampler.labels[np.concatenate([each.rows for each in spheres])[batch.rows]])

    def score() -> float:
        counts = confusion(validation.truth, validation.check(voter), classes)
        sizes = counts.sum(axis=1, keepdims=True)
        return mean_iou(counts * (sizes >= min(_FEWEST_CHECKED, int(sizes.max()))))

    checks = min(max(recipe.steps // _STEPS_PER_CHECK, 1), 8)
    curve = fit(
        network,
        Plan(recipe.steps, recipe.rate, recipe.weight_decay, checks=checks, tolerance=_NOISE, seed=settings.seed),
        draw_batch,
        lambda drawn: loss(network(drawn[0]), drawn[1].to(device)),
        score if len(validation.truth) else None,
        deadline.part(0.93),
        checkpoint,
    )
    reliability = validation.reliability(voter, curve) if curve.scores else None
    return KPSG(voter, grid_m, spacing, channels, curve, reliability)


@dataclass(frozen=True, slots=True)
class _Validation:
    """Some rows of each survey, and all their classes. `curves` has the reliability at each check so far."""

    surveys: Sequence[Survey]
    rows: Sequence[Ints]
    truth: Ints
    curves: list[Floats] = field(default_factory=list)

    def check(self, voter: Voter) -> Ints:
        """The classes that the network gives now."""
        shares = np.vstack([voter.probabilities(*both) for both in zip(self.surveys, self.rows) if len(both[1])])
        found = shares.argmax(axis=1)
        curve = IsotonicRegression(out_of_bounds="clip").fit(shares.max(axis=1), found == self.truth)
        self.curves.append(curve.predict(np.linspace(0, 1, 41)).round(4))
        return found

    def reliability(self, voter: Voter, training: Curve) -> Floats:
        """That of the weights kept. It is measured again only if they are from before the training resumed."""
        age = training.checked[::-1].index(training.kept)
        if age < len(self.curves):
            return self.curves[-1 - age]
        self.check(voter)
        return self.curves[-1]


def _split(
    examples: Sequence[Example], surveys: Sequence[Survey], held: Sequence[Mask]
) -> tuple[list[Ints], _Validation]:
    """Each survey's labels to learn from, and the rest."""
    labels, rows, truth = list[Ints](), [], []
    for example, survey, is_held in zip(examples, surveys, held):
        own = commonest(survey.of_point, example.labels, len(survey)).astype(np.int16)
        apart = np.flatnonzero((own >= 0) & (np.bincount(survey.of_point, is_held) > 0))
        # Rows are in Morton order, so runs of them are compact and need few spheres.
        runs = np.array_split(apart, len(apart) // 1000 + 1)
        checked = spread(np.arange(len(runs)), max(_MOST_CHECKED // 1000 // len(surveys), 1))
        rows.append(np.concatenate([runs[n] for n in checked]))
        truth.append(own[rows[-1]])
        own[apart] = -1
        labels.append(own)
    return labels, _Validation(surveys, rows, np.concatenate(truth))
