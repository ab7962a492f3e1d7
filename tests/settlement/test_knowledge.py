import json

import pytest
from shapely import box

from hbim import pipeline
from hbim.core.errors import HbimError
from hbim.export.places import facts_of
from hbim.settlement import SettlementOptions
from hbim.settlement.features import read_footprints
from hbim.settlement.overrides import read_overrides, with_overrides
from hbim.settlement.spots import read_spots, with_spots


def saved(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,history\nWell,353003.5,3492007,Dug in 1800\n",
        "Spots of 2020\n\nNAME;Easting;Northing;Description\n\nWell;353003,5;3492007;Dug in 1800\n",
    ],
)
def test_a_spot_in_a_table_belongs_to_the_house_under_it(settled, tmp_path, text):
    site = with_spots(settled.site, read_spots(saved(tmp_path, text), settled.site.frame))
    gabled = next(each for each in site.buildings if each.facts["roof"] == "gabled")
    assert site.settlement.spots[0].places == (gabled.global_id,)
    assert facts_of(site)[gabled.global_id]["history"] == "Dug in 1800"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,x,y\nWell,,\n", "line 2: Well has no position"),
        ("name,x,y\nWell,12 m,3\n", "'12 m' is not a number"),
        ("name,code\nWell,B900\n", "No building, section or spot is called 'B900'"),
    ],
)
def test_a_bad_spot_is_named(settled, tmp_path, text, message):
    with pytest.raises(HbimError, match=message):
        with_spots(settled.site, read_spots(saved(tmp_path, text), settled.site.frame))


def test_an_override_keeps_what_was_found(settled, tmp_path):
    table = saved(tmp_path, "Code;Type;Height (m);Step free;Owner\nb1;Street crossing;12,5;;Yang\nP002;;;No;\n")
    site = with_overrides(settled.site, read_overrides(table))
    was, now = settled.site.buildings[0].facts, site.buildings[0].facts
    assert (now["type"], now["height_m"], now["user:Owner"]) == ("street_crossing", 12.5, "Yang")
    assert now["type_because"] == f"given by the user; the scan gave {was['type']} ({was['type_because']})"
    assert site.settlement.sections[1].facts["step_free"] is False
    assert [each.facts for each in site.buildings[1:]] == [each.facts for each in settled.site.buildings[1:]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,type\nB001,square\n", "'square' is not one of terraced"),
        ("code,storeys\nB001,2\nB001,3\n", "line 3: B001 was given another storeys"),
        ("code,width_m\nP001,wide\n", "not a number"),
        ("code,height_m\nB001,-3\n", "cannot be negative"),
        ("code,gradient\nB001,flat\n", "B001 has no gradient"),
    ],
)
def test_a_bad_override_is_named(settled, tmp_path, text, message):
    with pytest.raises(HbimError, match=message):
        with_overrides(settled.site, read_overrides(saved(tmp_path, text)))


def test_footprints_are_read_back_and_those_elsewhere_refused(settled, tmp_path):
    frame, path = settled.site.frame, settled.folder / "buildings.geojson"
    read = read_footprints(path, frame, box(-999, -999, 999, 999))
    assert [each.area for each in read] == pytest.approx([b.facts["area_m2"] for b in settled.site.buildings], abs=0.1)
    data = json.loads(path.read_text(encoding="utf-8"))
    data["crs"]["properties"]["name"] = "EPSG:32647"
    with pytest.raises(HbimError, match="Check its coordinate system"):
        read_footprints(saved(tmp_path, json.dumps(data)), frame, box(-999, -999, 999, 999))
    with pytest.raises(HbimError, match="is not GeoJSON"):
        read_footprints(saved(tmp_path, "[1, 2]"), frame, box(0, 0, 1, 1))


def test_options_that_disagree_are_refused(village_scan, tmp_path):
    with pytest.raises(HbimError, match="are for a settlement"):
        pipeline.run(village_scan, tmp_path, kind="building", settlement=SettlementOptions(detail=("B001",)))
    with pytest.raises(HbimError, match="Choose from auto, building, settlement"):
        pipeline.run(village_scan, tmp_path, kind="town")
