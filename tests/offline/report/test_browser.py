"""The page in a real Chromium."""

import shutil

import numpy as np
import pytest

from tests.offline.replay.test_timeline import status, timeline_of
from tests.offline.report.pages import HOSTILE, WatchedDrive, replayed, tuning, write
from tests.story import camera
from uncertainty_monitor.config.schema import parse
from uncertainty_monitor.offline.replay.timeline import Timeline
from uncertainty_monitor.offline.report import write_tuning_report
from uncertainty_monitor.offline.report.curves import histogram_of
from uncertainty_monitor.policy.causes import Cause
from uncertainty_monitor.status import Mode


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, timeout=120_000)


@pytest.fixture
def show(browser):
    """Opens a file. By the end of the test it must have raised no error, and asked for nothing else."""
    page = browser.new_page(offline=True, viewport={"width": 1240, "height": 900})
    page.set_default_timeout(120_000)
    errors, requests, opened = [], [], []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: requests.append(request.url))

    def show(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert (errors, requests) == ([], opened)


def falling_silent(sensors=None):
    drive = WatchedDrive(sensors)
    drive.add_pedestrian(20, speed=drive.speed)
    for sensor in drive.run(2).sensors.values():
        sensor.silent = True
        drive.run(0.5)
    return drive.run(1).timeline


def test_a_click_shows_that_moment_from_above_or_in_the_cameras_image(show, tmp_path):
    drives = {"solid": falling_silent(), "flat": falling_silent({"camera": camera()})}
    page = show(write(tmp_path, replayed(drives)))
    moment, rows = page.locator("#drive-1 .moment"), page.locator("#drive-1 tr[data-place]")
    moment.locator(".above").wait_for()
    rows.last.click()
    assert "SAFE_STOP at" in moment.inner_text()
    assert "last view that the monitor had" in moment.inner_text()

    rows.first.click()
    assert "DEFENSIVE at 2." in moment.inner_text()
    path = moment.locator(".path").bounding_box()
    boxes = moment.locator("[data-source] rect", has_text="pedestrian")
    assert boxes.all_text_contents() == ["lidar: pedestrian, score 0.95", "radar: pedestrian, score 0.95"]
    assert path["x"] < boxes.first.bounding_box()["x"] < path["x"] + path["width"]
    assert path["y"] < boxes.first.bounding_box()["y"] < path["y"] + path["height"]
    moment.get_by_label("lidar").uncheck()
    assert [box.is_visible() for box in boxes.all()] == [False, True]

    chart = page.locator("#drive-1 .chart")
    chart.scroll_into_view_if_needed()
    stop = chart.locator(".barlayer .point").last.bounding_box()
    page.mouse.click(stop["x"] + stop["width"] / 2, stop["y"] + stop["height"] / 2)
    moment.get_by_text("SAFE_STOP").wait_for()

    page.locator("#drive-2").scroll_into_view_if_needed()
    page.locator("#drive-2 .image .path").wait_for()
    assert page.locator("#drive-2 .above").count() == 0


def test_text_from_bags_and_parameters_stays_text_in_every_section(show, tmp_path):
    drive, timeline = WatchedDrive(), Timeline([HOSTILE, "radar"])
    drive.add_traffic()
    first, second = drive.run(1).statuses[-1].sources
    for n, mode in enumerate([Mode.NOMINAL, Mode.DEFENSIVE, Mode.DEFENSIVE]):
        sources = first._replace(name=HOSTILE, reason=HOSTILE, healthy=False), second
        shown = status(n, mode, causes=(Cause.LOST_OBJECT,))._replace(causes=(HOSTILE,), sources=sources)
        timeline.record(shown, 1.0, drive.monitor)
    truth = dict.fromkeys(("frames", "real", "misses", "ghosts", "unwarned", "unanswered_frames"), 1)
    entry = {"path": HOSTILE, "partial": True, "damage": [HOSTILE], "truth": truth | {"calibration_error": None}}
    first, second = (
        replayed({HOSTILE: timeline}, parse({"sources.lidar.topic": topic}), **entry) for topic in ("/a", HOSTILE)
    )
    first.reports[0] = first.reports[0]._replace(histogram=histogram_of(np.array([0.2, 0.9]), np.array([0, 1]), 2))
    expectation = dict.fromkeys(("bag", "name", "verdict", "detail"), HOSTILE)
    more = {"note": HOSTILE, "failures": [HOSTILE], "broken_expectations": [HOSTILE], "expectations": [expectation]}
    page = show(write(tmp_path, first, more, compared=second, tuning=tuning(HOSTILE)))
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.locator("#labels").get_by_text("A: area 1.000").wait_for()
    page.locator("#tuning").get_by_text("best found").wait_for()
    page.locator("tr[data-side='1']").click()
    assert "B: DEFENSIVE" in page.locator(".moment").inner_text()
    for place in ("h1", ".chart .legend", ".moment", ".moment svg", "#run", "#tuning"):
        assert HOSTILE in page.locator(place).text_content()
    assert HOSTILE in page.locator(".changes").first.text_content()
    assert page.locator("marquee, a[href='x'], svg a").count() == 0


def test_many_drives_charts_are_drawn_only_as_they_come_into_view(show, tmp_path):
    timeline = timeline_of([status(n) for n in range(3)])
    page = show(write(tmp_path, replayed({f"drive-{n}": timeline for n in range(100)})))
    page.get_by_role("link", name="drive-99", exact=True).click()
    page.locator("#drive-100 .chart .legend").wait_for()
    assert page.locator(".chart .legend").count() < 15


def test_a_tuning_has_a_page_of_its_own(show, tmp_path):
    write_tuning_report(tmp_path / "tuning.html", tuning())
    page = show(tmp_path / "tuning.html")
    page.get_by_text("best found").wait_for()
    assert page.locator(".scatterlayer .point").count() == len(tuning()["trials"]) + 2
    assert "30 → 9" in page.locator(".cards").inner_text()
