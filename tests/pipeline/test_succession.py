"""A run takes over the ids and names of the one before it."""

from dataclasses import replace

import pytest
from pyproj import CRS

from hbim import pipeline
from hbim.core.cloud import Frame
from hbim.core.errors import HbimError
from hbim.core.ids import global_id, mark_of
from hbim.core.shapes import Extrusion, Placement
from hbim.export.attributes import with_attributes
from hbim.export.site_file import read_site, write_site
from hbim.pipeline.succession import Succession, succession_in
from hbim.taxonomy import concept_named
from tests.export.sites import changed, house, rectangle

WALL = house().elements[0]


@pytest.fixture
def refitted(monkeypatch):
    """Makes the house with other ids, as a new fit would."""

    def make(*args, **kwargs):
        with monkeypatch.context() as patch:
            patch.setattr("tests.export.sites.global_id", lambda name: global_id(name, "again"))
            patch.setattr("tests.export.sites.ROOM", global_id("another room"))
            patch.setattr("tests.export.sites.GROUND_FLOOR", global_id("another floor"))
            return house(*args, **kwargs)

    return make


def links(site):
    [building] = site.buildings
    [storey] = building.storeys
    zones = [(each.global_id, each.name) for each in (building, storey, *storey.spaces)]
    return zones + [(e.global_id, e.name, e.host, e.storey, e.spaces) for e in site.elements]


def ids(site):
    return {each[0] for each in links(site)}


def walls(*spans_m, salt=""):
    """Walls along x, each from and to some x, at some y and z."""

    def wall(number, start_m, end_m, y_m=0.0, z_m=0.0):
        guid = global_id(salt, number)
        shape = Extrusion(Placement((0.0, y_m, z_m)), rectangle(start_m, 0, end_m, 0.3), 3.0)
        return replace(WALL, global_id=guid, name=f"Wall {mark_of(guid)}", shapes=(shape,), storey=None, spaces=())

    return replace(house(), buildings=(), elements=tuple(wall(row, *span) for row, span in enumerate(spans_m)))


def test_ids_and_every_reference_outlive_a_small_shift(refitted):
    later = refitted(Frame((0.06, -0.07, 0.02)), turn_deg=0.3)
    assert not ids(later) & ids(house())
    handed = Succession(house()).hand_over(later)
    assert links(handed) == links(house())
    assert links(Succession(handed).hand_over(later)) == links(handed)


@pytest.mark.parametrize(
    "frame", [Frame((40.0, 0, 0), CRS(27700).to_wkt()), Frame(crs_wkt=CRS(32633).to_wkt()), Frame((2.0, 1.5, 0))]
)
def test_another_place_gets_no_id_even_if_it_was_fitted_with_the_same(frame):
    earlier = house(Frame(crs_wkt=CRS(27700).to_wkt()))
    handed = Succession(earlier).hand_over(house(frame))
    assert not ids(handed) & ids(earlier)
    assert (len(ids(handed)), handed.retired) == (len(ids(earlier)), ())


def test_the_better_part_of_a_split_wall_succeeds_it_and_a_stub_does_not():
    earlier = walls((0, 10), (0, 10, 5), (0, 10, 9))
    later = walls((0, 4), (4, 10), (0, 2, 5), (0, 10, 9, 3), salt="later")
    handed = Succession(earlier).hand_over(later)
    expected = [later.elements[0], earlier.elements[0], *later.elements[2:]]
    assert [(e.global_id, e.name) for e in handed.elements] == [(e.global_id, e.name) for e in expected]


def test_a_lost_element_is_placed_in_the_warning_and_gets_its_id_back(refitted, tmp_path, caplog):
    column = next(each for each in house().elements if each.name == "Column 1")
    (tmp_path / "attributes.csv").write_text(f"GlobalId,name,material\n{column.global_id},Column 1,oak\n")
    second = Succession(house()).hand_over(changed(refitted(), "Column 1", concept_id=concept_named("furniture").id))
    assert column.global_id not in ids(second)
    assert "Column 1" not in [each.name for each in second.elements]
    with_attributes(second, tmp_path)
    assert "1 element that this run does not have: Column 1, which stood at 2.0 2.0 2.0. Its row is" in caplog.text
    write_site(second, tmp_path / "site.json")
    assert links(succession_in(tmp_path).hand_over(refitted())) == links(house())


def test_a_tall_block_of_many_walls_is_paired_throughout():
    spans_m = [(4 * x, 4 * x + 4, 0.5 * y, 3.0 * z) for x in range(5) for y in range(10) for z in range(12)]
    earlier, later = walls(*spans_m), walls(*((a + 0.1, b, y + 0.1, z) for a, b, y, z in spans_m[::-1]), salt="later")
    handed = Succession(earlier).hand_over(later)
    assert [each.global_id for each in handed.elements] == [each.global_id for each in earlier.elements[::-1]]


@pytest.mark.parametrize("damage", [lambda text: "", lambda text: text[:900], lambda text: "[]"])
def test_an_unreadable_earlier_site_is_passed_over(tmp_path, caplog, damage):
    write_site(house(), path := tmp_path / "site.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(HbimError):
        read_site(path)
    assert succession_in(tmp_path) is None
    assert "given afresh" in caplog.text


def test_a_folder_that_cannot_be_made_is_refused_before_the_scan_is_read(tmp_path):
    (tmp_path / "file").write_text("text")
    with pytest.raises(HbimError, match="Cannot write in"):
        pipeline.run(tmp_path / "missing.laz", tmp_path / "file" / "run")
