"""HTTP for one page on this computer. No part of a request ever names a file."""

import inspect
import json
import logging
import os
import socketserver
import sys
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from hbim.core.errors import HbimError

Routes = Mapping[str, Callable[..., Any]]  # Each takes the members of a JSON object, and gives JSON data or bytes.
HOST, USUAL_PORT = "127.0.0.1", 8090
_LARGEST_REQUEST = 8 << 20
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_PAGE = {f"/{path.name}": path for path in Path(__file__).with_name("page").iterdir() if path.suffix in _TYPES}
_HEADERS = {
    # Nothing comes from elsewhere, no text can become markup, and no other site may frame the page.
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server(socketserver.ThreadingTCPServer):
    """GET gives the page's own files. All of the user's data is behind POST, which only that page can send."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # On Windows it would let two servers share a port.
    request_queue_size = 64
    routes: Routes

    @staticmethod
    def on(port: int | None) -> Server:
        try:
            return Server((HOST, USUAL_PORT if port is None else port), _Handler)
        except (OSError, OverflowError) as error:
            if port is None:
                return Server.on(0)
            raise HbimError(f"Cannot listen on port {port}: {error}. Give another --port, or none.") from error

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_address[1]}/"

    def serve(self, routes: Routes) -> None:
        self.routes = routes
        self.serve_forever(0.1)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A tab that closes is no news.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        address = self.path.partition("?")[0]
        if self._is_foreign():
            self._refuse(
                HTTPStatus.FORBIDDEN, f"Other sites may not use this viewer. Type its address, {self.server.url}"
            )
        elif path := _PAGE.get("/index.html" if address == "/" else address):
            self._send(HTTPStatus.OK, path.read_bytes(), f"{_TYPES[path.suffix]}; charset=utf-8")
        else:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page.")

    def do_POST(self) -> None:
        length, route = self.headers.get("Content-Length", ""), self.server.routes.get(self.path.removeprefix("/api/"))
        # A browser asks before it sends JSON to another site, and that question is never answered.
        if self._is_foreign() or self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.FORBIDDEN, "Only the viewer's own page may ask this.")
        elif route is None:
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such request.")
        elif not length.isdecimal() or int(length) > _LARGEST_REQUEST:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "A request must state its length, of at most 8 MB.")
        else:
            self._answer(route, self.rfile.read(int(length)))

    def _is_foreign(self) -> bool:
        """Host exposes a site whose name was pointed at this computer; the others, a request from a site's page."""
        host = self.headers.get("Host", "").lower()
        return (
            host.partition(":")[0] not in (HOST, "localhost")
            or self.headers.get("Origin", f"http://{host}") != f"http://{host}"
            or self.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        )

    def _answer(self, route: Callable[..., Any], body: bytes) -> None:
        try:
            arguments = json.loads(body)
            inspect.signature(route).bind(**arguments)
        except (TypeError, ValueError) as error:
            return self._refuse(HTTPStatus.BAD_REQUEST, f"The request is malformed: {error}.")
        try:
            answer = route(**arguments)
            is_binary = isinstance(answer, bytes)
            content = answer if is_binary else json.dumps(answer, allow_nan=False).encode()
        except HbimError as error:
            return self._refuse(HTTPStatus.UNPROCESSABLE_ENTITY, str(error))
        except Exception as error:
            logging.getLogger(__name__).warning("The viewer could not answer %s.", self.path, exc_info=True)
            return self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, f"The viewer failed: {error!r}. See its terminal.")
        self._send(HTTPStatus.OK, content, "application/octet-stream" if is_binary else "application/json")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, message.encode(errors="replace"), "text/plain; charset=utf-8")

    def _send(self, status: HTTPStatus, content: bytes, kind: str) -> None:
        self.send_response(status)
        # After a refusal the body may be unread, and must not be taken for the next request.
        is_last = status != HTTPStatus.OK or (self.command == "GET" and "Content-Length" in self.headers)
        ending = {"Connection": "close"} if is_last else {}
        for name, value in (_HEADERS | ending | {"Content-Type": kind, "Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
