"""The training loop, on a problem small enough to know its answer."""

import logging
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from hbim.core.cloud import Cloud
from hbim.core.errors import HbimError
from hbim.segmentation.deep.ahead import ahead
from hbim.segmentation.deep.checkpoints import Checkpoint
from hbim.segmentation.deep.validation import confusion, held_out, mean_iou
from hbim.segmentation.forest.growing import NEVER, Deadline
from hbim.segmentation.segmenter import Example
from hbim.segmentation.settings import Settings

torch = pytest.importorskip("torch")

from hbim.segmentation.deep.devices import choose_device  # noqa: E402
from hbim.segmentation.deep.fitting import Plan, fit, seeded  # noqa: E402
from hbim.segmentation.deep.losses import TierLoss, class_weights  # noqa: E402
from hbim.segmentation.deep.weights import weights_of  # noqa: E402

PLAN = Plan(steps=60, rate=0.05, checks=6, patience=2)


@pytest.fixture(autouse=True)
def in_32_bits(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)


def quadrants(rng):
    xy = rng.normal(size=(128, 2)).astype(np.float32)
    return torch.from_numpy(xy), torch.from_numpy((xy > 0) @ (1, 2))


def trained(checkpoint=None, killed_at=None, scores=None, deadline=NEVER, on_step=lambda network: None, plan=PLAN):
    nn = torch.nn
    with seeded(3):
        network = nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(0.1), nn.Linear(16, 4))
    loss, steps = TierLoss([(1,), (2,), (3,), (4,)], np.ones(4)), []

    def loss_of(batch):
        steps.append(on_step(network))
        if len(steps) == killed_at:
            raise KeyboardInterrupt
        return loss(network(batch[0]), batch[1])

    def validate():
        xy, truth = quadrants(np.random.default_rng(99))
        return scores(network) if scores else mean_iou(confusion(truth.numpy(), network(xy).argmax(1).numpy(), 4))

    return network, fit(network, plan, quadrants, loss_of, validate, deadline, checkpoint), len(steps)


def test_a_killed_training_resumes_to_the_same_result(tmp_path):
    whole, curve, _ = trained()
    assert max(curve.scores) > 90 and len(curve.losses) == PLAN.steps and curve.ending == "planned"
    checkpoint = Checkpoint(tmp_path / "checkpoint", "same", every_s=0)
    with pytest.raises(KeyboardInterrupt):
        trained(checkpoint, killed_at=26)
    resumed, resumed_curve, steps = trained(checkpoint)
    assert steps == PLAN.steps - 25 and resumed_curve == curve
    np.testing.assert_equal(weights_of(resumed), weights_of(whole))


def test_a_network_with_its_channels_last_resumes_to_the_same_weights(tmp_path):
    def weights(checkpoint=None, killed_at=None):
        with seeded(0):
            network, steps = torch.nn.Conv2d(4, 5, 3).to(memory_format=torch.channels_last), count(1)

        def loss_of(pictures):
            if next(steps) == killed_at:
                raise KeyboardInterrupt
            return (network(pictures) - pictures[:, :1, 1:-1, 1:-1]).square().mean()

        fit(network, PLAN, lambda rng: torch.from_numpy(rng.random((2, 4, 8, 8), "f4")), loss_of, checkpoint=checkpoint)
        return weights_of(network)

    checkpoint = Checkpoint(tmp_path / "checkpoint", "same", every_s=0)
    with pytest.raises(KeyboardInterrupt):
        weights(checkpoint, killed_at=26)
    np.testing.assert_equal(weights(checkpoint), weights())


@pytest.mark.parametrize("fault", ["other points", "damaged"])
def test_a_foreign_checkpoint_is_not_resumed(tmp_path, caplog, fault):
    cloud, path = Cloud(np.zeros((2, 3), np.float32)), tmp_path / "checkpoint"
    Checkpoint.of(path, [Example(cloud, np.array([0, 1]))], Settings()).save({}, {})
    if fault == "damaged":
        path.write_bytes(path.read_bytes()[:100])
    with caplog.at_level(logging.WARNING):
        assert Checkpoint.of(path, [Example(cloud, np.array([1, 0]))], Settings()).load() is None
    assert fault in caplog.text


def test_a_plateau_ends_the_training_with_the_best_weights():
    seen = []

    def scores(network):
        seen.append(weights_of(network))
        return 80 if len(seen) == 1 else 50

    network, curve, steps = trained(scores=scores)
    assert curve.ending == "plateau" and steps <= 42 and curve.kept == curve.checked[0]
    np.testing.assert_equal(weights_of(network), seen[0])


def test_later_weights_win_within_the_tolerance():
    scores = iter([70, 75, 78, 80, 79.5, 78.5])
    curve = trained(scores=lambda network: next(scores), plan=replace(PLAN, tolerance=1))[1]
    assert (curve.kept, curve.score) == (curve.checked[4], 79.5)


def test_slow_validation_gives_way_to_steps_when_time_is_short(monkeypatch):
    now_s = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now_s[0])

    def taking(seconds):
        return lambda network: now_s.append(now_s.pop() + seconds) or 50

    _, curve, steps = trained(deadline=Deadline(50.5), on_step=taking(1), scores=taking(10))
    assert (steps, len(curve.scores), now_s[0]) == (30, 2, 50)


def test_the_schedule_is_squeezed_into_the_time(monkeypatch):
    now_s = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now_s[0])

    def a_second_passes(network):
        now_s[0] += 1

    _, curve, steps = trained(deadline=Deadline(30.5), on_step=a_second_passes)
    assert (steps, curve.ending, curve.checked[-1]) == (30, "time", 30) and max(curve.scores) > 80
    assert trained(deadline=Deadline(1000), on_step=a_second_passes)[1] == trained()[1]


def test_the_tier_loss_against_its_definition():
    lineages, weights = [(1, 3), (1, 4), (2,)], np.array([1.0, 2.0, 4.0])
    shares = np.array([[0.2, 0.5, 0.3], [0.6, 0.3, 0.1], [0.1, 0.1, 0.8]])
    found = TierLoss(lineages, weights)(torch.tensor(np.log(shares)), torch.tensor([0, 2, -1]))
    expected = -(1 * (np.log(0.2) + 0.5 * np.log(0.7)) + 4 * 1.5 * np.log(0.1)) / 5
    assert found.item() == pytest.approx(expected, rel=1e-5)
    assert TierLoss(lineages, weights)(torch.zeros(2, 3), torch.tensor([-1, -1])).item() == 0


def test_class_weights_favour_small_classes_within_bounds():
    counts = np.array([40_000, 10_000, 1, 0])
    weights = class_weights(counts, 0.5)
    assert weights / weights[0] == pytest.approx([1, 2, 20, 20])
    assert weights @ counts == pytest.approx(counts.sum())


def test_validation_takes_whole_blocks_and_spares_a_lone_class():
    xyz_m = np.random.default_rng(0).uniform(0, (64, 64, 1), (40_000, 3)).astype(np.float32)
    labels = np.where(np.linalg.norm(xyz_m - (30, 30, 0), axis=1) < 1, 2, xyz_m[:, 0] // 2 % 2).astype(np.int16)
    (is_held,) = held_out([Example(Cloud(xyz_m), labels)])
    assert 0.07 < is_held.mean() < 0.13 and not is_held[labels == 2].any()
    square = (xyz_m[:, :2] // 4).astype(int) @ (1, 16)
    assert not set(square[is_held]) & set(square[~is_held])


def test_ahead_keeps_the_order_and_stays_close():
    started = []
    results = ahead(lambda n: started.append(n) or n * n, range(1000), threads=2)
    assert [next(results) for _ in range(5)] == [0, 1, 4, 9, 16]
    results.close()
    assert len(started) <= 8


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"method": "kpsg", "preset": "fast"}, "default, paper"),
        ({"method": "kpsg", "without": ("depth",)}, "sfe, gfa"),
        ({"method": "kpsg", "steps": 0}, "1 or more"),
        ({"method": "kpsg", "backbone": "x"}, "mk3dnet"),
        ({"method": "kpsg", "device": "gpu"}, "auto, cpu, cuda"),
        ({"steps": 5}, "--method kpsg"),
    ],
)
def test_settings_that_do_not_fit_are_named(settings, words):
    with pytest.raises(HbimError, match=words):
        Settings(**settings)


def test_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(HbimError, match="--device cpu"):
        choose_device("cuda")


def test_a_full_card_is_named_with_its_remedy():
    def run_out(network):
        raise torch.OutOfMemoryError

    with pytest.raises(HbimError, match=r"out of memory.*--device cpu"):
        trained(on_step=run_out)


def test_without_torch_the_command_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from hbim.cli import main; main()"
    command = [sys.executable, "-c", script, "train", "absent.laz", "--method", "kpsg", "-o", "m.hbim"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and 'pip install ".[deep]"' in done.stderr and "Traceback" not in done.stderr
