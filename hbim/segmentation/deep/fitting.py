"""The training loop, for any network."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hbim.core.arrays import Array
from hbim.core.errors import HbimError
from hbim.core.progress import step
from hbim.segmentation.deep.ahead import ahead
from hbim.segmentation.deep.checkpoints import Checkpoint
from hbim.segmentation.deep.curve import Curve
from hbim.segmentation.deep.devices import explaining_full_card, mixed_precision, needs_loss_scaling, preparing_threads
from hbim.segmentation.deep.weights import load_weights, weights_of
from hbim.segmentation.forest.growing import NEVER, Deadline

_TIMED_STEPS = 3  # The first steps compile and allocate, so they say nothing of the pace.
_CHECKING_SHARE = 0.2  # Of the time that is left.


@dataclass(frozen=True, slots=True)
class Plan:
    """Adam, whose rate climbs over the share `warm_up` of the steps and then falls to nothing.

    `slower` scales the rate of the parameters whose names start so, such as a pretrained backbone's. Validation takes
    place `checks` times. After `patience` checks without a better score, the rate falls to nothing by the next check.
    The weights kept are the latest whose score is within `tolerance` of the best, since scores are noisy.
    """

    steps: int
    rate: float
    weight_decay: float = 0.01
    warm_up: float = 0.05
    largest_gradient: float = 1.0
    slower: Mapping[str, float] = field(default_factory=dict)
    checks: int = 8
    patience: int = 4
    tolerance: float = 0.0
    seed: int = 0


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Fix PyTorch's random numbers inside, and leave the caller's as they were. Build networks in this."""
    with torch.random.fork_rng(range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)):
        torch.manual_seed(seed % (1 << 63))
        yield


@explaining_full_card()
def fit[Batch](
    network: torch.nn.Module,
    plan: Plan,
    make_batch: Callable[[np.random.Generator], Batch],
    loss_of: Callable[[Batch], Tensor],
    validate: Callable[[], float] | None = None,
    deadline: Deadline = NEVER,
    checkpoint: Checkpoint | None = None,
) -> Curve:
    """Train `network` on the device where it is, and leave it in evaluation mode with its best weights.

    `make_batch` runs ahead on other threads and must depend on its generator alone: that lets a training resume.
    `loss_of` and `validate` (mIoU in percent) run in mixed precision. When the steps would outlast the deadline, the
    rest of the schedule is squeezed into the time that is left.
    """
    run = _Run(network, plan)
    if checkpoint and (saved := checkpoint.load()):
        run.restore(*saved)
    curve, clock, saved_s = run.curve, _Clock(deadline), time.monotonic()
    first, threads = len(curve.losses), preparing_threads(run.device)
    batches = ahead(lambda n: make_batch(np.random.default_rng([plan.seed, n])), range(first, plan.steps), threads)
    title = f"Resuming the training at step {first:,}" if first else "Training"
    with closing(batches), step(title, plan.steps - first) as advance:
        while run.progress < 1:
            checks_done = math.floor(run.progress * plan.checks)
            left = run.last_step - len(curve.losses)
            if (affordable := clock.affordable_steps(plan.checks - checks_done)) < left:
                left, curve.ending = int(affordable), "time"
            with clock.timing(clock.steps_s):
                run.take_step(loss_of, next(batches), left)
            is_due = math.floor(run.progress * plan.checks) > checks_done
            if validate and is_due and (run.progress == 1 or clock.affords_checks(plan.checks - checks_done)):
                with clock.timing(clock.checks_s):
                    run.check(validate)
            if checkpoint and time.monotonic() - saved_s >= checkpoint.every_s:
                checkpoint.save(*run.state())
                saved_s = time.monotonic()
            advance()
    return run.finish()


class _Clock:
    """The recent pace, and what it leaves time for."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.steps_s: deque[float] = deque(maxlen=200)
        self.checks_s: deque[float] = deque(maxlen=1)

    @contextmanager
    def timing(self, record_s: deque[float]) -> Iterator[None]:
        start_s = time.monotonic()
        yield
        record_s.append(time.monotonic() - start_s)

    def affords_checks(self, checks: int) -> bool:
        return checks * sum(self.checks_s) <= _CHECKING_SHARE * (self.deadline.at_s - time.monotonic())

    def affordable_steps(self, checks: int) -> float:
        """One at least, so that the schedule ends. The last check is always made."""
        checks = checks if self.affords_checks(checks) else 1
        left_s = self.deadline.at_s - time.monotonic() - checks * sum(self.checks_s)
        if len(self.steps_s) < _TIMED_STEPS:
            return math.inf if left_s > 0 else 1
        return max(left_s * (len(self.steps_s) - 1) / (sum(self.steps_s) - max(self.steps_s) + 1e-9), 1)


class _Run:
    """All that changes during a training. `progress` goes from 0 to 1 along the schedule."""

    def __init__(self, network: torch.nn.Module, plan: Plan) -> None:
        self.network, self.plan, self.device = network, plan, next(network.parameters()).device
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, weight in network.named_parameters():
            if weight.requires_grad:
                pace = next((pace for start, pace in plan.slower.items() if name.startswith(start)), 1.0)
                groups.setdefault((pace, plan.weight_decay * (weight.ndim > 1)), []).append(weight)
        self.learning = [weight for weights in groups.values() for weight in weights]
        self.optimiser = torch.optim.AdamW(
            [{"params": each, "pace": pace, "weight_decay": decay} for (pace, decay), each in groups.items()],
            fused=True,
        )
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=needs_loss_scaling(self.device))
        self.curve, self.progress, self.last_step = Curve(), 0.0, plan.steps
        self.best: dict[str, Array] = {}

    def take_step[Batch](self, loss_of: Callable[[Batch], Tensor], batch: Batch, steps_left: int) -> None:
        before = self.progress
        self.progress = 1.0 if steps_left <= 1 else before + (1 - before) / steps_left
        middle, warm_up = (before + self.progress) / 2, self.plan.warm_up
        for group in self.optimiser.param_groups:
            group["lr"] = self.plan.rate * group["pace"] * min(middle / warm_up, (1 - middle) / (1 - warm_up))
        if not self.network.training:
            self.network.train()
        with seeded(self.plan.seed << 32 | len(self.curve.losses)):
            with mixed_precision(self.device):
                loss = loss_of(batch)
            self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimiser)
        torch.nn.utils.clip_grad_norm_(self.learning, self.plan.largest_gradient, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        self.curve.losses.append(round(loss.item(), 5))
        if not math.isfinite(self.curve.losses[-1]):
            raise HbimError(f"The training diverged at step {len(self.curve.losses)}. Try again with another --seed.")

    def check(self, validate: Callable[[], float]) -> None:
        curve, plan = self.curve, self.plan
        self.network.eval()
        with torch.no_grad(), mixed_precision(self.device):
            curve.scores.append(round(float(validate()), 3))
        curve.checked.append(len(curve.losses))
        cooled = len(curve.losses) + max(plan.steps // plan.checks, 1)
        if curve.scores[-1] >= max(curve.scores) - plan.tolerance:
            curve.kept, self.best = len(curve.losses), weights_of(self.network, "best")
        if curve.scores[::-1].index(max(curve.scores)) >= plan.patience and cooled < self.last_step:
            self.last_step, curve.ending = cooled, "plateau"

    def finish(self) -> Curve:
        if self.best:
            load_weights(self.network, self.best, "best")
        else:
            self.curve.kept = len(self.curve.losses)
        if len(self.curve.losses) == self.plan.steps:
            self.curve.ending = "planned"
        if self.curve.ending == "time":
            logging.getLogger(__name__).warning(
                f"There was time for {len(self.curve.losses):,} of {self.plan.steps:,} steps. "
                "Give more --minutes for a better model."
            )
        self.network.eval()
        return self.curve

    def state(self) -> tuple[dict[str, Any], dict[str, Array]]:
        moments = {
            f"adam/{number}/{name}": tensor.cpu().numpy()
            for number, tensors in self.optimiser.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }
        data = {"curve": asdict(self.curve), "progress": self.progress, "last_step": self.last_step}
        return data | {"scaler": self.scaler.state_dict()}, weights_of(self.network) | self.best | moments

    def restore(self, data: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        load_weights(self.network, arrays)
        moments: dict[int, dict[str, Tensor]] = {}
        for key in (key for key in arrays if key.startswith("adam/")):
            _, number, name = key.split("/")
            moment = torch.tensor(arrays[key])
            # Fused Adam pairs values by their place in memory, and a weight may have its channels last.
            if name != "step":
                moment = torch.empty_like(self.learning[int(number)]).copy_(moment)
            moments.setdefault(int(number), {})[name] = moment
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if data["scaler"]:
            self.scaler.load_state_dict(data["scaler"])
        self.curve, self.progress, self.last_step = Curve(**data["curve"]), data["progress"], data["last_step"]
        self.best = {key: values for key, values in arrays.items() if key.startswith("best/")}
