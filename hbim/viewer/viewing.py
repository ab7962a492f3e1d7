"""The viewer's entry point."""

import threading
from collections.abc import Iterable
from typing import Self

from hbim.clouds.options import ReadOptions
from hbim.core.files import PathLike, as_paths
from hbim.taxonomy import Taxonomy, load_taxonomy
from hbim.viewer.server import Server
from hbim.viewer.session import Session
from hbim.viewer.subject import open_subject


class Viewer:
    """A viewer that is being served at `url`, until it is closed."""

    def __init__(self, server: Server, session: Session) -> None:
        self.url, self._server, self._session = server.url, server, session
        self._thread = threading.Thread(target=server.serve, args=(session.routes(),), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until it is closed, or until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows an endless wait cannot be interrupted.

    def close(self) -> None:
        """Stop serving, and remove the scratch files."""
        self._server.shutdown()
        self._server.server_close()
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def view(
    sources: PathLike | Iterable[PathLike],
    *,
    taxonomy: PathLike | Taxonomy | None = None,
    label_field: str | None = None,
    port: int | None = None,
    options: ReadOptions | None = None,
) -> Viewer:
    """Serve a run's folder, or scans, on 127.0.0.1 in the background.

    The page opens under `taxonomy`. For scans, `label_field` names a field of its ids. `port` 0 is any free one.

    >>> with view("church", taxonomy="uniclass") as viewer:
    ...     print(viewer.url)
    ...     viewer.wait()
    """
    shown = None if taxonomy is None else load_taxonomy(taxonomy)
    server = Server.on(port)
    try:
        return Viewer(server, Session(open_subject(as_paths(sources), shown, label_field, options), shown))
    except BaseException:
        server.server_close()
        raise
