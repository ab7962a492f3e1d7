"""`hbim refit` in a process of its own, so that the page stays quick and the memory is given back."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

from hbim.core.resources import Resources


class Refit:
    def __init__(self, folder: Path, retrain: bool, limits: Resources) -> None:
        options = [f"--memory={limits.memory_bytes}B", *["--retrain"] * retrain]
        options += [f"--scratch={limits.scratch}"] if limits.scratch else []
        self._lines: list[str] = []
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", "hbim", "refit", str(folder), *options],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def status(self) -> dict[str, Any]:
        """The step that it is at; or, once it has ended, what it complained of."""
        if self.is_running:
            return {"running": True, "text": next((each for each in self._lines[::-1] if each.endswith("...")), "...")}
        has_failed = self._process.returncode != 0
        said = "\n".join([line for line in self._lines if not line.endswith("...")][-12:])
        unsaid = "The refit was stopped, perhaps for lack of memory. The run is as it was." * has_failed
        return {"running": False, "failed": has_failed, "text": said or unsaid}

    def stop(self) -> None:
        """An interrupt lets it take its half-written files away."""
        self._process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
        self._thread.join(10)
        self._process.kill()

    def _listen(self) -> None:
        with self._process:
            for line in self._process.stderr or ():
                self._lines.append(line.rstrip())
