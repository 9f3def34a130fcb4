"""Zooming, pointing, slicing and the layout, in Chromium."""

import re

import nibabel
import numpy as np
import pytest
import tifffile
from explorer.browsing import choose, expect, screen, settled


def drawn(page):
    """The part of the stage that the image covers."""
    pixels = screen(page)
    rows, columns = np.nonzero(pixels[..., 3])
    return pixels[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1, :3]


def test_100_percent_is_exact_though_the_fit_is_larger(page, photo):
    page.set_viewport_size({"width": 1441, "height": 901})
    page.get_by_role("radio", name="Original").check()
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".scale")).to_have_text("100%")
    assert np.array_equal(drawn(page), photo)
    page.get_by_label("Zoom out").click()
    assert drawn(page).shape[1] == 400


def test_the_readout_follows_the_view_under_a_still_pointer(page, photo):
    def check():
        under = screen(page)[100, 200]
        expect(page.locator(".readout")).to_contain_text("R {}G {}B {}".format(*under))
        x, y = map(int, re.search(r"x (\d+)y (\d+)", page.locator(".readout").text_content()).groups())
        assert np.array_equal(photo[y, x], under[:3])
        return x, y

    page.get_by_role("radio", name="Original").check()
    box = page.locator(".stage canvas").bounding_box()
    spot = round(box["x"]) + 200.5, round(box["y"]) + 100.5
    page.mouse.click(*spot)
    for _ in range(3):
        page.keyboard.press("+")
    zoomed = check()
    page.mouse.down()
    page.mouse.move(spot[0] + 900, spot[1] + 600)
    page.mouse.move(*spot)
    page.mouse.up()
    assert check() != zoomed


def test_two_fingers_pinch(page):
    fitted = drawn(page).shape[1] / 600
    box, touch = page.locator(".stage canvas").bounding_box(), page.context.new_cdp_session(page)
    for kind, gap in (("touchStart", 40), ("touchMove", 80), ("touchMove", 120), ("touchEnd", 0)):
        fingers = [{"x": box["x"] + 300 + side * gap, "y": box["y"] + 200} for side in (-1, 1) if gap]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    expect(page.locator(".scale")).to_have_text(re.compile(r"^[2-9]\d\d%"))
    assert int(page.locator(".scale").text_content()[:-1]) == pytest.approx(300 * fitted, abs=2)


def test_a_scan_has_true_proportions_and_a_choice_of_plane(page):
    body = np.zeros((40, 60, 8), np.uint8)
    body[:, :, 6:] = 255
    nibabel.Nifti1Image(body, np.diag([1, 1, 5, 1])).to_filename("scan.nii")
    choose(page, "scan.nii").get_by_label("Plane").select_option(label="Sagittal, back to front")
    expect(settled(page).locator(".planes span")).to_have_text("Slice 21 of 40")
    picture = drawn(page)[..., 0]
    assert round(picture.shape[1] / picture.shape[0], 1) == 1.5
    assert picture[5, 5] > 200 > 100 > picture[-5, 5]


def test_time_and_depth_each_have_a_slider(page):
    stack = np.arange(12, dtype=np.uint8).reshape(3, 4, 1, 1) * np.ones((8, 8), np.uint8)
    tifffile.imwrite("stack.tif", stack, imagej=True, metadata={"axes": "TZYX"})
    choose(page, "stack.tif").get_by_label("Frame").fill("3")
    page.get_by_label("Slice").fill("2")
    expect(page.locator(".planes span")).to_have_text(["Frame 3 of 3", "Slice 2 of 4"])
    settled(page).locator(".stage canvas").hover()
    expect(page.locator(".readout")).to_contain_text(re.compile(r"(gray|value) 9$"))


def test_small_windows_hide_nothing(page):
    page.get_by_role("slider", name="Classes, K").fill("24")
    page.get_by_role("radio", name="Python").check()
    expect(page.locator(".legend button")).to_have_count(24)
    for width, height in ((400, 760), (360, 640), (1024, 520)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.locator(".legend").evaluate("node => node.scrollHeight <= node.clientHeight")
        assert page.evaluate("document.documentElement.scrollWidth") == width
        play, code = (page.locator(part).bounding_box() for part in (".play", ".code"))
        assert play["y"] + play["height"] < code["y"]
        canvas = page.locator(".stage canvas")
        canvas.hover()
        box = canvas.bounding_box()
        x, y = box["x"] + box["width"] / 2 - 90, box["y"] + box["height"] - 30
        page.mouse.move(x, y)
        page.wait_for_function(
            """([x, y]) => {
              const { top, bottom, right } = document.querySelector(".readout").getBoundingClientRect();
              return right > 0 && (x > right || y < top || y > bottom);
            }""",
            arg=[x, y],
            timeout=10_000,
        )
