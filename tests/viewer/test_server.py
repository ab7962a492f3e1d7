"""The guards, tried on the viewer that the test starts."""

import http.client
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from hbim.core.errors import HbimError
from hbim.viewer import view
from hbim.viewer.scratch import Scratch

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def port(pristine):
    with view(pristine / "run", port=0) as viewer:
        yield urlsplit(viewer.url).port


def reply(port, method, path, headers=None, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, body, headers or {})
    with connection.getresponse() as response:
        return response.status, response.read(), response.headers


def test_it_listens_on_the_loopback_address_alone(port):
    if not Path("/proc/net/tcp").exists():
        pytest.skip("the system does not list its sockets")
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    listening = {row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")}
    assert listening == {f"0100007F:{port:04X}"}


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_its_own_page_is_answered(port, name):
    own = {"Host": f"{name}:{port}", "Origin": f"http://{name}:{port}", "Sec-Fetch-Site": "same-origin"}
    status, _, headers = reply(port, "GET", "/", own)
    assert status == reply(port, "POST", "/api/status", own | JSON, "{}")[0] == 200
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://127.0.0.1:PORT.other.example"},
        {"Host": "other.example:PORT", "Origin": "http://other.example:PORT"},
        {"Host": "localhost.other.example:PORT"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "https://other.example", "Connection": "Upgrade", "Upgrade": "websocket"},
    ],
)
def test_another_sites_page_is_refused(port, headers):
    headers = {name: value.replace("PORT", str(port)) for name, value in headers.items()}
    assert reply(port, "GET", "/", headers)[0] == reply(port, "POST", "/api/status", headers | JSON, "{}")[0] == 403


def test_what_a_form_or_a_link_could_send_is_refused(port):
    assert reply(port, "POST", "/api/status", {"Content-Type": "text/plain"}, "{}")[0] == 403
    assert reply(port, "GET", "/api/status")[0] == 404
    status, _, headers = reply(port, "OPTIONS", "/api/status")
    assert status >= 400 and "Access-Control-Allow-Origin" not in headers


def test_no_file_is_served_but_the_pages_own(port, pristine):
    scan = pristine / "room.laz"
    for path in ("/site.json", "/../room.laz", "/%2e%2e/room.laz", "/../server.py", "/..\\server.py", f"/{scan}", scan):
        assert reply(port, "GET", str(path))[0] == 404, path
    assert reply(port, "POST", "/api/close", JSON, "{}")[0] == 404


def test_a_query_is_sparql_alone_and_cannot_name_a_file(port, pristine):
    edition, path = json.loads(reply(port, "POST", "/api/status", JSON, "{}")[1])["edition"], pristine / "private.rq"
    path.write_text("SELECT ?secret { BIND (1 AS ?secret) }")
    everything_thrice = "SELECT * { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
    for sparql, cause in (
        (str(path), b"not valid SPARQL"),
        ("CLEAR ALL", b"cannot change"),
        (everything_thrice, b"LIMIT"),
    ):
        status, text, _ = reply(port, "POST", "/api/query", JSON, json.dumps({"edition": edition, "sparql": sparql}))
        assert status == 422 and cause in text and b"secret" not in text


def test_malformed_oversized_and_stale_requests_are_refused(port):
    assert [reply(port, "POST", "/api/status", JSON, body)[0] for body in ("{", "[]", '{"x": 1}')] == [400] * 3
    assert reply(port, "POST", "/api/status", JSON | {"Content-Length": str(1 << 30)})[0] == 413
    assert reply(port, "POST", "/api/undo", JSON, '{"edition": "earlier"}')[1].startswith(b"The run has changed")


def test_mistakes_name_their_remedy(pristine, port, tmp_path):
    with pytest.raises(HbimError, match="another --port"):
        view(pristine / "run", port=port)
    with pytest.raises(HbimError, match="does not exist"):
        view(tmp_path / "nowhere", port=0)
    with pytest.raises(HbimError, match="are for scans"):
        view(pristine / "run", label_field="label", port=0)


def test_a_killed_viewers_scratch_folder_is_cleared_and_a_running_ones_is_not(tmp_path):
    script = (
        "import os, sys, pathlib, hbim.viewer.scratch as s; kept = s.Scratch(pathlib.Path(sys.argv[1])); os._exit(9)"
    )
    running = Scratch(tmp_path)
    (tmp_path / "hbim-view-notes").mkdir()
    subprocess.run([sys.executable, "-c", script, tmp_path])
    assert len([path for path in tmp_path.iterdir() if path.is_dir()]) == 3
    Scratch(tmp_path).remove()
    assert running.folder.is_dir()
    running.remove()
    assert [path.name for path in tmp_path.iterdir()] == ["hbim-view-notes"]


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_the_command_prints_its_address_and_stops_cleanly(pristine, tmp_path):
    command = [
        sys.executable,
        "-m",
        "hbim",
        "view",
        pristine / "run",
        "--port",
        "0",
        "--no-browser",
        "--scratch",
        tmp_path,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = urlsplit(process.stdout.readline().strip()).port
            assert reply(port, "GET", "/")[0] == 200 and list(tmp_path.iterdir())
        finally:
            process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 0 and not list(tmp_path.iterdir())
