import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust.io import rereading
from pixclust.io.color.profiles import from_cicp


@pytest.fixture
def pictures(folder, photo):
    (folder / "in" / "sub").mkdir(parents=True)
    Image.fromarray(photo[:90, :90]).save("in/a.png")
    Image.fromarray(photo[200:290, 200:290]).save("in/sub/b.png")
    return ["in/a.png", "in/sub/b.png"]


def encoded(result, **options):
    stream = io.BytesIO()
    result.save(stream, **options)
    return stream.getvalue()


def test_the_default_output_lies_beside_the_input(cli, folder):
    ran = cli("quantize", "photo.jpg", "--json")
    content = (folder / "photo.quantized.png").read_bytes()
    assert content == encoded(pixclust.quantize("photo.jpg"))
    (record,) = ran.records
    assert (record["colors"], len(record["palette"]), record["output_bytes"]) == (256, 256, len(content))
    assert cli("quantize", "photo.jpg").status == 1


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--colors 8 --dither ordered --strength 0.5", {"colors": 8, "dither": "ordered", "strength": 0.5}),
        ("--colors auto --space raw", {"colors": "auto", "space": "raw"}),
        ("--quality 40 --bits 5,6,5", {"quality": 40, "bits": (5, 6, 5)}),
        ("--bits 4 --keep red,#00ff00 --keep 0,0,255", {"bits": 4, "keep": ["red", "lime", "blue"]}),
        ("--palette p.hex --colors 2", {"palette": ["#000000", "#ffffff", "#808080"], "colors": 2}),
    ],
)
def test_options_reach_the_library(cli, folder, pictures, flags, options):
    (folder / "p.hex").write_text("000000\nffffff\n808080\n")
    assert cli("quantize", pictures[0], "-o", "x.gif", *flags.split()).status == 0
    assert (folder / "x.gif").read_bytes() == encoded(pixclust.quantize(pictures[0], **options), format="gif")


def test_a_folder_shares_a_palette_and_survives_a_bad_file(cli, folder, pictures):
    (folder / "in" / "bad.png").write_text("no picture")
    ran = cli("quantize", "in", "-o", "out", "--shared-palette", "--colors", 16)
    assert (ran.status, len(ran.errors)) == (1, 1)
    assert "2 files: " in ran.err
    assert " saved." in ran.err
    a, b = Image.open("out/a.png"), Image.open("out/sub/b.png")
    assert a.getpalette() == b.getpalette() == pixclust.quantize(pictures, 16)[0].palette.ravel().tolist()


def test_frames_become_a_gif(cli, pictures):
    assert (
        cli("quantize", *pictures, "--stack", "frames", "--duration", 40, "--plays", 3, "-o", "out/").status
        == 0
    )
    clip = Image.open("out/a.gif")
    assert (clip.n_frames, clip.info["duration"], clip.info["loop"]) == (2, 40, 2)


def test_in_place_replaces_only_what_can_hold_a_palette(cli, folder, pictures):
    before = (folder / "photo.jpg").read_bytes()
    ran = cli("quantize", ".", "--in-place")
    assert (ran.status, len(ran.errors)) == (1, 1)
    assert (folder / "photo.jpg").read_bytes() == before
    assert [Image.open(path).mode for path in pictures] == ["P", "P"]


def test_results_that_are_larger_or_too_poor_are_not_written(cli, folder):
    ran = cli("quantize", "photo.jpg", "-o", "a.bmp", "--skip-if-larger", "--json")
    assert (ran.status, ran.records[0]["output"]) == (0, None)
    ran = cli("quantize", "photo.jpg", "--quality", "90-95", "--colors", 4)
    assert (ran.status, len(ran.err.splitlines())) == (1, 1)
    assert "reaches only quality" in ran.err
    assert [path.name for path in folder.iterdir()] == ["photo.jpg"]


def test_a_tiny_png_through_a_pipe_does_not_grow():
    stream = io.BytesIO()
    Image.new("RGB", (1, 1), "teal").save(stream, "PNG")
    command = [sys.executable, "-m", "pixclust", "quantize", "-"]
    content = subprocess.run(command, input=stream.getvalue(), capture_output=True, check=True).stdout
    assert len(content) <= stream.tell()
    assert np.asarray(Image.open(io.BytesIO(content)).convert("RGB")).tolist() == [[[0, 128, 128]]]


@pytest.mark.parametrize(
    "flags", ["--colors 300", "--quality 80-60", "-o a.jpg", "--matte white", "--dither none --strength 1"]
)
def test_wrong_usage(cli, folder, flags):
    ran = cli("quantize", "photo.jpg", *flags.split())
    assert (ran.status, len(ran.errors)) == (2, 1)
    assert [path.name for path in folder.iterdir()] == ["photo.jpg"]


def test_a_bad_palette_names_its_line(cli, folder):
    (folder / "p.gpl").write_text("GIMP Palette\n0 0 0\n1 2 oops\n")
    ran = cli("quantize", "photo.jpg", "--palette", "p.gpl")
    assert ran.status
    assert "line 3" in ran.errors[0]


@pytest.mark.parametrize(
    ("pixel", "output", "lossless"),
    [
        (np.uint8([9, 9, 9, 99]), "b.png", True),
        (np.uint8([9, 9, 9, 99]), "b.gif", False),
        (np.uint8([9, 9, 9, 255]), "b.bmp", True),
        (np.uint16(999), "b.png", False),
    ],
)
def test_lossless_is_said_only_if_nothing_was_lost(cli, pixel, output, lossless):
    Image.fromarray(np.array([[pixel] * 3])).save("a.png")
    assert ("lossless" in cli("quantize", "a.png", "-o", output).out) == lossless


def test_a_map_keeps_its_place(cli, photo):
    rasterio = pytest.importorskip("rasterio")
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500, 0, -30, 900)}
    with rasterio.open("map.tif", "w", "GTiff", 20, 20, 3, dtype="uint8", **place) as scene:
        scene.write(photo[:20, :20].transpose(2, 0, 1))
    assert cli("quantize", "map.tif", "-o", "map.png").status == 0
    with rasterio.open("map.png") as saved:
        assert (saved.crs, saved.transform) == (place["crs"], place["transform"])


def test_a_shared_palette_stretches_its_files_alike(cli, folder):
    ramp = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
    names = ["dim.png", "bright.png"]
    for name, values in zip(names, (ramp // 4, ramp), strict=True):
        Image.fromarray(values).save(name)
    cli("quantize", *names, "--stretch", "--shared-palette", "-o", "out")
    for name, expected in zip(names, pixclust.quantize(names, stretch=True), strict=True):
        assert (folder / "out" / name).read_bytes() == encoded(expected)
    assert np.asarray(Image.open("out/dim.png").convert("L")).max() < 70


def test_a_shared_palette_holds_nothing_of_files_past_the_budget(cli, folder, pictures, monkeypatch):
    expected = [encoded(each) for each in pixclust.quantize(pictures, 16)]
    monkeypatch.setattr(rereading, "_KEPT_BYTES", 0)
    save, held = pixclust.Quantized.save, []

    def watched(result, *arguments, **keywords):
        held.append((isinstance(result.image.data, np.ndarray), result._held is not None))
        return save(result, *arguments, **keywords)

    monkeypatch.setattr(pixclust.Quantized, "save", watched)
    cli("quantize", *pictures, "--shared-palette", "--colors", 16, "--in-place")
    assert [(folder / name).read_bytes() for name in pictures] == expected
    assert sorted(held) == [(False, False), (True, True)]


def test_bad_files_are_left_out_of_a_shared_palette(cli, folder, pictures):
    np.save("floats.npy", np.full((9, 9), 500.0))
    (folder / "broken.png").write_bytes((folder / pictures[0]).read_bytes()[:200])
    ran = cli("quantize", "floats.npy", *pictures, "broken.png", "--shared-palette", "-o", "out")
    assert ran.status == 1 and len(ran.errors) == 2
    assert (folder / "out/a.png").read_bytes() == encoded(pixclust.quantize(pictures)[0])


@pytest.mark.parametrize("more", [(), ("--shared-palette",)])
@pytest.mark.parametrize(("quality", "warns"), [("0-99", False), ("99", True)])
def test_only_a_single_quality_warns_when_it_is_missed(cli, pictures, more, quality, warns):
    ran = cli("quantize", pictures[0], "--colors", 2, "--quality", quality, *more)
    assert ran.status == 0 and ("reaches quality" in ran.err) == warns


@pytest.mark.parametrize("more", [(), ("--bits", 5)])
def test_a_wide_gamut_is_shared_alike_past_the_budget(cli, pictures, photo, monkeypatch, more):
    Image.fromarray(photo[::4, ::4]).save("wide.png", icc_profile=from_cicp(12, 13).profile)
    line = "quantize", pictures[0], "wide.png", "--shared-palette", "--threads", 1, "--overwrite", "--json"
    held = cli(*line, *more).records
    monkeypatch.setattr(rereading, "_KEPT_BYTES", 0)
    assert len(held) == 2 and cli(*line, *more).records == held
