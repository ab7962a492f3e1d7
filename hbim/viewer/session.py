"""A viewer's life: the current edition of its subject, and any refit that is making the next."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from hbim.core.errors import HbimError
from hbim.core.resources import current
from hbim.taxonomy import Taxonomy
from hbim.viewer.edition import Data, Edition
from hbim.viewer.refits import Refit
from hbim.viewer.server import Routes
from hbim.viewer.subject import Subject, open_run, stamp_of


class Session:
    def __init__(self, subject: Subject, shown: Taxonomy | None) -> None:
        self._shown, self._limits = shown, current()  # Requests are answered on threads that lack this context.
        self._edition = Edition(subject, shown, self._limits.disk)
        self._refit: Refit | None = None
        self._changing = threading.Lock()
        self._stamp = self._seen = subject.stamp

    def routes(self) -> Routes:
        asked = {name: self._route(name) for name in (*Edition.REQUESTS, *Edition.EDITS)}
        return asked | {"status": self.status, "refit": self.refit}

    def status(self) -> Data:
        """What the page asks every so often. It also notices a new run, once the files have stopped changing."""
        folder, refit = self._edition.subject.folder, self._refit and self._refit.status()
        if folder and not (refit and refit["running"]):
            with self._changing:
                earlier, self._seen = self._seen, stamp_of(folder)
                if self._seen != self._stamp and (refit or self._seen == earlier):
                    self._stamp = self._seen  # A run that cannot be read is reported once.
                    old, self._edition = self._edition, Edition(open_run(folder), self._shown, self._limits.disk)
                    old.close()
        return self._edition.status() | {"refit": refit}

    def refit(self, edition: str, retrain: bool) -> Data:
        with self._changing:
            folder = self._current(edition).subject.folder
            if folder is None:
                raise HbimError("Only a run can be refitted. Make one with `hbim run`, and view its folder.")
            if self._refit and self._refit.is_running:
                raise HbimError("A refit is under way. Wait for it to end.")
            self._refit = Refit(folder, bool(retrain), self._limits)
            return {"status": self._status()}

    def close(self) -> None:
        if self._refit:
            self._refit.stop()
        self._edition.close()

    def _status(self) -> Data:
        return self._edition.status() | {"refit": self._refit and self._refit.status()}

    def _current(self, key: str) -> Edition:
        if key != self._edition.key:
            raise HbimError("The run has changed since this page showed it. Try again.")
        return self._edition

    def _route(self, name: str) -> Callable[..., Any]:
        is_edit = name in Edition.EDITS

        def answer(edition: str, **arguments: Any) -> Any:
            # The legend counts the corrections' points, so it too must not run beside an edit.
            with self._changing if is_edit or name == "legend" else nullcontext():
                asked = self._current(edition)
                result = getattr(asked, name)(**arguments)
                asked.revision += is_edit
                return result | {"status": self._status()} if is_edit else result

        return answer
