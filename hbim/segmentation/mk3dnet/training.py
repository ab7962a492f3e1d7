"""Train MK3DNet's image network on views of labelled clouds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_low

import numpy as np
import torch

from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.segmentation.deep.checkpoints import Checkpoint
from hbim.segmentation.deep.devices import choose_device
from hbim.segmentation.deep.fitting import Plan, fit, seeded
from hbim.segmentation.deep.losses import TierLoss, class_weights
from hbim.segmentation.deep.validation import confusion, held_out, mean_iou
from hbim.segmentation.forest.growing import NEVER, Deadline
from hbim.segmentation.mk3dnet.inputs import CHANNELS_OF
from hbim.segmentation.mk3dnet.lessons import Batch, Lessons, Site
from hbim.segmentation.mk3dnet.networks import as_input, place, pretrained_network
from hbim.segmentation.mk3dnet.segmenter import MK3DNet
from hbim.segmentation.mk3dnet.surface import Surface, pixel_size_m
from hbim.segmentation.mk3dnet.views import PAPER_PIXELS, scenes_of
from hbim.segmentation.segmenter import Example, Lineage
from hbim.segmentation.settings import Settings


@dataclass(frozen=True, slots=True)
class Recipe:
    """Each step learns from `views` pictures of `size` pixels. The backbone learns at `backbone_pace` of the rate."""

    steps: int
    views: int
    size: int
    rate: float
    backbone_pace: float
    weight_decay: float = 0.05


RECIPES = {"light": Recipe(3000, 8, 128, 4e-3, 0.3), "mask2former": Recipe(3000, 4, 128, 2e-4, 0.3)}
_FOLDS = 20  # One of them is kept for validation.
_CHECKS, _STEPS_PER_CHECKED_BATCH = 4, 150
_WEIGHT_POWER = 0.3


def train_mk3dnet(
    examples: Sequence[Example],
    lineages: Sequence[Lineage],
    settings: Settings,
    deadline: Deadline = NEVER,
    checkpoint: Checkpoint | None = None,
) -> MK3DNet:
    """The paper preset is Mask2Former on the colour of the paper's views, unless `settings.backbone` is a ResNet."""
    is_paper, classes, device = settings.preset == "paper", len(lineages), choose_device(settings.device)
    inputs = _inputs(examples, settings)
    with seeded(settings.seed), step("Loading the pretrained model"):
        network = place(pretrained_network(settings.backbone or ("swin" if is_paper else "resnet"), classes), device)
    recipe = replace(RECIPES[network.kind], **({"views": 1, "size": PAPER_PIXELS} if is_paper else {}))
    steps, pixel_m = settings.steps or recipe.steps, median_low(pixel_size_m(each.cloud) for each in examples)
    with step("Preparing views"):
        learnt, held = _sites(examples, pixel_m, is_paper)
        lessons = Lessons(learnt, inputs, recipe.size)
        tests = Lessons(held, inputs, recipe.size) if any(site.labels.max() >= 0 for site in held) else None
    counts = sum((np.bincount(site.labels + 1, minlength=classes + 1)[1:] for site in learnt), np.zeros(classes))
    tier_loss = TierLoss(lineages, class_weights(counts, _WEIGHT_POWER)).to(device)

    def loss_of(batch: Batch) -> torch.Tensor:
        return network.loss(as_input(batch[0], network), torch.from_numpy(batch[1]).to(device), tier_loss)

    def validate(tests: Lessons) -> float:
        """The mIoU of the held pixels, in the same views each time."""
        rng, counted = np.random.default_rng(0), np.zeros((classes, classes), np.int64)
        for _ in range(-(-min(steps, recipe.steps) // _STEPS_PER_CHECKED_BATCH)):
            pictures, labels = tests.batch(rng, recipe.views, is_varied=False)
            found = network.probabilities(as_input(pictures, network)).argmax(dim=3).cpu().numpy()
            counted += confusion(labels.ravel(), found.ravel(), classes)
        return mean_iou(counted)

    slower = {network.backbone_prefix: recipe.backbone_pace}
    plan = Plan(steps, recipe.rate, recipe.weight_decay, slower=slower, checks=_CHECKS, seed=settings.seed)
    batches = partial(lessons.batch, count=recipe.views)
    check = partial(validate, tests) if tests else None
    curve = fit(network, plan, batches, loss_of, check, deadline.part(0.97), checkpoint)
    return MK3DNet(network, classes, settings.preset, pixel_m, inputs, curve)


def _inputs(examples: Sequence[Example], settings: Settings) -> tuple[str, ...]:
    offered = ("colour",) if settings.preset == "paper" else tuple(CHANNELS_OF)
    wanted = [name for name in offered if name not in settings.without]
    if not wanted:
        raise HbimError(f"--without leaves the network nothing to see. Keep one of: {', '.join(offered)}.")
    has_colour = any(each.cloud.colour is not None for each in examples)
    if wanted == ["colour"] and not has_colour:
        raise HbimError(
            "The scans have no colour, which is all that the network would see. "
            "Use the default preset, with its depth, normals or edges."
        )
    return tuple(name for name in wanted if has_colour or name != "colour")


def _sites(examples: Sequence[Example], pixel_m: float, is_paper: bool) -> tuple[list[Site], list[Site]]:
    """Each example with the labels to learn from, and again with those held out."""
    learnt, held = [], []
    for example, is_held in zip(examples, held_out(examples, _FOLDS)):
        surface = Surface(example.cloud, pixel_m)
        labels, is_held = example.labels[surface.point_of_grain], is_held[surface.point_of_grain]
        scenes = scenes_of(surface) if is_paper else ()
        learnt.append(Site(surface, np.where(is_held, -1, labels), scenes))
        held.append(Site(surface, np.where(is_held, labels, -1), scenes))
    return learnt, held
