"""KP-SG's speed beside the textbook form of the same network and beside `stack`, and its memory.

It uses the models in the folder HBIM_KPSG_MODELS, as `kpsg_accuracy` leaves them. Without them it trains for a few
steps, since the weights do not change the time.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import DATA, Figure, best_seconds, hbim, seconds_and_gigabytes, tool
from benchmarks.kpsg_textbook import textbook_batch
from benchmarks.large import wider
from hbim.core.cloud import Cloud
from hbim.segmentation.deep.devices import mixed_precision
from hbim.segmentation.kpsg.batches import Batch, make_batch
from hbim.segmentation.kpsg.sampling import Sampler
from hbim.segmentation.kpsg.segmenter import KPSG
from hbim.segmentation.kpsg.spheres import Sphere, batchful
from hbim.segmentation.kpsg.survey import Survey

_BATCHES = 4


def train(name: str, model: Path, *options: object) -> None:
    labels = ("--taxonomy", DATA / name / "classes.csv", "--label-field", "label")
    hbim("train", DATA / name / "train.laz", *labels, "--method", "kpsg", *options, "-o", model)


def against_the_textbook(segmenter: KPSG, cloud: Cloud) -> Iterator[Figure]:
    """Both forms search, subsample and compute on the same spheres, one thing at a time. This spoils the weights."""
    voter, rng = segmenter.voter, np.random.default_rng(0)
    network, device = voter.network, voter.network.classifier.weight.device
    survey = Survey(cloud, segmenter.grid_m, segmenter.channels, voter.recipe.context)
    sampler = Sampler([survey], [np.zeros(len(survey), np.int16)], voter.standard, voter.recipe)
    batches = [batchful((sampler.draw(rng) for _ in count()), voter.recipe.batch_points) for _ in range(_BATCHES)]
    ours, textbook = (partial(make, recipe=voter.recipe, kernel=voter.kernel) for make in (make_batch, textbook_batch))
    optimiser = torch.optim.AdamW(network.parameters(), 1e-5, fused=True)
    with torch.no_grad():
        same = (network(ours(batches[0])) - network(textbook(batches[0]))).abs().amax(dim=1) < 0.01
    yield Figure("points whose logits the two forms agree on to 0.01, %", 100 * same.float().mean().item(), 99)

    def milliseconds(make: Callable[..., Batch], learns: bool, is_mixed: bool) -> float:
        def run(spheres: Sequence[Sphere]) -> None:
            with (
                torch.set_grad_enabled(learns),
                mixed_precision(device) if is_mixed else torch.autocast("cpu", None, False),
            ):
                loss = network(make(spheres, learns=learns)).float().logsumexp(dim=1).mean()
            if learns:
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()
            loss.item()

        network.train(learns)
        return 1000 * best_seconds(lambda: [run(spheres) for spheres in batches]) / len(batches)

    for title, learns in (("predicting a batch", False), ("a training step", True)):
        plain_ms, mixed_ms = (milliseconds(ours, learns, is_mixed) for is_mixed in (False, True))
        textbook_ms = min(milliseconds(textbook, learns, is_mixed) for is_mixed in (False, True))
        detail = f"{textbook_ms:.0f} ms in its faster precision / {mixed_ms:.0f} ms ({plain_ms:.0f} ms in 32 bits)"
        yield Figure(f"{title} on {device.type}, textbook / ours", textbook_ms / mixed_ms, 2, detail=detail)
    searching_ms = 1000 * best_seconds(lambda: [ours(spheres, learns=True) for spheres in batches]) / len(batches)
    yield Figure("of our step, the share that another thread does ahead, %", 100 * searching_ms / mixed_ms)


def figures(scratch: Path) -> Iterator[Figure]:
    from hbim.clouds import read_scan
    from hbim.segmentation.model import load_model

    for name in ("real/delft", "real/farm"):
        file, test = f"{Path(name).name}.hbim", DATA / name / "test.laz"
        if not (model := Path(os.environ.get("HBIM_KPSG_MODELS", scratch)) / file).exists():
            train(name, model := scratch / file, "--steps", 20)
        segment = ("segment", "--model", model, "-o", scratch / "out.laz")
        yield Figure(f"segment {name}: most memory, GB", seconds_and_gigabytes(*segment, test)[1])
        ours_s, stack = best_seconds(partial(hbim, *segment, test), 1), tool("baselines.py", "stack", DATA / name)
        detail = f"{ours_s:.1f} s / {stack['seconds']:.1f} s"
        yield Figure(f"segment {name} / `stack`", ours_s / stack["seconds"], at_most=3, detail=detail)
    large = wider(test, 4, scratch / "large.laz")
    yield Figure("segment four copies of farm: most memory, GB", seconds_and_gigabytes(*segment, large)[1])
    yield from against_the_textbook(load_model(model, "cpu").segmenter, read_scan(test).cloud())
