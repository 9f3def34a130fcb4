import io
import json
import shlex
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tifffile
from PIL import Image

import pixclust
from pixclust.cli import run
from pixclust.controls.code import Origin
from pixclust.controls.table import VIEWS
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.explorer.session import Session
from pixclust.image.rasters import Lazy


@pytest.fixture
def session(opened):
    return Session(opened, 10**6)


def ask(session, kind, view="segment", patch=None, iteration=None, **settings):
    image = session.opened.describe()
    whole = {"x": 0, "y": 0} | {name: image[name] for name in ("plane", "width", "height")}
    request = {
        "kind": kind,
        "image": image["key"],
        "view": view,
        "settings": settings,
        "iteration": iteration,
    }
    reply = session.answer(request | {"patch": whole | (patch or {})})
    json.dumps(reply.content, allow_nan=False)
    return reply._replace(buffers=[np.asarray(buffer) for buffer in reply.buffers])


def assert_all_agree(session, view="segment", **settings):
    """The screen, the download, the Python and the command."""
    content, buffers = ask(session, "result", view, **settings)
    assert "error" not in content, content
    download = ask(session, "download", view, **settings)
    saved, wanted = Path(download.content["name"]), bytes(download.buffers[0])
    if saved.suffix == ".tif":
        assert np.array_equal(tifffile.imread(io.BytesIO(wanted)), buffers[0])
    elif view == "quantize":
        assert np.array_equal(Image.open(io.BytesIO(wanted)).convert("RGBA"), buffers[1][buffers[0]])
    else:
        assert np.array_equal(np.asarray(Image.open(io.BytesIO(wanted))).astype(int), buffers[0])
    exec(content["python"], {})
    assert saved.read_bytes() == wanted
    saved.unlink()
    if "iteration" in settings:
        assert content["command"] is None
        return
    assert run([*shlex.split(content["command"])[1:], "--quiet"]) == 0
    assert saved.read_bytes() == wanted


@pytest.mark.parametrize(
    ("view", "settings"),
    [
        *((view, {}) for view in VIEWS),
        ("segment", {"rule": "fixed", "k": 4}),
        ("segment", {"rule": "fixed", "k": 3, "init": "k-means++", "seed": 7, "space": "ycbcr"}),
        ("segment", {"rule": "fixed", "k": 3, "init": "random", "iteration": 1, "smooth": 2}),
        ("segment", {"rule": "xmeans", "method": "gmm", "covariance": "diag", "init": "random"}),
        ("segment", {"rule": "roughset", "method": "kmeans", "smooth": 1.5, "min_region": 30}),
        ("segment", {"rule": "fixed", "k": 9, "method": "meanshift"}),
        ("regions", {"detail": 0.5}),
        ("binarize", {"method": "fcm", "init": "random", "seed": 2}),
        ("binarize", {"init": "random", "iteration": 0}),
        ("binarize", {"document": True, "min_region": 5}),
        ("quantize", {"colors": 8, "dither": "ordered", "format": "gif"}),
        ("quantize", {"colors": 4, "dither": "none", "format": "webp"}),
    ],
)
def test_the_screen_the_download_and_the_code_agree(session, view, settings):
    Image.open("photo.jpg").reduce(3).save("small.jpg")
    session.opened = Opened(pixclust.read("small.jpg"), Origin(("small.jpg",)))
    assert_all_agree(session, view, **settings)


@pytest.mark.parametrize("name", ['-k it\'s "a" $(b) `c`;.png', "back\\slash é\n.png"])
def test_an_uploads_name_stays_a_name(session, name):
    Image.open("photo.jpg").reduce(8).save(name, "PNG")
    assert (
        session.answer({"kind": "open", "name": name}, Path(name).read_bytes()).content["image"]["name"]
        == name
    )
    assert_all_agree(session, rule="fixed", k=2)


def test_a_picture_that_fits_its_palette_has_the_size_that_the_command_gives(session):
    Image.open("photo.jpg").quantize(8).save("flat.png", optimize=True)
    session.answer({"kind": "open", "name": "flat.png"}, Path("flat.png").read_bytes())
    assert_all_agree(session, "quantize")
    assert ask(session, "size", "quantize").content["bytes"] == Path("flat.quantized.png").stat().st_size


def test_a_file_that_is_replaced_meanwhile_is_still_the_one_that_was_opened(session):
    Image.new("RGB", (9, 9), "red").save("flat.png")
    session.opened = Opened(pixclust.read("flat.png"), Origin(("flat.png",)))
    Image.new("RGB", (9, 9), "blue").save("flat.png")
    assert ask(session, "result", "quantize").content["legend"] == [{"color": "#ff0000"}]


def test_the_code_reads_the_file_as_it_was_read(opened, photo):
    np.save("cube.npy", np.concatenate([photo, photo[::-1]], axis=-1)[::8, ::8].transpose(2, 0, 1))
    reading = {"bands": (5, 1, 2, 3), "channel_axis": 0}
    session = Session(Opened(pixclust.read("cube.npy", **reading), Origin(("cube.npy",), reading)), 0)
    assert_all_agree(session, rule="fixed", k=3)


def test_a_probe_gives_a_pixels_values_class_and_memberships(session, photo):
    settings = {"rule": "fixed", "k": 3, "method": "fcm"}
    seg = pixclust.segment("photo.jpg", 3, method="fcm")
    found = ask(session, "probe", patch={"x": 301, "y": 77, "width": 1, "height": 1}, **settings).content
    assert found["values"] == [[name, str(value)] for name, value in zip("RGB", photo[77, 301], strict=True)]
    assert found["index"] == seg.labels[77, 301]
    assert dict(found["memberships"]) == pytest.approx(dict(enumerate(seg.memberships()[77, 301])))


def test_binarize_gives_the_threshold_of_the_finished_fit(session):
    content, (labels, _) = ask(session, "result", "binarize", init="random")
    gray = np.asarray(Image.open("photo.jpg").convert("L"))
    assert content["remark"] == f"Dark up to {gray[labels == 0].max()}"
    assert not ask(session, "result", "binarize", iteration=0, init="random").content["remark"]


def test_a_volume_with_gaps_is_shown_slice_by_slice():
    volume = np.random.default_rng(0).normal(size=(5, 20, 30))
    volume[3, 0, 0] = np.nan
    image = pixclust.read(volume, channel_axis=None)
    session, settings = Session(Opened(image, Origin()), 0), {"rule": "fixed", "k": 2}
    content, (labels, _) = ask(session, "result", patch={"plane": 3}, **settings)
    assert np.array_equal(labels, pixclust.segment(image, 2).labels[3])
    assert content["command"] is None
    assert "pixclust.segment(image, k=2)" in content["python"]
    assert np.flatnonzero(ask(session, "original", patch={"plane": 3}).buffers[0][..., 3] == 0).tolist() == [
        0
    ]
    assert (
        ask(session, "probe", patch={"plane": 3, "width": 1, "height": 1}, **settings).content["index"]
        is None
    )


def test_a_patch_is_the_same_of_any_raster(photo, monkeypatch):
    monkeypatch.setattr("pixclust.image.rasters._SLAB_BYTES", 5000)
    patch = Patch.of(photo.shape[:2], {"plane": 0, "x": 5, "y": 9, "width": 400, "height": 301, "step": 7})
    lazy = Lazy(photo.shape, photo.dtype, None, photo.__getitem__)
    for raster in (photo, lazy, dask.array.from_array(photo, (128, 128, 3))):
        assert np.array_equal(patch.cut(raster), photo[9:310:7, 5:405:7])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.png", b"Dear diary", "notes.png is not an image"),
        ("empty.png", b"", "empty.png is empty"),
        ("photo.jpg", b"", "photo.jpg is empty"),
        ("cut.jpg", 3000, "cut.jpg is cut off or damaged"),
        ("big.png", bytes(10**6 + 1), "big.png is larger than the 1 MB"),
        ("list.vrt", b"<VRTDataset><SourceFilename>photo.jpg</SourceFilename>", "only points to other files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_leaves_the_image(session, opened, name, content, message):
    content = Path("photo.jpg").read_bytes()[:content] if isinstance(content, int) else content
    assert message in session.answer({"kind": "open", "name": name}, content).content["error"]
    assert session.opened is opened


def test_an_upload_with_nothing_to_cluster_leaves_the_image(session, opened):
    Image.new("RGBA", (4, 4)).save(clear := io.BytesIO(), "PNG")
    assert (
        "clear.png"
        in session.answer({"kind": "open", "name": "clear.png"}, clear.getvalue()).content["error"]
    )
    assert session.opened is opened


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"rule": "fixed", "k": 10**6}, "k must be a whole number from 1"),
        ({"space": "hsv"}, "space must be one of"),
        ({"colors": 4}, "A setting of segment"),
        ({"view": "read"}, "view must be one of"),
        ({"iteration": 999}, "999"),
        ({"view": "quantize", "iteration": 0}, "no iterations"),
        ({"patch": {"x": 600}}, "x must be"),
    ],
)
def test_a_wrong_request_gets_one_line_and_changes_nothing(session, wrong, message):
    before = session.recipe
    assert message in ask(session, "result", **wrong).content["error"]
    assert session.recipe == before


def test_a_tab_that_shows_the_previous_image_gets_nothing_of_the_new_one(session, opened):
    session.answer({"kind": "open", "name": "new.jpg"}, Path("photo.jpg").read_bytes())
    reply = session.answer({"kind": "download", "image": opened.key, "view": "segment", "settings": {}})
    assert "Another image" in reply.content["error"]
