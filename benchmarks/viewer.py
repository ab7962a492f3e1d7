"""The viewer in headless Chromium, which draws without a graphics card: on farm, and on 100 million points."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import laspy
import numpy as np
from playwright.sync_api import Page

from benchmarks.browsers import CHROMIUM, browser_page
from benchmarks.harness import DATA, Figure, hbim
from benchmarks.large import denser

_WINDOW = (1280, 720)
_LARGE_POINTS = 100_000_000


def figures(scratch: Path) -> Iterator[Figure]:
    if CHROMIUM is None:
        return
    farm = scratch / "farm"
    hbim("run", DATA / "real/farm/train.laz", DATA / "real/farm/test.laz", "-o", farm)
    yield from small(farm)
    if find_spec("viser"):
        with redirect_stdout(sys.stderr):  # It prints a banner.
            rival = list(in_viser(farm))
        yield from rival
    yield from large(farm, scratch / "large")


class Session:
    """`hbim view` as a whole process, timed from its start, in a browser that is already open."""

    def __init__(self, page: Page, run: Path) -> None:
        self.page, self.start = page, time.time()
        command = [sys.executable, "-m", "hbim", "view", str(run), "--port", "0", "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)

    def first_picture_s(self) -> float:
        """Until a frame with the whole model and the first points has been drawn."""
        self.page.goto(self.process.stdout.readline().strip())
        self.page.wait_for_selector("canvas[data-points]:not([data-points='0'])")
        drawn_ms = "performance.timeOrigin + performance.getEntriesByName('first picture')[0].startTime"
        return self.page.evaluate(drawn_ms) / 1000 - self.start

    def settled_s(self, start: float) -> float:
        self.page.wait_for_selector("canvas[aria-busy=false]", timeout=900_000)
        return time.time() - start

    def drawn(self) -> str:
        return f"{int(self.page.get_attribute('canvas', 'data-points')):,} points drawn"

    def peak_gb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


@contextmanager
def session_on(run: Path) -> Iterator[Session]:
    with browser_page("about:blank", _WINDOW) as page:
        session = Session(page, run)
        try:
            yield session
        finally:
            session.process.terminate()
            session.process.communicate()


def small(farm: Path) -> Iterator[Figure]:
    firsts_s = []
    for _ in range(2):  # The first also warms the compiled-code cache.
        with session_on(farm) as session:
            firsts_s.append(session.first_picture_s())
    with session_on(farm) as session:
        page = session.page
        firsts_s.append(session.first_picture_s())
        settled_s = session.settled_s(session.start)
        yield Figure("farm: first picture, s", min(firsts_s), at_most=5, detail="the model and a preview of the points")
        yield Figure("farm: full detail, s", settled_s, detail=session.drawn())
        page.select_option("#section", "level")
        session.settled_s(0)
        page.evaluate("performance.clearResourceTimings(); performance.clearMeasures()")
        start = time.time()
        page.fill("#cut", "0.4")
        while not page.evaluate("performance.getEntriesByName('frame').length"):
            page.wait_for_timeout(10)
        yield Figure("farm: from moving the section to its picture, s", time.time() - start)
        session.settled_s(0)
        sent = page.evaluate("performance.getEntriesByType('resource').reduce((sum, r) => sum + r.encodedBodySize, 0)")
        yield Figure("farm: sent for that, MB", sent / 1e6)


def in_viser(farm: Path) -> Iterator[Figure]:
    """The same move in viser, which has no clipping plane, with 2 million of the points and without the model."""
    import viser

    scan = laspy.read(farm / "labelled.laz")
    rows = np.random.default_rng(0).permutation(len(scan))[:2_000_000]
    xyz_m = (scan.xyz - np.median(scan.xyz, axis=0))[rows].astype(np.float32)
    colour = (np.column_stack([scan.red, scan.green, scan.blue])[rows] >> 8).astype(np.uint8)
    server = viser.ViserServer(host="127.0.0.1", port=0, verbose=False)
    server.initial_camera.position = (45, -45, 35)
    with browser_page(f"http://127.0.0.1:{server.get_port()}/", _WINDOW) as page:
        while not server.get_clients():
            page.wait_for_timeout(50)
        (client,) = server.get_clients().values()
        for top_m in (3, 2):
            start, is_kept = time.time(), xyz_m[:, 2] < top_m
            server.scene.add_point_cloud("/scan", xyz_m[is_kept], colour[is_kept], point_size=0.05, precision="float32")
            client.get_render(_WINDOW[1], _WINDOW[0] - 300)
            seconds = time.time() - start
    server.stop()
    yield Figure("farm in viser: from moving the section to its picture, s", seconds)
    yield Figure("farm in viser: sent for that, MB", 15 * is_kept.sum() / 1e6, detail="before compression")


def large(farm: Path, run: Path, points: int = _LARGE_POINTS) -> Iterator[Figure]:
    """Farm's model, with its labelled points repeated under new noise."""
    shutil.copytree(farm, run)
    with laspy.open(farm / "labelled.laz") as reader:
        count = reader.header.point_count
    copies = -(-points // count)
    denser(farm / "labelled.laz", copies, run / "labelled.laz")
    name = f"{copies * count / 1e6:.0f} million points"
    with session_on(run) as session:
        page = session.page
        yield Figure(f"{name}: first picture, s", session.first_picture_s())
        yield Figure(f"{name}: sorted and in full detail, s", session.settled_s(session.start), detail=session.drawn())
        page.mouse.move(760, 430)
        start = time.time()
        for _ in range(5):
            page.mouse.wheel(0, -250)
        page.wait_for_selector("canvas[aria-busy=true]")
        yield Figure(f"{name}: a close-up in full detail, s", session.settled_s(start), detail=session.drawn())
        page.click("#tool [value=correct]")
        session.settled_s(0)
        page.mouse.move(600, 250)
        page.mouse.down()
        for corner in ((900, 250), (900, 500), (600, 500)):
            page.mouse.move(*corner)
        start = time.time()
        page.mouse.up()
        selected = page.wait_for_selector("#selected:has-text('points')").inner_text()
        yield Figure(f"{name}: a lasso, s", time.time() - start, detail=f"{selected} selected")
        yield Figure(f"{name}: the server's peak memory, GB", session.peak_gb(), at_most=1)
    with session_on(run) as session:
        yield Figure(f"{name}: first picture when opened again, s", session.first_picture_s())
