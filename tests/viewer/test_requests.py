"""What the server tells the page."""

import base64
from dataclasses import replace
from urllib.error import HTTPError

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbim import pipeline
from hbim.clouds import scan_from_arrays, write_scan
from hbim.export.site_file import read_site, write_site
from hbim.geometry.octree import Node
from hbim.settlement import SettlementOptions
from hbim.viewer import index, queries, view
from hbim.viewer.labels import VERTEX
from hbim.viewer.lasso import Lasso
from tests.reconstruction.scenes import Scan, X, Y, Z
from tests.settlement import village
from tests.viewer.facts import MARKUP, PLACE_M


def vertices_of(ask, **members):
    return np.concatenate(
        [np.frombuffer(ask("vertices", node=n["id"], **members), VERTEX) for n in ask("nodes")["nodes"]]
    )


def points_by_class(ask, taxonomy=0):
    legend, totals = ask("legend", taxonomy=taxonomy), {}
    names = {each["id"]: each["name"] for each in legend["classes"]}
    for kind in legend["kinds"][1:]:
        totals[names[kind["class"]]] = totals.get(names[kind["class"]], 0) + kind["points"]
    return totals


def test_every_point_is_served_once_with_its_class_and_deviation(pristine, connect):
    scan, origin_m = laspy.read(pristine / "room.laz"), read_site(pristine / "run").frame.origin_m
    with view(pristine / "run", taxonomy="uniclass", port=0) as viewer:
        ask = connect(viewer)
        outline, vertices = ask("outline"), vertices_of(ask, deviation=True)
        assert np.sort(vertices["xyz_m"] + origin_m, axis=0) == pytest.approx(np.sort(scan.xyz, axis=0), abs=1e-4)
        assert points_by_class(ask, outline["taxonomy"])["EF_25_10 Walls"] == np.sum(scan.label == 1)
    # The scan has 2 mm of normal noise, whose median size is 0.67 times that.
    is_on_floor = np.abs(vertices["xyz_m"][:, 2] + origin_m[2] - PLACE_M[2]) < 0.02
    assert np.median(vertices["deviation"][is_on_floor]) / 65535 * outline["reach"] == pytest.approx(0.00135, abs=3e-4)


def test_a_large_runs_tree_is_kept_until_its_points_change(run, connect, monkeypatch):
    monkeypatch.setattr(index, "KEPT_FROM_POINTS", 1000)
    counts = []
    for is_sorted_anew in (True, False):
        with view(run, port=0) as viewer:
            ask = connect(viewer)
            assert (ask("status")["read"] > 0) == is_sorted_anew
            counts.append(points_by_class(ask))
    assert counts[0] == counts[1]
    with view(run, port=0) as viewer:
        ask = connect(viewer)
        earlier = ask("status")["edition"]
        pipeline.run(run.parent / "room.laz", run, taxonomy=run.parent / "classes.csv", label_field="label")
        ask("status")
        assert connect(viewer)("status")["edition"] != earlier and ask("status")["read"] > 0
    assert len(list((run / ".viewer").iterdir())) == 1


def test_a_slow_query_is_stopped_and_the_next_is_answered(pristine, connect, monkeypatch):
    monkeypatch.setattr(queries, "MOST_SECONDS", 0.5)
    with view(pristine / "run", port=0) as viewer:
        ask = connect(viewer)
        with pytest.raises(HTTPError) as refusal:
            ask("query", sparql="SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }")
        with refusal.value as reply:
            assert b"stopped after 0.5 s" in reply.read()
        monkeypatch.undo()
        assert ask("query", sparql="ASK { ?e a beo:Wall }")["rows"] == [[["true"], []]]


def test_a_run_whose_up_axis_was_spelt_freely_is_shown(run, connect):
    site = read_site(run)
    write_site(replace(site, provenance=replace(site.provenance, settings={"up": "+Z"})), run / "site.json")
    with view(run, port=0) as viewer:
        assert len(vertices_of(connect(viewer))) == sum(site.points.values())


def test_a_bare_scan_is_shown_and_its_stairs_climbed(tmp_path, connect):
    scan = Scan(0.03).face("floor", (0, 0, 0), 2 * X, 2 * Y).face("wall", (0, 0, 0), 4 * X, 3 * Z)
    for step in range(6):
        scan.face("stair", (2 + 0.3 * step, 0, 0.18 * (step + 1)), 0.3 * X, 2 * Y)
    write_scan(scan_from_arrays(scan.xyz_m, fields={"kind": scan.ids}), tmp_path / "stairs.ply")
    with view(tmp_path / "stairs.ply", label_field="kind", port=0) as viewer:
        ask = connect(viewer)
        assert set(points_by_class(ask)) == {"floor", "wall", "stair"}
        shift_m = vertices_of(ask)["xyz_m"].min(axis=0) - scan.xyz_m.min(axis=0)
        feet_m = shift_m[2]
        for x_m in np.arange(1, 3.66, 0.05):  # Close along the wall, which must not be climbed.
            feet_m = ask("floor", position=[x_m + shift_m[0], 0.2 + float(shift_m[1]), float(feet_m)])
            stair_m = 0.18 * max(np.ceil((x_m - 2) / 0.3), 0)
            assert feet_m - shift_m[2] == pytest.approx(stair_m, abs=0.01 if x_m < 1.7 else 0.2)
        assert ask("floor", position=[50, 50, 0]) is None
    with view(tmp_path / "stairs.ply", port=0) as viewer:
        assert connect(viewer)("outline")["taxonomies"] == []


def test_a_villages_buildings_lanes_and_spots_are_told_of_and_lit(tmp_path, connect):
    xyz_m, labels = village.scan(spacing_m=0.14)
    (tmp_path / "spots.csv").write_text(f"name,x,y,history\nTower,23,-5,{MARKUP}")
    scan, options = scan_from_arrays(xyz_m, fields={"label": labels}), SettlementOptions(spots=tmp_path / "spots.csv")
    site = pipeline.run(scan, tmp_path / "run", taxonomy="taoping", label_field="label", settlement=options).site
    with view(tmp_path / "run", port=0) as viewer:
        ask = connect(viewer)
        outline = ask("outline")
        named, (spot,) = {name: text for name, _, text in outline["queries"]}, outline["spots"]
        assert spot["history"] == MARKUP and spot["position"][2] + site.frame.origin_m[2] == pytest.approx(20, abs=0.5)

        def facts(row):
            cards = ask("cards", position=None, element=row[1][0], kind=0, taxonomy=0)
            return {
                (heading, name): value for card in cards for heading, rows in card["groups"] for name, value in rows
            }

        # These answers hold codes, not GlobalIds.
        tower = next(row for row in ask("query", sparql=named["buildings"])["rows"] if "watchtower" in row[0])
        assert facts(tower)["Building", "Type"].startswith("watchtower") and set(tower[1]) <= set(spot["elements"])
        square = next(row for row in ask("query", sparql=named["paths"])["rows"] if "square" in row[0])
        assert facts(square)["Lane", "Type"].startswith("square")
        for lane in ask("query", sparql=named["paths"])["rows"]:
            assert not any("_" in value for (heading, _), value in facts(lane).items() if heading == "Lane")
        for text in named.values():
            answer = ask("query", sparql=text)
            assert answer["elements"] or not answer["rows"] or text == named["provenance"], text


@given(st.integers(0, 1000))
def test_a_lasso_holds_the_points_that_project_into_it_and_reaches_their_boxes(seed):
    rng = np.random.default_rng(seed)
    # An eye at the origin looks along y, with a focal length of 10 cells.
    reach_m = rng.choice([0, 3, 9], (6, 8)).astype("<f4")
    data = {"matrix": [[10, 4, 0, 0], [0, 3, -10, 0], [0, 1, 0, 0]], "columns": 8, "planes": [[0, 0, 1, -1]]}
    lasso = Lasso.from_data(data | {"reach": base64.b64encode(reach_m)})
    xyz_m = rng.uniform((-4, -2, -3), (4, 10, 3), (300, 3))
    for (x, y, z), is_held in zip(xyz_m, lasso.holds(xyz_m)):
        column, row = 4 + 10 * x / y, 3 - 10 * z / y
        assert is_held == (
            y > 0 and z <= 1 and 0 <= column < 8 and 0 <= row < 6 and y <= reach_m[int(row), int(column)]
        )
        node = Node(0, 1, 0, np.add((x, y, z), [-rng.random(3), rng.random(3)]), ())
        assert lasso.reaches(node) or not is_held
    assert not lasso.reaches(replace(node, box_m=np.array([(5, 1, 0), (6, 2, 1)])))
