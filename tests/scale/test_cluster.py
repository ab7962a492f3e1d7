"""A real Dask scheduler and two worker processes, on this machine's loopback."""

import json
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from hbim import pipeline
from hbim.clouds import read_scan
from hbim.core.errors import HbimError
from tests.scale.small import limits

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")
LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


def wait_until(is_done):
    deadline = time.monotonic() + 300
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address and the workers' processes."""
    folder = tmp_path_factory.mktemp("cluster")

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK, "--scheduler-file", folder / "scheduler.json"]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", "0"), *(start("worker", "--nthreads", "1", "--no-nanny") for _ in "ab")]
    try:
        with distributed.Client(scheduler_file=folder / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2)
        yield json.loads((folder / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_training_features_and_deviations_are_the_same_on_a_cluster(cluster, site, model, tmp_path):
    pipeline.run(site, tmp_path / "run", label_field="label", kind="building")

    def results(scheduler):
        with limits(), pipeline.resources(scheduler=scheduler, scratch=tmp_path):
            pipeline.train(site, path := tmp_path / "paper.hbim", label_field="label", preset="paper")
            checked = pipeline.check(tmp_path / "run", site, express_rules=False)
        with np.load(path) as arrays:
            return {name: values.tobytes() for name, values in arrays.items()}, checked.elements

    with distributed.Client(cluster[0]) as client:
        found = results(cluster[0])
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 4
    assert found == results(None)


def test_a_small_scan_goes_to_the_cluster_whole(cluster, site, model, tmp_path):
    with pipeline.resources(scheduler=cluster[0], scratch=tmp_path):
        there = pipeline.segment(site, model=model)
    assert np.array_equal(there.confidence, pipeline.segment(site, model=model).confidence)


@pytest.mark.parametrize("method", ["kpsg", "mk3dnet"])
def test_a_network_gives_the_same_tiles_on_a_cluster(cluster, site, method, tmp_path):
    transformers, scan = pytest.importorskip("transformers"), read_scan(site)
    scan, options = scan.take((scan.xyz()[:, 0] < 400_024) & (np.arange(len(scan)) % 8 == 0)), {}
    if method == "mk3dnet":
        config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, layer_type="basic")
        transformers.ResNetModel(config).save_pretrained(tmp_path / "resnet")
        options = {"backbone": str(tmp_path / "resnet")}
    network = pipeline.train(scan, label_field="label", method=method, steps=3, **options).model
    with limits(len(scan) - 1):
        with pipeline.resources(scheduler=cluster[0], scratch=tmp_path):
            there = pipeline.segment(scan, model=network)
        here = pipeline.segment(scan, model=network)
    assert np.array_equal(there.class_ids, here.class_ids) and np.ptp(here.confidence) > 0
    assert np.allclose(there.confidence, here.confidence, rtol=0, atol=1e-6)


def test_the_labels_are_the_same_when_a_worker_is_killed(cluster, site, model, tmp_path):
    (address, workers), finished_at_the_kill = cluster, []

    def finished():
        return list(tmp_path.glob(".hbim-work-*/tiles/*.npz"))

    def kill_one():
        wait_until(finished)
        workers[0].kill()
        finished_at_the_kill.extend(finished())

    (killer := threading.Thread(target=kill_one)).start()
    with limits(20_000):
        with pipeline.resources(scheduler=address):
            there = pipeline.segment(site, tmp_path / "there.laz", model=model)
        here = pipeline.segment(site, tmp_path / "here.laz", model=model)
    killer.join()
    assert 0 < len(finished_at_the_kill) < 8 and workers[0].wait() < 0
    assert np.array_equal(there.class_ids, here.class_ids) and np.array_equal(there.confidence, here.confidence)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["here.laz", "there.laz"]


def test_a_local_cluster_listens_on_loopback_alone(site, model, tmp_path):
    command = [sys.executable, "-m", "hbim", "segment", site, "--model", model, "-o", tmp_path / "out.laz"]
    process, addresses = psutil.Popen([*command, "--scheduler", "local"], stdout=subprocess.DEVNULL), set()
    while process.poll() is None:
        try:
            for each in (process, *process.children(recursive=True)):
                addresses |= {one.laddr.ip for one in each.net_connections("tcp") if one.status == "LISTEN"}
        except psutil.Error:
            pass
        time.sleep(0.2)
    assert (process.returncode, addresses) == (0, {"127.0.0.1"})
    assert [path.name for path in tmp_path.iterdir()] == ["out.laz"]


def test_an_address_that_is_none_is_refused(site, model):
    with pytest.raises(HbimError, match="No Dask scheduler"), pipeline.resources(scheduler="nonsense://"):
        pipeline.segment(site, model=model)
