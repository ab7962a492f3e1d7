"""A room and a post outside it, at map coordinates, under a taxonomy with a name that looks like markup."""

import json
import shutil
import time
import urllib.request

import numpy as np
import pytest

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.taxonomy import concept_named
from tests.reconstruction.scenes import Scan, room
from tests.viewer.facts import CLASSES, MARKUP, PLACE_M, POST_M


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """The scan and its run. The post is wrongly labelled as furniture."""
    folder = tmp_path_factory.mktemp("viewer")
    scan = room(Scan(0.06)).tube("furniture", POST_M, 0.2, 2.5)
    ids = np.zeros(len(scan.ids), np.uint16)
    for number, key in enumerate(CLASSES, 1):
        ids[scan.ids == concept_named(key).id] = number
    rows = [f"{number},{MARKUP if key == 'wall' else key},{key}" for number, key in enumerate(CLASSES, 1)]
    (folder / "classes.csv").write_text("\n".join(["id,name,match", *rows]))
    write_scan(scan_from_arrays(scan.xyz_m + PLACE_M, fields={"label": ids}, crs="EPSG:27700"), folder / "room.laz")
    done = pipeline.run(folder / "room.laz", folder / "run", taxonomy=folder / "classes.csv", label_field="label")
    notes = [f"{each.global_id},{MARKUP}" for each in done.site.elements]
    (folder / "run" / "attributes.csv").write_text("\n".join(["GlobalId,notes", *notes]))
    pipeline.annotate(folder / "run")
    return folder


@pytest.fixture
def run(pristine, tmp_path):
    """A copy of the run that a test may change, moved together with its scan."""
    return shutil.copytree(pristine, tmp_path / "site") / "run"


@pytest.fixture
def connect():
    """Make a function that asks a viewer as its page does, once the points are sorted."""

    def connected(viewer):
        def ask(request, **members):
            body = json.dumps(members if request == "status" else {"edition": ask("status")["edition"], **members})
            sent = urllib.request.Request(
                f"{viewer.url}api/{request}", body.encode(), {"Content-Type": "application/json"}
            )
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sent) as reply:
                return json.load(reply) if reply.headers["Content-Type"] == "application/json" else reply.read()

        while not (status := ask("status"))["sorted"]:
            assert not status["failure"]
            time.sleep(0.02)
        return ask

    return connected
