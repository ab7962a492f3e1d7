"""Other people's programs on our exports: Chromium, CesiumJS, and the validators of 3D Tiles and glTF.

`npm install cesium 3d-tiles-validator` somewhere, and name its node_modules folder in NODE_PATH.
"""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_FLAGS = "--use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --disable-background-networking"


def npm_package(name: str) -> Path | None:
    folders = [Path(folder, name) for folder in os.environ.get("NODE_PATH", "").split(os.pathsep) if folder]
    return next((folder for folder in folders if folder.is_dir()), None) if shutil.which("node") else None


def validator_faults(path: Path) -> list[str]:
    """The errors and warnings in a tileset with all its tiles, or in a GLB."""
    command = ["node", str(Path(__file__).with_name("validators.cjs")), str(path)]
    issues = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return [issue["message"] for issue in issues if issue["severity"] != "INFO"]


@contextmanager
def browser_page(address: str, size: tuple[int, int] = (800, 600)) -> Iterator[Page]:
    """A page in headless Chromium. A script's error, a dialog or a request beyond the page's folder is a failure."""
    faults: list[str] = []
    own = (address.rpartition("/")[0], "data:", "blob:")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS.split())
        page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        page.set_default_timeout(180_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: None if request.url.startswith(own) else faults.append(request.url))
        page.goto(address)
        yield page
        browser.close()
    if faults:
        raise RuntimeError(f"{address}: {faults}")


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def cesium_page(twin: Path, size: tuple[int, int] = (800, 600)) -> Iterator[Page]:
    """cesium.html on a local server, with a folder of tiles as `twin/`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "twin").symlink_to(twin.resolve())
        Path(folder, "cesium").symlink_to(f"{npm_package('cesium')}/Build/Cesium")
        shutil.copy(Path(__file__).with_name("cesium.html"), folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                with browser_page(f"http://127.0.0.1:{server.server_port}/cesium.html", size) as page:
                    yield page
            finally:
                server.shutdown()
