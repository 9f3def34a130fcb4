"""The conventions that every command gets from the batch runner, seen through `segment`."""

import os
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust.cli.batches import job
from pixclust.cli.commands import segment_batch
from pixclust.io import rereading

STRIPES = np.repeat(np.uint8([[200, 10, 90]]), 8, axis=1).repeat(12, axis=0)
LABELS = np.repeat([[2, 0, 1]], 8, axis=1).repeat(12, axis=0)


def make(*names, pixels=STRIPES):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(name)


def listing(folder="."):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def labels(path):
    return np.asarray(Image.open(path))


def test_a_folder_keeps_its_stems_and_subfolders(cli):
    make("in/a.png", "in/deep/b.v2.BMP", "in/.hidden/c.png", "in/._a.png")
    Path("in/notes.txt").write_text("not an image")
    ran = cli("segment", "in", "-k", 3, "-o", "out", "--json")
    assert ran.status == 0
    assert [record["output"] for record in ran.records] == ["out/a.png", "out/deep/b.v2.png"]
    assert listing("out") == ["a.png", "deep/b.v2.png"]
    assert np.array_equal(labels("out/deep/b.v2.png"), LABELS)


@pytest.mark.parametrize("options", [[], ["-o", "in/out"], ["--memberships", "in"]])
def test_a_second_run_does_not_take_the_first_one_s_results(cli, options):
    make("in/a.png", "in/alone.classes.png")
    first, second = (cli("segment", "in", "-k", 3, "--json", "--overwrite", *options) for _ in range(2))
    assert [record["input"] for record in second.records] == ["in/a.png", "in/alone.classes.png"]
    assert first.records == second.records


def test_a_file_given_twice_is_done_once(cli):
    make("a.png")
    ran = cli("segment", "a.png", "./a.png", "-k", 3, "--json")
    assert (ran.status, len(ran.records)) == (0, 1)


@pytest.mark.parametrize("inputs", [["in/x.png", "in/x.bmp"], ["in/x.png", "other/x.png"]])
def test_a_clash_of_names_is_refused_even_with_overwrite(cli, inputs):
    make(*inputs, "y.png")
    ran = cli("segment", *inputs, "y.png", "-k", 3, "-o", "out", "--overwrite")
    assert ran.status == 1
    assert all(name in ran.errors[0] for name in inputs)
    assert listing("out") == ["y.png"]


def test_bad_files_do_not_stop_a_batch(cli):
    make("in/a.png", "in/z.png")
    Path("in/text.png").write_text("hello")
    Path("in/cut.jpg").write_bytes(Path("photo.jpg").read_bytes()[:9000])
    Path("empty").mkdir()
    ran = cli("segment", "in", "gone.png", "empty", "-k", 3, "-o", "out")
    assert ran.status == 1
    assert [sum(name in line for line in ran.errors) for name in ("text", "cut", "gone", "empty")] == [1] * 4
    assert listing("out") == ["a.png", "z.png"]


@pytest.mark.parametrize(
    ("error", "words"), [(MemoryError(), "memory"), (KeyError("x"), "Unexpected KeyError")]
)
def test_any_failure_is_one_line_that_names_its_file(cli, monkeypatch, error, words):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(segment_batch, "segment", fail)
    make("in/a.png")
    ran = cli("segment", "in", "-k", 3)
    (line,) = ran.err.splitlines()
    assert ran.status == 1
    assert "in/a.png" in line
    assert words in line


def test_an_output_is_replaced_only_with_overwrite(cli):
    make("a.png")
    Path("out.png").write_text("mine")
    ran = cli("segment", "a.png", "-k", 3, "-o", "out.png")
    assert (ran.status, Path("out.png").read_text()) == (1, "mine")
    assert "--overwrite" in ran.err
    assert cli("segment", "a.png", "-k", 3, "-o", "out.png", "--overwrite").status == 0
    assert np.array_equal(labels("out.png"), LABELS)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("option", ["-o", "--csv", "--save-model"])
@pytest.mark.parametrize("victim", ["a.png", "mask.png", "model.png"])
def test_what_is_read_is_never_overwritten(cli, victim, option, link):
    make("a.png", "mask.png")
    pixclust.segment("a.png", 3).model.save("model.png")
    before, target = Path(victim).read_bytes(), victim
    if link:
        link(victim, target := "link.png")
    ran = cli("segment", "a.png", "--model", "model.png", "--mask", "mask.png", option, target, "--overwrite")
    assert (ran.status, len(ran.errors)) == (1, 1)
    assert Path(victim).read_bytes() == before


def test_the_files_behind_a_vrt_are_never_overwritten(cli):
    rasterio = pytest.importorskip("rasterio")
    pytest.importorskip("rasterio.shutil")
    grid = rasterio.Affine(10, 0, 0, 0, -10, 0)
    with rasterio.open("scene.tif", "w", "GTiff", 24, 12, 1, "EPSG:32633", grid, "uint8") as file:
        file.write(STRIPES, 1)
    rasterio.shutil.copy("scene.tif", "scene.vrt", driver="VRT")
    assert "a part of scene.vrt" in cli("segment", "scene.vrt", "-k", 3, "-o", ".", "--overwrite").errors[0]
    assert np.array_equal(labels("scene.tif"), STRIPES)


def test_in_place_replaces_each_input_by_its_own_result_only(cli):
    make("in/a.png", "in/b.png", "x/a.png")
    assert cli("segment", "in", "-k", 3, "-o", "in", "--overwrite").status == 1
    assert np.array_equal(labels("in/a.png"), STRIPES)
    assert cli("segment", "in", "-k", 3, "--in-place").status == 0
    assert listing("in") == ["a.png", "b.png"]
    assert np.array_equal(labels("in/a.png"), LABELS)


def test_in_place_goes_on_past_a_file_that_cannot_hold_its_result(cli):
    make("in/a.jpg", "in/b.png")
    before = Path("in/a.jpg").read_bytes()
    ran = cli("segment", "in", "-k", 3, "--in-place", "--threads", 1)
    assert (ran.status, len(ran.errors)) == (1, 1) and "a.jpg" in ran.errors[0]
    assert Path("in/a.jpg").read_bytes() == before
    assert np.array_equal(labels("in/b.png"), LABELS)


def test_in_place_spares_a_mask_that_is_also_an_input(cli):
    make("in/a.png", "in/mask.png")
    ran = cli("segment", "in/a.png", "in/mask.png", "-k", 3, "--mask", "in/mask.png", "--in-place")
    assert ran.status == 1
    assert np.array_equal(labels("in/mask.png"), STRIPES)


@pytest.mark.parametrize("option", ["-o", "--csv", "--save-model", "--memberships"])
def test_a_missing_folder_is_found_before_anything_is_written(cli, option):
    ran = cli("segment", "photo.jpg", "-k", 3, option, "nowhere/x.tif")
    assert (ran.status, listing()) == (1, ["photo.jpg"])
    assert "folder does not exist" in ran.errors[0]


def test_masks_in_a_folder_are_matched_by_name(cli):
    make("in/a.png", "in/deep/a.png", "in/none.png")
    make("in/masks/a.bmp", pixels=STRIPES > 50)
    make("in/masks/deep/a.png", pixels=STRIPES < 100)
    ran = cli("segment", "in", "-k", 2, "--mask", "in/masks", "-o", "out", "--json")
    assert [record["centers"] for record in ran.records] == [[[90], [200]], [[10], [90]]]
    assert (ran.status, len(ran.errors)) == (1, 1)
    assert "no mask named none" in ran.err


def test_a_stacked_folder_is_in_numeric_order_without_earlier_results(cli):
    for number in (1, 2, 10):
        make(f"slices/z{number}.png", pixels=np.full((5, 6), 20 * number, np.uint8))
    assert cli("segment", "slices", "-k", 1).status == 0
    assert cli("segment", "slices/", "--stack", "z", "-k", 3).status == 0
    assert np.asarray(pixclust.read("slices.classes.tif", stack="z")).shape[:3] == (3, 5, 6)
    assert cli("segment", "slices", "--stack", "z", "-k", 3, "-o", "v.npy").status == 0
    assert np.load("v.npy")[:, 0, 0].tolist() == [0, 1, 2]
    ran = cli("segment", "slices", "--stack", "frames", "-k", 3, "-o", "slices/z1.png", "--overwrite")
    assert "is an input" in ran.errors[0]


@pytest.mark.parametrize(("large_pixels", "together"), [(1 << 20, 3), (100, 1)])
def test_small_files_run_side_by_side_and_large_ones_in_turn(cli, monkeypatch, large_pixels, together):
    running, counts, meeting = [], [], threading.Barrier(together, timeout=30)

    def watched(*arguments, **options):
        running.append(None)
        meeting.wait()
        time.sleep(0.01)
        counts.append(len(running))
        meeting.wait()
        running.pop()
        return pixclust.segment(*arguments, **options)

    monkeypatch.setattr(job, "_LARGE_PIXELS", large_pixels)
    monkeypatch.setattr(segment_batch, "segment", watched)
    make(*(f"in/{number}.png" for number in range(6)))
    ran = cli("segment", "in", "-k", 3, "--threads", 3, "--json")
    assert [record["input"] for record in ran.records] == [f"in/{number}.png" for number in range(6)]
    assert max(counts) == together


def test_a_shared_fit_is_the_same_when_files_are_read_again(cli, monkeypatch):
    make("in/a.png")
    shutil.copy("photo.jpg", "in/b.jpg")
    command = ("segment", "in", "-k", 4, "--shared-model", "--json", "--overwrite")
    held = cli(*command).records, labels("in/b.classes.png")
    monkeypatch.setattr(rereading, "_KEPT_BYTES", 0)
    assert cli(*command).records == held[0]
    assert np.array_equal(labels("in/b.classes.png"), held[1])


def test_a_pipe_or_a_looping_link_in_a_folder_stops_nothing(cli):
    make("in/a.png", "in/z.png")
    os.mkfifo("in/pipe.png")
    Path("in/loop.png").symlink_to("loop.png")
    ran = cli("segment", "in", "-k", 3, "-o", "out")
    assert (ran.status, len(ran.errors), listing("out")) == (1, 1, ["a.png", "z.png"])
    assert "Cannot read in/loop.png" in ran.errors[0]


def test_a_format_agrees_with_any_of_its_suffixes(cli):
    make("a.png")
    assert cli("segment", "a.png", "-k", 3, "--format", "tiff", "-o", "b.tif").status == 0
    assert "contradicts" in cli("segment", "a.png", "-k", 3, "--format", "tiff", "-o", "b.png").err


@pytest.mark.parametrize("command", ["segment -k 3", "quantize", "palette"])
def test_a_device_takes_the_default_format(cli, command):
    make("a.png")
    ran = cli(*command.split(), "a.png", "-o", os.devnull)
    assert ran.status == 0 and ran.out.startswith(f"a.png -> {os.devnull}: ")
