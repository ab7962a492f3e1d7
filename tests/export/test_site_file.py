import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.shapes import Mesh, Placement
from hbim.export.ifc import to_ifc
from hbim.export.site_file import read_site, write_site
from tests.export.sites import changed, house

VALUES = st.text() | st.integers() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False)


def test_the_file_gives_the_same_ifc_as_the_site(tmp_path):
    site = house(Frame((400_000.0, 5_600_000.0, 300.0)), 27)
    site = changed(site, "Wall 3", shapes=(replace(site.elements[2].shapes[0], clips=(Placement((0, 0, 2)),)),))
    write_site(site, tmp_path / "site.json")
    again = read_site(tmp_path)
    assert to_ifc(again) == to_ifc(site) and again.points == {1: 4000} and again.provenance == site.provenance


@given(st.dictionaries(st.text(), VALUES), st.integers(0, 2**32 - 1))
def test_any_attributes_and_vertices_come_back_exactly(tmp_path_factory, attributes, seed):
    mesh = Mesh(np.random.default_rng(seed).normal(0, 1e3, (3, 3)), np.array([[0, 1, 2]]))
    path = tmp_path_factory.mktemp("site") / "Süd.json"
    write_site(changed(house(), "Wall 1", attributes=attributes, shapes=(mesh,)), path)
    element = read_site(path).elements[0]
    assert repr(element.attributes) == repr(attributes) and (element.shapes[0].vertices_m == mesh.vertices_m).all()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data.update(format_version=2), "format version 2"),
        (lambda data: data.pop("format"), "not an hbim site"),
        (lambda data: data["elements"][1].pop("shapes"), r"elements\[1\] lacks the field shapes"),
        (lambda data: data["elements"][1].update(shapes=[]), "Wall 2 has no shape"),
        (lambda data: data["elements"][0].update(atributes={}), "is it attributes"),
        (lambda data: data["elements"][0].update(class_id="wall"), r'class_id cannot be "wall"'),
        (lambda data: data["elements"][0].update(storey="gone"), "Wall 1 refers to gone"),
        (lambda data: data["elements"][0]["shapes"][0].update(outline_m=[[0, 0], [1]]), "rows of numbers"),
        (lambda data: data["elements"][8]["shapes"][0].update(faces=[[0, 1, 999]]), "faces"),
        (lambda data: data["provenance"].update(created="last May"), "last May"),
    ],
)
def test_an_edit_that_breaks_the_file_is_named(damage, words, tmp_path):
    write_site(house(), path := tmp_path / "site.json")
    data = json.loads(path.read_bytes())
    damage(data)
    path.write_text(json.dumps(data))
    with pytest.raises(HbimError, match=words):
        read_site(path)


def test_a_missing_or_truncated_file_is_named_and_a_resaved_one_is_read(tmp_path):
    with pytest.raises(HbimError, match=r"has no site\.json"):
        read_site(tmp_path)
    write_site(house(), path := tmp_path / "site.json")
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert len(read_site(path).elements) == 12
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(HbimError, match="not whole JSON"):
        read_site(path)
