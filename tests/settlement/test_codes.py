"""Within a folder, a code stays with its building or section."""

import shutil

import numpy as np
import shapely

from hbim import pipeline
from hbim.clouds import scan_from_arrays
from hbim.export.places import facts_of, to_survey
from hbim.export.site_file import read_site
from hbim.settlement import SettlementOptions
from tests.settlement import village


def codes(site):
    """By the name of each house in the village, the code and the id of the building that stands there."""
    spots = {name: shape.point_on_surface() for name, (shape, *_) in village.HOUSES.items()}
    return {
        name: (building.name, building.global_id)
        for building in site.buildings
        for name, spot in (spots | {"new": shapely.Point(21, 24)}).items()
        if shapely.Polygon(to_survey(site.frame, building.footprint_m[0]) - village.PLACE_M[:2]).contains(spot)
    }


def test_a_new_house_to_the_north_takes_no_code_and_no_override(settled, tmp_path):
    xyz_m, labels = village.scan(seed=1)
    is_copied = shapely.contains_xy(shapely.box(6.9, 1.9, 14.1, 9.1), *xyz_m[:, :2].T) & (xyz_m[:, 2] < 3.1)
    is_kept = ~shapely.contains_xy(shapely.box(18, 21, 25, 28), *xyz_m[:, :2].T)
    xyz_m = np.vstack([xyz_m[is_kept], xyz_m[is_copied] + (11, 19, 0)])
    scan = scan_from_arrays(
        xyz_m + village.PLACE_M, fields={"label": np.r_[labels[is_kept], labels[is_copied]]}, crs="EPSG:32648"
    )
    folder, before = shutil.copytree(settled.folder, tmp_path / "run"), codes(settled.site)
    code, guid = before["tower"]
    (folder / "attributes.csv").write_text(f"name,date\n{code},1650\n")
    (tmp_path / "overrides.csv").write_text(f"code,owner\n{code},Yang\n")
    options = SettlementOptions(overrides=tmp_path / "overrides.csv")
    pipeline.run(scan, folder, taxonomy="taoping", label_field="label", settlement=options)

    site = read_site(folder)
    after, facts = codes(site), facts_of(site)
    assert after.pop("new")[0] == f"B{len(settled.site.buildings) + 1:03}"
    assert after == before
    assert (facts[guid]["user:owner"], facts[guid]["user:date"]) == ("Yang", "1650")
    code_of = {storey.global_id: each.name for each in site.buildings for storey in each.storeys}
    assert all(each.name.startswith(code_of[each.storey]) for each in site.elements if each.storey)
    names = {each.global_id: each.name for each in site.elements}
    assert len(names) == len(set(names.values())) == len(site.elements)
    assert all(names[each.global_id] == each.name for each in site.settlement.sections)
    squares = [
        [(each.name, each.global_id) for each in run.settlement.sections if each.facts["type"] == "square"]
        for run in (settled.site, site)
    ]
    assert squares[0] == squares[1] != []
