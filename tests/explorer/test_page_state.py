"""Settings, failures, downloads, names and the brush, in Chromium."""

import io
import shlex
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
from explorer.browsing import choose, downloaded, expect, screen, settled
from PIL import Image

import pixclust
from pixclust.cli import run

NAME = """<img src=x> "it's", $(a)"""


@pytest.fixture
def cube(photo):
    return np.dstack([photo[::8, ::8]] * 4) * np.arange(1, 13, dtype=np.uint16)


def copied(page, language):
    page.get_by_role("radio", name=language).check()
    page.evaluate("navigator.clipboard.writeText('')")
    page.locator(".code > button").click()
    while not (code := page.evaluate("navigator.clipboard.readText()")):
        expect(page.locator(".alert:not(.note)")).to_be_hidden()
    return code


def reproduced(page):
    """The result of the copied Python. It and the copied command must write what Download does."""
    (name, content), names = downloaded(page), {}
    exec(copied(page, "Python"), names)
    assert Path(name).read_bytes() == content
    Path(name).write_bytes(b"")
    assert run([*shlex.split(copied(page, "Command"))[1:], "--quiet"]) == 0
    assert Path(name).read_bytes() == content
    return names["result"]


def test_k_outlasts_mean_shift(page):
    page.get_by_role("slider", name="Classes, K").fill("12")
    page.get_by_label("Method").select_option("meanshift")
    expect(page.locator(".headline")).to_contain_text("mean shift")
    page.get_by_label("Method").select_option("kmeans")
    expect(page.locator(".headline")).to_contain_text("12 classes by k-means")


def test_a_scene_resets_what_cannot_apply_and_offers_its_bands(page, cube):
    tifffile.imwrite("scene.tif", cube, photometric="minisblack", planarconfig="contig")
    page.get_by_label("Space").select_option("lab")
    page.get_by_role("radio", name="Binarize").check()
    page.get_by_label("Find the writing").check()
    expect(choose(page, "scene.tif").locator(".headline")).to_contain_text("2 classes")
    page.get_by_role("radio", name="Classes").check()
    expect(page.locator(".headline")).to_contain_text("4 classes")
    expect(page.get_by_label("Space")).to_have_value("auto")

    page.get_by_role("radio", name="Regions").check()
    settled(page).get_by_role("combobox", name="Colors").select_option("outlines")
    page.get_by_role("radio", name="Quantize").check()
    expect(page.get_by_role("alert")).to_contain_text("has 12. Choose them under Bands")
    expect(page.get_by_role("button", name="Download")).to_be_disabled()
    expect(page.get_by_role("combobox", name="Colors")).to_have_value("own")
    failed = screen(page)
    page.get_by_role("radio", name="Original").check()
    assert np.array_equal(screen(page), failed)

    page.get_by_label("Bands").fill("3,1-2")
    page.keyboard.press("Enter")
    expect(page.locator(".headline")).to_have_text("16 colors")
    expect(page.get_by_role("alert")).to_be_hidden()
    assert reproduced(page).image.band_numbers == (3, 1, 2)

    page.get_by_role("radio", name="Classes").check()
    page.get_by_label("Features").select_option("nd")
    page.get_by_label("Band a").select_option("2")
    page.get_by_label("Bands", exact=True).fill("2,5")
    page.keyboard.press("Enter")
    expect(page.locator("pre")).to_contain_text("--features nd:5:2")


def test_a_cube_has_a_choice_of_axis_and_a_folder_a_true_message(page, cube, tmp_path):
    np.save("cube.npy", cube.transpose(2, 0, 1))
    expect(choose(page, "cube.npy").get_by_role("alert")).to_contain_text("Band axis")
    page.get_by_label("Band axis").select_option("Axis 0: 12 bands")
    expect(page.locator(".facts")).to_contain_text("12 bands")
    assert np.array_equal(reproduced(page).labels, pixclust.segment(cube, 4, channel_axis=-1).labels)

    (tmp_path / "scans").mkdir()
    mouse, data = page.context.new_cdp_session(page), {"items": [], "files": [str(tmp_path / "scans")]}
    for kind in ("dragEnter", "dragOver", "drop"):
        drag = {"type": kind, "x": 600, "y": 300, "data": data | {"dragOperationsMask": 1}}
        mouse.send("Input.dispatchDragEvent", drag)
    expect(page.get_by_role("alert")).to_contain_text("scans is a folder")


def test_download_waits_for_the_settings_at_hand(page, server, monkeypatch):
    page.get_by_role("radio", name="Quantize").check()
    expect(page.locator(".size")).to_contain_text("kB")
    answer, release = server.session.answer, threading.Event()
    monkeypatch.setattr(server.session, "answer", lambda *request: release.wait(100) and answer(*request))
    page.get_by_label("Format").select_option("gif")
    page.get_by_role("spinbutton", name="Target size").fill("40")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
        release.set()
    content = Path(download.value.path()).read_bytes()
    assert content.startswith(b"GIF")
    assert 20_000 < len(content) <= 40_000
    expect(page.get_by_role("spinbutton", name="Colors")).to_have_value("256")


def test_many_regions_download_as_the_picture_or_as_labels(page):
    page.get_by_role("radio", name="Regions").check()
    page.get_by_role("spinbutton", name="Detail").fill("100")
    regions = pixclust.regions("photo.jpg", detail=100)
    assert regions.count > 255
    assert np.array_equal(Image.open(io.BytesIO(downloaded(page)[1])), regions.render())
    page.get_by_label("Save as").select_option("labels")
    assert np.array_equal(tifffile.imread(io.BytesIO(downloaded(page)[1])), regions.labels)


def test_play_works_in_the_opening_state(tab, server):
    tab.goto(server.url)
    settled(tab).get_by_role("button", name="Play").click()
    expect(tab.locator("output")).to_contain_text("Iteration")
    expect(tab.get_by_label("Start")).to_have_value("random")


def test_the_legend_lists_every_class(page):
    page.get_by_role("spinbutton", name="Classes, K").fill("300")
    expect(page.locator(".legend button")).to_have_count(300)


def test_classes_are_named_and_merged_in_the_legend(page):
    for number in (1, 3):
        page.get_by_role("button", name=f"Class {number}").click()
    page.get_by_role("textbox", name="Name").fill(NAME)
    page.get_by_role("button", name="Merge 2 classes").click()
    expect(page.locator(".legend i")).to_have_text(["class 0", NAME, "class 2"])
    merged = reproduced(page)
    assert merged.names[1] == NAME
    assert np.array_equal(merged.labels == 1, pixclust.segment("photo.jpg", 4).labels % 2)

    for k, names in (("5", 0), ("4", 3)):
        page.get_by_role("slider", name="Classes, K").fill(k)
        expect(settled(page).locator(".legend i")).to_have_count(names)
    page.get_by_label("Find objects").check()
    expect(page.locator(".headline")).to_have_text(f"{merged.objects(NAME).count} objects")
    expect(page.locator("img")).to_have_count(0)
    page.get_by_label("Of class").select_option("2")
    page.get_by_role("slider", name="Classes, K").fill("2")
    expect(page.locator("pre")).to_contain_text("-k 2 --objects 1")
    expect(page.get_by_label("Of class")).to_have_value("1")


def test_painted_examples_become_classes_and_are_saved_with_the_code(page):
    def paint(*shares):
        box = page.locator(".stage canvas").bounding_box()
        for number, (x, y) in enumerate(shares):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            if not number:
                page.mouse.down()

    thirds = np.repeat(np.array([[[200, 0, 0], [0, 160, 0], [0, 140, 60]]], np.uint8), 30, axis=1).repeat(
        60, 0
    )
    Image.fromarray(thirds).save("thirds.png")
    choose(page, "thirds.png").get_by_role("button", name="Paint").click()
    page.get_by_label("Name of brush 1").fill("red")
    paint((0.2, 0.4), (0.2, 0.6))
    page.mouse.up()
    page.get_by_label("Name of brush 2").fill(NAME)
    paint((0.5, 0.4), (0.5, 0.6))
    expect(page.locator(".legend button")).to_have_text(["0red33.3%", f"1{NAME}66.7%"])
    page.mouse.up()
    page.get_by_role("button", name="Add class").click()
    paint((0.8, 0.5))
    page.mouse.up()
    expect(page.locator(".legend span:last-child")).to_have_text(["33.3%"] * 3)
    assert reproduced(page).labels[0, ::30].tolist() == [0, 1, 2]
    expect(page.get_by_role("alert")).to_contain_text(f"saved in {next(Path.cwd().glob('*.examples-*'))}.")

    before = page.locator(".stage").bounding_box()
    paint((0.8, 0.4))
    assert settled(page).locator(".stage").bounding_box() == before
    page.mouse.up()
    expect(page.get_by_role("alert")).to_be_hidden()
    page.get_by_role("button", name="Undo").click()
    settled(page)

    page.reload()
    expect(page.locator(".legend i")).to_have_text(["red", NAME, "class C"])
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".legend i")).to_have_text(["red", NAME])
