"""The page in headless Chromium. A script's error, a dialog or a request to anywhere else fails the test."""

import io
import re
from contextlib import contextmanager

import laspy
import numpy as np
import pytest
from PIL import Image

from hbim.export.site_file import read_site
from hbim.taxonomy import concept
from hbim.viewer import view
from tests.viewer.facts import CLASSES, MARKUP, PLACE_M, POST_M

expect = pytest.importorskip("playwright.sync_api").expect
from benchmarks.browsers import CHROMIUM, browser_page  # noqa: E402

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")
expect.set_options(timeout=120_000)
SOUTH_WALL_M = (4, 0, 1.5)


class Screen:
    """The page, addressed in metres from the room's corner."""

    def __init__(self, page, origin_m):
        self.page, self.shift_m = page, PLACE_M - origin_m

    def settle(self):
        self.page.wait_for_selector("canvas[aria-busy=false]")

    def camera(self, script, argument=None):
        return self.page.evaluate(
            f"async (given) => {{ const {{camera}} = await import('./camera.js'); return {script} }}", argument
        )

    def stand(self, eye_m, yaw=0.0, pitch=0.0):
        self.camera(
            "camera.move(given)", {"eye": (eye_m + self.shift_m).tolist(), "yaw": yaw, "pitch": pitch, "range": 9}
        )

    def place(self, xyz_m):
        self.settle()
        box = self.page.locator("canvas").bounding_box()
        return np.add(
            self.camera("camera.project(given)", (xyz_m + self.shift_m).tolist()), (box["x"], box["y"])
        ).tolist()

    def click(self, xyz_m):
        self.page.mouse.click(*self.place(xyz_m))

    def colour(self, xyz_m):
        x, y = self.place(xyz_m)
        shot = self.page.screenshot(clip={"x": x - 4, "y": y - 4, "width": 8, "height": 8})
        return np.median(np.array(Image.open(io.BytesIO(shot)).convert("RGB")).reshape(-1, 3), axis=0)

    def draw_around(self, *corners_m):
        first, *others = [self.place(corner_m) for corner_m in corners_m]
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for place in others:
            self.page.mouse.move(*place)
        self.page.mouse.up()


@contextmanager
def screen_of(run):
    with view(run, port=0) as viewer, browser_page(viewer.url, (1000, 500)) as page:
        screen = Screen(page, read_site(run).frame.origin_m)
        screen.settle()
        screen.stand((7, -13, 1.5))
        yield screen
        expect(page.locator("#message.error")).to_have_count(0)


@pytest.fixture(scope="class")
def screen(pristine):
    with screen_of(pristine / "run") as opened:
        yield opened


def is_sky(colour):
    return colour.max() < 90 and colour[2] > colour[0]


class TestLooking:
    def test_a_class_is_switched_off_and_the_taxonomy_changed(self, screen):
        page = screen.page
        assert not is_sky(screen.colour(SOUTH_WALL_M))
        page.get_by_role("checkbox", name=MARKUP).uncheck()
        assert is_sky(screen.colour(SOUTH_WALL_M + np.array([1.3, 0, 0])))
        page.select_option("#taxonomy", label="uniclass")
        # A parent's switch takes its children with it.
        page.get_by_role("checkbox", name="EF_25 Wall and barrier elements").uncheck()
        expect(page.get_by_role("checkbox", name="EF_25_10 Walls")).not_to_be_checked()
        page.click("#all-classes")
        assert not is_sky(screen.colour(SOUTH_WALL_M))
        page.select_option("#taxonomy", index=0)
        expect(page.locator("#tree")).to_contain_text(MARKUP)

    def test_a_click_on_a_wall_tells_of_it_and_markup_stays_text(self, screen, pristine):
        walls = [each for each in read_site(pristine / "run").elements if concept(each.concept_id).key == "wall"]
        south = min(walls, key=lambda wall: wall.axis_m[:, 1].mean())
        screen.click(SOUTH_WALL_M)
        card = screen.page.locator("#cards")
        for text in (south.global_id, "EF_25_10", "LOA", "(assumed)", f"notes{MARKUP}", f"Class{MARKUP}", "EPSG:27700"):
            expect(card).to_contain_text(text)
        expect(screen.page.locator("body script, main img, #tree img")).to_have_count(0)
        screen.page.keyboard.press("Escape")
        expect(card).to_be_hidden()

    def test_a_query_lights_its_elements_and_dims_the_rest(self, screen):
        page = screen.page
        page.click("#ask")
        page.select_option("#named", "walls")
        expect(page.locator("#answered")).to_have_text("4 rows · 4 elements lit")
        (red, _, blue), post = screen.colour(SOUTH_WALL_M), screen.colour(POST_M + np.array([0, 0, 1.2]))
        assert red > blue + 80 and np.ptp(post) < 25
        page.fill("#sparql", "SELECT ?note { ?thing ?says ?note FILTER (CONTAINS(STR(?note), 'onerror')) }")
        page.click("#run")
        expect(page.locator("#answer")).to_contain_text(MARKUP)
        page.fill("#sparql", "SELECT ?x { ?x a hbim:Wal }")
        page.click("#run")
        expect(page.locator("#answered")).to_contain_text("hbim:Wall")
        page.click("#ask")

    def test_a_section_and_a_storey_cut_the_picture(self, screen):
        page, high_m, low_m = screen.page, (4, 0, 2.8), (4, 0, 0.5)
        page.select_option("#section", "level")
        assert is_sky(screen.colour(high_m)) and not is_sky(screen.colour(low_m))
        page.click("#flip")
        assert not is_sky(screen.colour(high_m)) and is_sky(screen.colour(low_m))
        page.select_option("#section", "")
        page.select_option("#storey", index=1)
        assert is_sky(screen.colour(high_m)) and not is_sky(screen.colour(low_m))
        page.select_option("#storey", index=0)

    def test_a_second_finger_neither_takes_nor_ends_a_drag(self, screen):
        screen.stand((7, -13, 1.5))
        touches = screen.page.context.new_cdp_session(screen.page)

        def yaw_after(kind, *fingers):
            points = [{"id": number, "x": x, "y": 300} for number, x in fingers]
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            return screen.camera("new Promise(requestAnimationFrame).then(() => camera.yaw)")

        yaw_after("touchStart", (0, 500))
        yaw_after("touchStart", (0, 500), (1, 800))
        assert yaw_after("touchMove", (0, 500), (1, 850)) == 0
        yaw_after("touchEnd", (1, 850))
        assert yaw_after("touchMove", (0, 550)) == pytest.approx(0.3)
        yaw_after("touchEnd")

    def test_the_rooms_diagonal_is_measured_and_its_floor_walked(self, screen):
        page = screen.page
        screen.stand((3, 0.2, 2.5), pitch=-0.5)
        page.click("#tool [value=measure]")
        for end_m in ((2.5, 3, 0), (3.7, 4, 0.9)):
            screen.click(end_m)
        length_m, plan_m, height_m = map(float, re.findall(r"\d+\.\d+", page.inner_text("#length")))
        # Each end snaps to a scanned point, and those lie 6 cm apart.
        assert (length_m, plan_m, height_m) == pytest.approx((1.803, 1.562, 0.9), abs=0.1)
        page.click("#tool [value=walk]")
        screen.click((3, 3, 0))
        page.keyboard.down("s")
        page.wait_for_timeout(600)
        page.keyboard.up("s")
        screen.settle()
        _, y_m, z_m = screen.camera("camera.eye") - screen.shift_m
        assert y_m < 2.9 and z_m == pytest.approx(1.6, abs=0.03)


def test_a_label_is_corrected_undone_and_refitted(run):
    scan = (run.parent / "room.laz").read_bytes()
    post = int(np.sum(laspy.read(run.parent / "room.laz").label == CLASSES.index("furniture") + 1))
    with screen_of(run) as screen:
        page = screen.page
        screen.stand((10, -13, 1.5))
        page.click("#tool [value=correct]")
        # The lasso takes the near side of the post, and then all of it.
        outline_m = POST_M + np.array([(-0.6, 0, -0.3), (0.6, 0, -0.3), (0.6, 0, 2.8), (-0.6, 0, 2.8)])
        screen.draw_around(*outline_m)
        expect(page.locator("#selected")).to_contain_text("points")
        assert 0.4 * post < int(re.sub(r"\D", "", page.inner_text("#selected"))) < post
        page.check("#through")
        screen.draw_around(*outline_m)
        expect(page.locator("#selected")).to_have_text(f"{post:,} points")
        page.select_option("#given", label="column")
        page.click("#give")
        expect(page.locator("#tree")).to_contain_text("column")
        page.keyboard.press("Control+z")
        expect(page.locator("#tree")).not_to_contain_text("column")
        screen.click(POST_M + np.array([0, 0, 1.2]))
        expect(page.locator("#selected")).to_have_text(f"{post:,} points")
        page.click("#give")
        expect(page.locator("#history")).to_have_text("1 correction saved")
        page.click("#refit")
        expect(page.locator("#message")).to_contain_text("This is the new run")
        expect(page.locator("#fitted")).to_contain_text("up to date")
        screen.settle()
    (column,) = [each for each in read_site(run).elements if concept(each.concept_id).key == "column"]
    assert column.dimensions["radius_m"].value == pytest.approx(0.2, abs=0.01)
    assert (run.parent / "room.laz").read_bytes() == scan
