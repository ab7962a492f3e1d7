"""SPARQL in a process of its own, since nothing else can stop a query that has begun. Lines of JSON go each way."""

import faulthandler
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from hbim.core.errors import HbimError

MOST_SECONDS = 30.0
_MOST_ROWS, _SHOWN_ROWS = 100_000, 500


class Queries:
    """Answers about a run's graph. The process starts with the first query, and keeps the graph for the next."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._asking = folder, threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def answer(self, sparql: str) -> dict[str, Any]:
        """The `columns`, the `cells` of the first rows, and the `words` of every row."""
        with self._asking:
            if self._process is None:
                command = [sys.executable, "-P", "-m", __name__, str(self._folder)]
                # In its own session Ctrl-C does not reach it; it ends when its input does.
                self._process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
                )
            process, started, line = self._process, time.monotonic(), b""
            assert process.stdin and process.stdout
            with suppress(OSError):
                process.stdin.write(json.dumps([sparql, MOST_SECONDS]).encode() + b"\n")
                process.stdin.flush()
                line = process.stdout.readline()
            if not line.endswith(b"\n"):
                self._forget()
                is_slow = time.monotonic() - started >= MOST_SECONDS
                why = f"after {MOST_SECONDS:g} s" if is_slow else "early, perhaps for lack of memory"
                raise HbimError(f"The query was stopped {why}. Narrow it, or run it with `hbim query`.")
        answer = json.loads(line)
        if "error" in answer:
            raise HbimError(answer["error"])
        return answer

    def close(self) -> None:
        if process := self._process:
            process.kill()  # A query under way holds the lock until then.
        with self._asking:
            self._forget()

    def _forget(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
        self._process = None


def _serve(folder: Path) -> None:
    from hbim.query.sources import Source
    from hbim.query.sparql import run_query
    from hbim.query.syntax import check_syntax

    graph = cache(lambda: Source.at(folder).load())
    with Path(os.devnull).open("w") as nowhere:
        for line in sys.stdin:
            sparql, seconds = json.loads(line)
            try:
                store = graph()
                # This watchdog needs no Python to run, and ends the process even if the viewer was killed.
                faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
                check_syntax(sparql)
                result = run_query(store, sparql, _MOST_ROWS)
                cells = [result.cells(row) for row in result.rows[:_SHOWN_ROWS]]
                answer: dict[str, Any] = {"columns": result.variables, "cells": cells, "words": result.words()}
                if result.boolean is not None:
                    answer = {"columns": ["answer"], "cells": [[str(result.boolean).lower()]], "words": [[]]}
            except HbimError as error:
                answer = {"error": str(error)}
            faulthandler.cancel_dump_traceback_later()
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
