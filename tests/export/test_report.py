"""The report: what it says, what its pictures show, and how it prints."""

import base64
import io
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from benchmarks.browsers import CHROMIUM, browser_page
from hbim import pipeline
from hbim.core.shapes import Extrusion, Placement
from hbim.export.drawings.notes import extent_m, notes_for
from hbim.export.drawings.request import Request
from hbim.export.drawings.views import views_of
from hbim.export.report import sheets, write_report
from hbim.export.report.deviation import deviations_m, histogram_of
from hbim.export.scene import scene_of
from hbim.taxonomy import hub
from tests.export.sites import FLOOR_M, changed, house, rectangle, scanned, written_run

SCRIPT = '</style></title><script>alert("Dør")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text, self.pictures = [], [], [], {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        if tag == "img":
            self.pictures.setdefault(dict(attributes)["alt"], dict(attributes)["src"])

    def handle_data(self, data):
        self.text.append(data.strip())

    def share(self, caption, colour):
        """How much of a picture's subject has a hue, however it is shaded."""
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(self.pictures[caption].split(",")[1]))), float)
        pixels = pixels[pixels.min(axis=2) < 245] + 1
        return (
            (np.abs(pixels / pixels.max(axis=1, keepdims=True) - np.divide(colour, max(colour))) < 0.12).all(1).mean()
        )


def reported(folder, site, cloud, owner):
    write_report(site, folder / "report.html", cloud, None, owner)
    return Page(folder / "report.html")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    site, taxonomy = changed(house(turn_deg=27), "Column 1", name=SCRIPT), hub().to_data()
    next(each for each in taxonomy["classes"] if each["name"] == "wall")["name"] = SCRIPT + " wall"
    site = replace(site, name=SCRIPT, notes=(SCRIPT,), taxonomy=taxonomy)
    return written_run(tmp_path_factory.mktemp("run"), site, *scanned(site))


def test_it_is_one_file_whose_text_stays_text(run, tmp_path):
    page = Page(pipeline.export(run, tmp_path / "report.html"))
    assert "script" not in page.tags and page.text.count(SCRIPT) >= 3 and page.text.count(SCRIPT + " wall") >= 4
    assert len(page.pictures) >= 10 and all(link.startswith(("data:image/jpeg", "#")) for link in page.links)
    assert {"Ground floor plan, cut at 1.70", "Section A–A", "Section B–B", "LOA30", "house.laz"} <= set(page.text)
    assert {"thickness in 4 of 4", "4,000", "99%"} <= set(page.text)  # The site's counts, not the cloud's.
    assert "Walls" in Page(pipeline.export(run, tmp_path / "report.html", taxonomy="uniclass")).text


def test_it_needs_neither_elements_nor_points(tmp_path):
    site = house()
    write_report(replace(site, elements=(), buildings=()), tmp_path / "report.html", scanned(site)[0])
    assert "No element was found in this scan." in Page(tmp_path / "report.html").text
    write_report(site, tmp_path / "report.html")
    assert "Section A–A" in Page(tmp_path / "report.html").text


def test_a_deviation_is_signed_and_from_the_points_own_element():
    # The south wall's faces are y = -0.3 and y = 0; the third point is nearer to the floor than to it.
    xyz_m = np.array([(5, -0.32, 2), (5, -0.29, 2), (5, 0.4, 0.51), (5, 0.4, 0.51)])
    found_m = deviations_m(scene_of(house()), xyz_m, np.array([0, 0, 0, -1]))
    assert found_m == pytest.approx([0.02, -0.01, 0.4, np.nan], abs=1e-6, nan_ok=True)


def test_a_histogram_of_normal_noise_has_the_textbook_figures():
    signed_m = np.r_[np.random.default_rng(0).normal(0, 0.05 / 1.96, 99_900), np.full(100, 3.0)]
    histogram = histogram_of("wall", signed_m, 0.05)
    assert (histogram.within, histogram.p95_m) == pytest.approx((0.949, 0.05), rel=0.01)
    assert sum(share for share, _ in histogram.bars) == pytest.approx(1)
    assert histogram.bars[-1][0] == pytest.approx(0.001, abs=2e-4)


def test_the_pictures_show_a_bulge_and_a_gap_only_where_there_is_one(tmp_path):
    site, red, orange = house(), (202, 50, 45), (240, 130, 30)
    cloud, owner = scanned(site)
    distance, unseen = "Each point’s distance from its element", "What the scanner did not reach"
    page = reported(tmp_path, site, cloud, owner)
    assert page.share(distance, red) == page.share(unseen, orange) == 0 and "100%" in page.text
    is_south_face = (owner == 0) & (cloud.xyz_m[:, 1] < -0.299)
    cloud.xyz_m[is_south_face, 1] -= 0.08
    page = reported(tmp_path, site, cloud.take(owner != 8), owner[owner != 8])  # Without the vault.
    assert page.share(distance, red) > 0.1 and page.share(unseen, orange) > 0.1
    is_built = (owner != 8) & (owner != 11)
    assert f"{1 - is_south_face.sum() / is_built.sum():.0%}" in page.text


def test_drawings_that_would_make_it_too_large_are_left_out_and_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_MOST_BYTES", len(sheets.drawings(scene_of(house()))["sheets"][0].svg))
    write_report(house(), tmp_path / "report.html")
    text = " ".join(Page(tmp_path / "report.html").text)
    assert "Ground floor plan" in text and "Section A" not in text and "This is a selection" in text


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
def test_a_plan_prints_at_its_stated_scale_and_nothing_overflows(run, tmp_path):
    with browser_page(pipeline.export(run, tmp_path / "report.html").as_uri(), (680, 900)) as page:  # 180 mm wide.
        page.emulate_media(media="print")
        sheet = page.locator(".sheet").first
        scale = int(re.search(r"1:(\d+) on A4", sheet.inner_text())[1])
        side = sheet.locator(".cut path", has_text="Wall 3").evaluate("path => path.getBoundingClientRect().toJSON()")
        assert max(side["width"], side["height"]) * 25.4 / 96 == pytest.approx(4000 / scale, rel=0.01)
        assert page.title() == SCRIPT + ": survey report"
        assert page.evaluate("document.documentElement.scrollWidth") <= 681


def test_a_room_s_name_keeps_clear_of_the_furniture():
    table = Extrusion(Placement((0.0, 0.0, FLOOR_M)), rectangle(2.5, 0, 6, 4), 0.8)
    [plan] = views_of(scene_of(changed(house(), "Furniture 1", shapes=(table,))), Request(("plan",)))
    [label] = [each for each in notes_for(plan, extent_m(plan), 100).labels if each.text == "Room 1"]
    x_m, _ = np.array(label.position_m) @ plan.axes[:2, :2]
    assert 0.4 < x_m < 2.1
