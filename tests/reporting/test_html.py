"""The batch report and the explore page in headless Chromium. They share this module so that they share a browser."""

import base64
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from browser import chromium  # noqa: F401
from cli_runner import run_cli
from helpers import (
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    TIMEOUT_SECONDS,
    decode_with_pillow,
    encode_with_pillow,
    load_sample,
    make_noise,
    open_image,
)
from PIL import Image, ImageSequence
from reporting.page_data import decode_data_url, read_page_data
from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from imgquant import Options
from imgquant.pipeline.report import Report
from imgquant.reporting.batch_page import render_batch_page
from imgquant.reporting.previews import make_preview

DESKTOP = {"width": 1400, "height": 900, "mobile": False}
PHONE = {"width": 390, "height": 700, "mobile": True}
at_both_widths = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
FRAME_COUNT = 40


class Page:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def map_elements(self, selector, expression):
        """Evaluate the JavaScript `expression` for each `element` that matches `selector`."""
        script = f"return [...document.querySelectorAll(arguments[0])].map(element => {expression})"
        return self.driver.execute_script(script, selector)

    def count(self, selector):
        return len(self.map_elements(selector, "0"))

    def get_box(self, selector):
        return self.driver.execute_script("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))

    def is_visible(self, selector):
        """Return whether the element's center is in the window and not covered by another element."""
        script = """const box = arguments[0].getBoundingClientRect();
            return arguments[0].contains(document.elementFromPoint(box.x + Math.min(box.width, innerWidth) / 2,
                                                                   box.y + box.height / 2))"""
        return self.driver.execute_script(script, self.find(selector))

    def read_canvases(self):
        return [decode_data_url(url) for url in self.map_elements("canvas", "element.toDataURL()")]

    def take_screenshot(self, selector):
        return decode_with_pillow(self.find(selector).screenshot_as_png)

    def press_keys(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)
        return self.driver.switch_to.active_element

    def select_row(self, filename):
        self.driver.find_element("xpath", f"//td[text()='{filename}']").click()
        self.wait_until(lambda: self.count("#viewer[aria-busy=false]"))

    def wait_until(self, condition):
        WebDriverWait(self.driver, TIMEOUT_SECONDS / 10, 0.05).until(lambda _: condition())


@pytest.fixture
def open_page(chromium, working_directory):  # noqa: F811
    def load_page(path, screen=DESKTOP):
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen | {"deviceScaleFactor": 1})
        chromium.get((working_directory / path).as_uri())
        assert chromium.execute_script("return document.documentElement.scrollWidth") <= screen["width"]
        page = Page(chromium)
        page.wait_until(lambda: not page.count("[aria-busy=true]"))
        return page

    yield load_page
    assert chromium.get_log("browser") == []


def write_report(directory, *options, expected_status=0):
    filenames = sorted(path.name for path in directory.iterdir())
    arguments = "compress", *filenames, *options, "--jobs", 1, "--html", "a.html"
    run_cli(*arguments, cwd=directory, expected_status=expected_status)
    return directory / "a.html"


@pytest.fixture(scope="module")
def long_report(tmp_path_factory):
    """A report of a photo, 40 small images and, in the last row, an invalid file."""
    directory = tmp_path_factory.mktemp("long_report")
    shutil.copy(SAMPLE_DIRECTORY / "coffee.png", directory / "00.png")
    for number in range(1, 41):
        shutil.copy(SMALL_PHOTO_PATH, directory / f"{number:02}.png")
    (directory / "broken.png").write_text("broken")
    return write_report(directory, "-k", 4, "--effort", "fast", expected_status=1)


@pytest.fixture(scope="module")
def mixed_report(tmp_path_factory):
    """A scored report of a photo, a lossless transparent icon, and an animation with partial frames."""
    directory = tmp_path_factory.mktemp("mixed_report")
    shutil.copy(SMALL_PHOTO_PATH, directory / "a-photo-with-a-rather-long-filename.png")
    icon = np.zeros((16, 16, 4), np.uint8)
    icon[4:12, 4:12] = 250, 250, 250, 255
    (directory / "icon.png").write_bytes(encode_with_pillow(icon, compress_level=0))
    frames = np.zeros((FRAME_COUNT, 48, 64, 4), np.uint8)
    for index, frame in enumerate(frames):
        frame[4:44, index : index + 20] = load_sample(mode="RGBA")[:40, index : index + 20]
    first, *others = map(Image.fromarray, frames)
    first.save(directory / "moving.png", save_all=True, append_images=others, duration=40)
    return write_report(directory, "-k", 8, "--score")


@pytest.fixture(scope="module")
def image_explorer(tmp_path_factory):
    path = tmp_path_factory.mktemp("image_explorer") / "a.html"
    run_cli("explore", SMALL_PHOTO_PATH, "-o", path, "--max-k", 16)
    return path


@pytest.fixture(scope="module")
def table_explorer(tmp_path_factory):
    path = tmp_path_factory.mktemp("table_explorer") / "a.html"
    run_cli("explore", SAMPLE_DIRECTORY / "cars.csv", "--columns", "hp,mpg", "-o", path, "--max-k", 8)
    return path


def test_report_markup_in_filename_stays_text_and_controls_work(open_page):
    filename = '<img src=x onerror="alert(1)"><!--<script>$data.png'
    shutil.copy(SMALL_PHOTO_PATH, filename)
    inputs = filename, SAMPLE_DIRECTORY / "icon.png", "missing.png"
    run_cli("compress", *inputs, "-k", 16, "--out-dir", "out", "--html", "a.html", expected_status=1)
    page = open_page("a.html")
    assert "2 compressed, 1 failed" in page.find("#summary").text
    assert page.find("#name").text == page.find("td.input").text == filename
    assert page.count("#palette span") == 16
    initial_pixels = page.take_screenshot("#pair")
    page.find("#slider").send_keys(Keys.END)
    assert not np.array_equal(page.take_screenshot("#pair"), initial_pixels)
    page.find("#zoom").send_keys("2x")
    assert page.find("#after").size["width"] == 256
    page.find("th.input_bytes").click()
    page.find("#rows tr").click()
    assert page.find("#name").text.endswith("icon.png")
    page.find("#rows tr.failed").click()
    assert "cannot read" in page.find("#note").text


def test_report_thousand_rows_sorts_and_selects(open_page):
    data = encode_with_pillow(make_noise(8, 8))
    preview = make_preview(data, data, Options(), 64)
    entries = [(Report("kept", f"{number:03}.png"), preview) for number in range(1000)]
    Path("a.html").write_bytes(render_batch_page(entries, "", dry_run=False))
    page = open_page("a.html")
    for _ in range(2):
        page.find("th.input").click()
    page.find("#rows tr").click()
    assert page.find("#name").text == "999.png"
    assert page.count("#rows tr") == 1000


def test_report_thin_images_have_previews(open_page, working_directory):
    shapes = (10, 600), (10, 1920), (1920, 10), (1, 9000)
    for index, shape in enumerate(shapes):
        Path(f"{index}.png").write_bytes(encode_with_pillow(make_noise(*shape)))
    page = open_page(write_report(working_directory, "-k", 4))
    page.wait_until(lambda: sum(map(bool, page.map_elements("#rows img", "element.naturalWidth"))) == len(shapes))
    for index in range(len(shapes)):
        page.select_row(f"{index}.png")
        assert page.is_visible("#pair")
    assert "showing 8192 x 1 at" in page.find("#note").text
    assert not page.find("#failures").is_displayed()


@at_both_widths
def test_report_failures_are_listed_above_table(screen, open_page, long_report):
    page = open_page(long_report, screen)
    assert page.is_visible("#failures li")
    assert page.find("#failures li").text.startswith("broken.png: not a PNG")
    assert page.get_box("#failures")["bottom"] <= page.get_box("#list")["top"]


@at_both_widths
def test_report_arrow_keys_select_rows_and_tab_focuses_slider(screen, open_page, long_report):
    page = open_page(long_report, screen)
    page.find("#rows tr").click()
    page.press_keys(Keys.UP, Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.UP)
    assert page.press_keys(Keys.TAB) == page.find("#slider")
    assert page.find("#name").text == "02.png"
    assert page.press_keys(Keys.SHIFT + Keys.TAB) == page.find("tr[aria-current]")
    page.press_keys(Keys.END, Keys.UP)
    assert page.find("#name").text == "40.png"
    page.wait_until(lambda: page.is_visible("tr[aria-current]") and page.is_visible("#viewport"))


def test_report_row_click_on_phone_scrolls_to_viewer(open_page, long_report):
    page = open_page(long_report, PHONE | {"height": 500})
    assert not page.is_visible("#viewport")
    page.select_row("01.png")
    page.wait_until(lambda: page.get_box("#viewport")["bottom"] <= 500 and page.is_visible("#name"))


@at_both_widths
def test_report_zoom_preserves_viewport_center(screen, open_page, long_report):
    page = open_page(long_report, screen)

    def get_center_fractions():
        viewport_box, pair_box, viewport = page.get_box("#viewport"), page.get_box("#pair"), page.find("#viewport")
        return (
            (viewport_box["x"] + viewport.get_property("clientWidth") / 2 - pair_box["x"]) / pair_box["width"],
            (viewport_box["y"] + viewport.get_property("clientHeight") / 2 - pair_box["y"]) / pair_box["height"],
        )

    page.find("#zoom").send_keys(Keys.DOWN, Keys.DOWN, Keys.DOWN)
    assert get_center_fractions() == pytest.approx((0.5, 0.5), abs=0.01)
    page.driver.execute_script("arguments[0].scrollBy(300, -200)", page.find("#viewport"))
    expected_center, width = get_center_fractions(), page.get_box("#pair")["width"]
    page.find("#zoom").send_keys(Keys.DOWN)
    assert page.get_box("#pair")["width"] == 2 * width
    assert get_center_fractions() == pytest.approx(expected_center, abs=0.002)


@at_both_widths
def test_report_divider_separates_labeled_sides(screen, open_page, long_report):
    page = open_page(long_report, screen)
    page.select_row("01.png")
    page.find("#zoom").send_keys("1x")
    page.find("#slider").send_keys(*[Keys.RIGHT] * 25)
    assert page.find("#sides").text.split() == ["before", "after"]
    assert page.get_box("#sides :first-child")["right"] < page.get_box("#sides :last-child")["left"]
    screenshot = page.take_screenshot("#pair")[2:-2]
    before, after = (canvas[2:-2] for canvas in page.read_canvases())
    assert np.array_equal(before, load_sample(mode="RGBA")[2:-2])
    assert np.isin(screenshot[:, 100:126, 0], after[..., 0]).all()
    assert len(np.unique(screenshot[:, 2:90, 0])) > len(np.unique(before[:, 2:90, 0])) / 2
    assert (screenshot[:, 95:97] == 255).all()


@at_both_widths
def test_report_divider_follows_mouse_or_touch_drag(screen, open_page, mixed_report):
    page = open_page(mixed_report, screen)
    page.select_row("icon.png")
    divider_box, width = page.get_box("#divider"), page.get_box("#pair")["width"]
    if screen["mobile"]:
        x, y = divider_box["x"] + divider_box["width"] / 2, divider_box["y"] + 50
        for event_type, offsets in ("touchStart", [0]), ("touchMove", [-30]), ("touchMove", [-80]), ("touchEnd", []):
            touch_points = [{"x": x + offset, "y": y} for offset in offsets]
            page.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touch_points})
    else:
        actions = ActionChains(page.driver, duration=0)
        actions.drag_and_drop_by_offset(page.find("#divider"), -80, 0).move_by_offset(40, 0).perform()
    page.wait_until(lambda: page.get_box("#divider")["x"] == pytest.approx(divider_box["x"] - 80, abs=width / 100))
    assert int(page.find("#slider").get_property("value")) == pytest.approx(50 - 100 * 80 / width, abs=1)


@at_both_widths
def test_report_small_transparent_icon_is_enlarged_on_selected_background(screen, open_page, mixed_report):
    page = open_page(mixed_report, screen)
    page.select_row("icon.png")
    width = page.get_box("#pair")["width"]
    assert width >= 256
    assert width % 16 == 0
    for background, expected_levels in ("black", [0, 250]), ("checkerboard", [204, 250, 255]):
        Select(page.find("#background")).select_by_visible_text(background)
        assert np.unique(page.take_screenshot("#pair")[2:-2, 2 : width * 3 // 8, 0]).tolist() == expected_levels


@at_both_widths
def test_report_animation_pauses_and_seeks_both_sides(screen, open_page, mixed_report):
    preview = read_page_data(mixed_report)["rows"][2]["preview"]
    expected_sides = [
        [np.array(frame.convert("RGBA")) for frame in ImageSequence.Iterator(open_image(base64.b64decode(encoded)))]
        for encoded in (preview[side].partition(",")[2] for side in ("before", "after"))
    ]
    page = open_page(mixed_report, screen)
    assert not page.find("#playback").is_displayed()
    page.select_row("moving.png")

    def wait_for_frame(index):
        page.wait_until(lambda: page.find("#frame-number").text == f"{index + 1} / {FRAME_COUNT}")
        for canvas, frames in zip(page.read_canvases(), expected_sides, strict=True):
            assert np.array_equal(canvas, frames[index] * (frames[index][..., 3:] > 0))

    page.wait_until(lambda: not page.find("#frame-number").text.startswith("1 /"))
    assert page.is_visible("#play")
    page.find("#play").click()
    paused_index = int(page.find("#frame").get_property("value"))
    page.driver.execute_async_script("setTimeout(arguments[0], 150)")
    wait_for_frame(paused_index)
    for key, index in (Keys.END, 39), (Keys.LEFT, 38), (Keys.HOME, 0), (Keys.RIGHT * 5, 5), (Keys.LEFT, 4):
        page.find("#frame").send_keys(key)
        wait_for_frame(index)
    assert page.find("#play").text == "Play"
    page.find("#play").click()
    page.wait_until(lambda: page.find("#frame").get_property("value") != "4")
    page.select_row("icon.png")
    assert [canvas[..., 3].sum() for canvas in page.read_canvases()] == [64 * 255] * 2


@at_both_widths
def test_report_psnr_sort_lists_lossless_first(screen, open_page, mixed_report):
    page = open_page(mixed_report, screen)
    page.find("th.psnr").click()
    first, *others = page.map_elements("td.psnr", "element.textContent")
    assert first == "lossless"
    assert others == sorted(others, key=lambda text: -float(text.removesuffix(" dB")))
    page.find("th.psnr").click()
    assert page.map_elements("td.psnr", "element.textContent") == [*reversed(others), "lossless"]


@pytest.mark.parametrize("screen", [DESKTOP, DESKTOP | {"width": 950}, PHONE], ids=["desktop", "narrow", "phone"])
def test_report_name_and_score_are_visible_together(screen, open_page, mixed_report):
    page = open_page(mixed_report, screen)
    assert page.map_elements("#list", "element.scrollWidth - element.clientWidth") == [0]
    assert all(map(page.is_visible, ("td.input", "td.score", "#metrics")))
    assert page.find("#metrics").text.startswith(f"score {page.find('td.score').text}; PSNR ")


@at_both_widths
def test_report_sort_scrolls_to_first_row(screen, open_page, long_report):
    page = open_page(long_report, screen)
    page.select_row("39.png")
    assert not page.is_visible("#rows tr")
    page.find("th.input").click()
    assert page.is_visible("#rows tr")


@at_both_widths
def test_explore_image_k_slider_updates_every_view(screen, open_page, image_explorer):
    page = open_page(image_explorer, screen)
    initial_url, initial_x = page.find("#quantized").get_attribute("src"), page.find("#marker").get_attribute("cx")
    page.find("#k").send_keys(Keys.END)
    assert "65,920" in page.find("#bits").text
    assert page.count("#palette span") == page.count("#centers path") == 16
    assert page.find("#quantized").get_attribute("src") != initial_url
    assert page.find("#marker").get_attribute("cx") != initial_x
    assert np.array_equal(decode_data_url(page.find("#original").get_attribute("src")), load_sample(mode="RGBA"))

    def get_fills(selector):
        return set(page.map_elements(selector, "element.getAttribute('fill')"))

    assert len(get_fills("#points circle")) > 1000
    page.find("#last").click()
    assert page.find("#step").text.endswith("done.")
    assert get_fills("#points circle") == get_fills("#centers path")


@at_both_widths
def test_explore_small_image_is_enlarged_without_interpolation(screen, open_page, image_explorer):
    page = open_page(image_explorer, screen)
    original_box, quantized_box = page.get_box("#original"), page.get_box("#quantized")
    assert original_box["top"] == quantized_box["top"]
    assert original_box["right"] < quantized_box["left"]
    assert quantized_box["width"] == quantized_box["height"] > min(0.45 * screen["width"], 400)
    colors = np.unique(page.take_screenshot("#quantized")[2:-2, 2:-2].reshape(-1, 4), axis=0)
    assert len(colors) == page.count("#palette span")


@pytest.mark.parametrize("pixels", [np.zeros((1, 1), np.uint8), np.zeros((9, 9, 4), np.uint8), make_noise(3, 900, 4)])
def test_explore_degenerate_image_reaches_last_step(pixels, open_page):
    Path("a.png").write_bytes(encode_with_pillow(pixels))
    run_cli("explore", "a.png", "-o", "a.html", "--max-k", 3)
    page = open_page("a.html")
    page.find("#last").click()
    assert page.find("#outcome").text.startswith("This run")


@at_both_widths
def test_explore_table_steps_alternate_until_done(screen, open_page, table_explorer):
    page = open_page(table_explorer, screen)
    page.find("#k").send_keys(Keys.HOME, Keys.RIGHT, Keys.RIGHT)
    assert page.count("#regions polygon") == 3
    descriptions = []
    while page.count("#next:enabled"):
        descriptions += page.map_elements("#next", "(element.click(), getById('step').textContent)")
    assert [description.split()[0] for description in descriptions[:3]] == ["Assign", "Update", "Assign"]
    assert descriptions[-1].endswith("done.")
    page.find("#back").click()
    assert page.find("#step").text == descriptions[-2]


@at_both_widths
def test_explore_history_navigation_restores_consistent_state(screen, open_page, table_explorer):
    page = open_page(table_explorer, screen)
    page.find("#k").send_keys(Keys.END)
    page.find("#next").click()
    page.driver.get("about:blank")
    page.driver.back()
    k = int(page.find("#k").get_property("value"))
    assert int(page.find("#k-value").text) == page.count("#regions polygon") == page.count("#centers path") == k
    assert (page.find("#progress").get_property("value") == "0") == page.find("#step").text.startswith("Start")
    page.find("#last").click()
    assert page.find("#step").text.endswith("done.")


@at_both_widths
@pytest.mark.parametrize("scale", [1e6, 1e40])
def test_explore_large_unscaled_values_have_whole_labels(scale, screen, open_page):
    names = "sale price in the currency of the listing before taxes and fees", "assessed value " * 4 + "of the lot"
    values = np.random.default_rng(0).uniform(0.1, 3, (60, 2)) * scale
    np.savetxt("a.csv", values, delimiter=",", header=",".join(names), comments="")
    run_cli("explore", "a.csv", "--no-scale", "-o", "a.html", "--max-k", 4)
    page = open_page("a.html", screen)
    for container, labels in ("#curve", "#curve text"), ("#plot", "#plot p"):
        bounds = page.get_box(container)
        for box in page.map_elements(labels, "element.getBoundingClientRect().toJSON()"):
            assert bounds["left"] <= box["left"] < box["right"] <= bounds["right"]
            assert bounds["top"] <= box["top"] < box["bottom"] <= bounds["bottom"]
    assert [page.find(title).text.split(":")[0] for title in ("#x-title", "#y-title")] == list(names)


def test_explore_long_run_converges_and_labels_both_distortions(open_page):
    np.savetxt("a.csv", np.random.default_rng(0).normal(size=(5000, 2)), delimiter=",", header="x,y", comments="")
    run_cli("explore", "a.csv", "-o", "a.html", "--max-k", 12)
    runs = read_page_data("a.html")["runs"]
    assert max(map(len, runs)) > 40
    assert all(run[-1]["label_changes"] == [] for run in runs)
    page = open_page("a.html")
    page.find("#k").send_keys(Keys.END)
    page.find("#last").click()
    (lloyd_text,) = re.findall(r"This run's distortion: ([\d.]+)\.", page.find("#step").text)
    (search_text,) = re.findall(r"The search at K = 12: ([\d.]+)", page.find("#curve").text)
    expected = rf"This run ends at {lloyd_text}, and imgquant's search.* {search_text}\. "
    assert re.match(expected, page.find("#outcome").text)
