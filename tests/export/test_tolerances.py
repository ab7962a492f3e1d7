"""Each class against its own tolerance, in the terminal and in the report."""

import re
from dataclasses import replace

import pytest

from hbim.cli.summaries import class_lines
from hbim.core.site import Settlement, Survey, Tally
from hbim.export.report import page, write_report
from hbim.export.tolerances import Compliance, compliance_by_class, has_shells
from hbim.taxonomy import load_taxonomy
from hbim.taxonomy.sites import map_site
from tests.export.sites import changed, house, scanned


@pytest.fixture(scope="module")
def site():
    """Every element is 8 mm from its points, but for one wall and the ground."""
    site = changed(changed(house(), "Wall 1", survey=Survey(9, p95_m=0.04)), "Ground 1", survey=Survey(9, p95_m=0.2))
    held_m = {"Vault 1": 0.005, "Ground 1": None}
    elements = [replace(e, survey=replace(e.survey, tolerance_m=held_m.get(e.name, 0.03))) for e in site.elements]
    site = replace(site, elements=tuple(elements))
    tallies = tuple(Tally(each, each, points, points // 100) for each, points in {1: 4000, 6: 50, 12: 9, 14: 9}.items())
    settings = {"taxonomy": "heritage", "tolerance_m": 0.03, "tolerance_m of vault": 0.005}
    return replace(site, provenance=replace(site.provenance, settings=settings), tallies=tallies)


def test_the_summary_counts_each_class_s_elements_beyond_its_tolerance(site):
    rows = {first: cells for first, *cells in (re.split(r"\s{2,}", line) for line in class_lines(site))}
    assert rows["wall"] == ["4,000", "99%", "4", "30 mm", "1 of 4"]
    assert rows["vault"][-2:] == ["5 mm", "1 of 1"] and rows["ground"][-2:] == ["-", "-"]
    assert rows["beam"][:3] == ["50", "100%", "in others"] and rows["door"][:3] == ["0", "-", "1"]


def test_a_mapped_site_keeps_each_element_s_tolerance_where_classes_merge(site):
    strict = changed(site, "Wall 2", survey=Survey(9, p95_m=0.008, tolerance_m=0.005))
    target = load_taxonomy("s3dis")
    found = compliance_by_class(map_site(strict, target))
    assert found[target.find("wall").id] == Compliance((0.005, 0.03), 4, 2)
    assert found[target.find("wall").id].tolerance_text == "5 to 30 mm"
    assert sum(each.beyond for each in found.values()) == 3  # The vault too.


def test_the_report_measures_a_class_against_its_own_tolerance(site, tmp_path):
    cloud, owner = scanned(site, per_m2=100, noise_m=0.005)
    write_report(site, tmp_path / "report.html", cloud, None, owner)
    text = re.sub(r"(<[^>]*>|\s)+", " ", (tmp_path / "report.html").read_text("utf-8"))
    assert int(re.search(r"vault 5\.0 (\d+)%", text)[1]) == pytest.approx(68, abs=2)  # One standard deviation.
    assert "wall 30 100%" in text and "wall 1 of 4 (30 mm)" in text and "shell" not in text


def test_the_cover_says_that_shells_are_held_to_no_tolerance(site, tmp_path, monkeypatch):
    village = replace(site, settlement=Settlement(site.elements[-1].shapes[0]))
    detailed = replace(village, buildings=(replace(site.buildings[0], facts={"detailed": True}),))
    assert not has_shells(detailed)
    monkeypatch.setattr(page, "_drawn", lambda *_: {})
    write_report(village, tmp_path / "report.html")
    assert "30 mm does not apply to buildings modelled as shells" in (tmp_path / "report.html").read_text("utf-8")
