"""What every benchmark shares: the data, timers, the floor and the row of results."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import laspy

SHARED = Path(os.environ.get("HBIM_SHARED", Path(__file__).resolve().parents[2] / "shared"))
DATA = SHARED / "data"
_METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True)
class Figure:
    """One measurement, with the bounds of its target if it has one."""

    name: str
    value: float
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    def __str__(self) -> str:
        target, met = "", None
        if self.at_least is not None:
            target, met = f">= {self.at_least:g}", self.value >= self.at_least
        elif self.at_most is not None:
            target, met = f"<= {self.at_most:g}", self.value <= self.at_most
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        value = f"{self.value:,.0f}" if abs(self.value) >= 1000 else f"{self.value:.3g}"
        return f"| {self.name} | {value} | {target} | {verdict} | {self.detail} |"


def best_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of several runs; the first also warms the compiled-code cache."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def floor_seconds(*scans: Path) -> float:
    """The floor for every ratio: laspy reading and writing the same LAZ files, best of three."""
    with tempfile.TemporaryDirectory() as folder:
        return best_seconds(lambda: [laspy.read(scan).write(Path(folder) / "floor.laz") for scan in scans])


def _output(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def hbim(*arguments: object) -> str:
    """Run hbim as a whole process and return its standard output."""
    return _output(sys.executable, "-m", "hbim", *arguments)


def seconds_and_gigabytes(*arguments: object) -> tuple[float, float]:
    """The wall time of one hbim command, and the most memory that its process held."""
    # On Linux a child starts with its parent's peak, so a small process stands between this one and the command.
    seconds, peak = map(float, _output(sys.executable, "-c", _METER, sys.executable, "-m", "hbim", *arguments).split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def tool(name: str, *arguments: object) -> Any:
    """Run a baseline or scorer in its own environment, named by HBIM_TOOLS_PYTHON, and return its JSON."""
    python = os.environ.get("HBIM_TOOLS_PYTHON", sys.executable)
    return json.loads(_output(python, SHARED / "tools" / name, *arguments))
