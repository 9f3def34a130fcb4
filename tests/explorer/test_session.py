import io
import json
import shlex
from pathlib import Path

import dask.array
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageSequence

import pixclust
from pixclust.cli import run
from pixclust.controls.code import Origin
from pixclust.controls.table import VIEWS
from pixclust.errors import FileError
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.explorer.session import Session
from pixclust.explorer.slicing import slicings
from pixclust.image.rasters import Lazy

AWKWARD = """-k <b>&amp; "it's", $(a)=`b` \\ é水"""

STROKES = [
    {"name": name, "plane": 0, "radius": 3, "points": points}
    for name, points in (
        (AWKWARD, [[10, 10], [60, 12]]),
        ("1", [[90, 70]]),
        ("erased", [[150, 20]]),
        ("2", [[20, 120], [30, 100]]),
        ("", [[150, 20]]),
    )
]


@pytest.fixture
def session(opened):
    return Session(opened, 10**6)


def ask(session, kind, view="segment", patch=None, **settings):
    slicing = session.opened.slicings[(patch or {}).get("slicing", 0)]
    whole = {"x": 0, "y": 0, "plane": 0, "width": slicing.size[0], "height": slicing.size[1]}
    request = {
        name: settings.pop(name) for name in ("iteration", "names", "strokes", "style") if name in settings
    }
    request |= {"kind": kind, "image": session.opened.key, "view": view, "settings": settings}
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
    elif view == "quantize" or settings.get("style") == "mean":
        assert np.array_equal(Image.open(io.BytesIO(wanted)).convert("RGBA"), buffers[1][buffers[0]])
    elif saved.suffix == ".png" and "style" not in settings:
        assert np.array_equal(np.asarray(Image.open(io.BytesIO(wanted))).astype(int), buffers[0])
    ask(session, "examples", view, **settings)
    exec(content["python"], {})
    assert saved.read_bytes() == wanted
    saved.write_bytes(b"The command replaces this.")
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
        ("segment", {"rule": "fixed", "features": "context", "scale": 2, "flatten": True, "style": "mean"}),
        ("segment", {"rule": "fixed", "features": "nd", "band_a": 1, "band_b": 3}),
        ("segment", {"rule": "fixed", "names": [None, AWKWARD, "1", AWKWARD], "objects": True}),
        (
            "segment",
            {"rule": "fixed", "names": ["2", "0"], "objects": True, "object_class": 0, "min_size": 3},
        ),
        ("segment", {"strokes": STROKES, "smooth": 1}),
        ("regions", {"detail": 0.5}),
        ("regions", {"detail": 500}),
        ("regions", {"detail": 500, "style": "mean"}),
        ("regions", {"style": "outline"}),
        ("binarize", {"flatten": True, "objects": True, "split": True}),
        ("quantize", {"colors": 256, "size": 8000}),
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
    assert ask(session, "result", "quantize").buffers[1].tolist() == [[255, 0, 0, 255]]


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
    patch = Patch.of(
        slicings(pixclust.read(photo)), {"plane": 0, "x": 5, "y": 9, "width": 400, "height": 301, "step": 7}
    )
    lazy = Lazy(photo.shape, photo.dtype, None, photo.__getitem__)
    for raster in (photo, lazy, dask.array.from_array(photo, (128, 128, 3))):
        assert np.array_equal(patch.cut(raster), photo[9:310:7, 5:405:7])


def upload(session, name):
    return session.answer({"kind": "open", "name": name}, Path(name).read_bytes()).content


@pytest.mark.parametrize("codes", ["RAS", "LPS", "PIR", "SLA"])
def test_a_scan_is_upright_and_in_proportion_however_it_is_stored(session, codes):
    body = np.random.default_rng(0).integers(0, 255, (12, 12, 12), np.uint8)
    turn = nibabel.orientations.ornt_transform(*map(nibabel.orientations.axcodes2ornt, ("RAS", codes)))
    nibabel.Nifti1Image(body, np.diag([1, 1, 5, 1])).as_reoriented(turn).to_filename("scan.nii")
    found = upload(session, "scan.nii")["image"]["slicings"]
    assert (found[0]["label"], found[0]["stretch"]) == ("Axial, left to right", (1, 1))
    for number, (slicing, axis) in enumerate(zip(session.opened.slicings, (2, 1, 0), strict=True)):
        asked = {"slicing": number, "plane": 4, "x": 1, "y": 2, "width": 11, "height": 9, "step": 3}
        shown = Patch.of(session.opened.slicings, asked).cut(session.opened.image.data)[..., 0]
        plane = body.take(4 if "RAS"[axis] in codes else -5, axis).T[::-1]
        assert np.array_equal(shown, plane[2:11:3, 1:12:3])
        assert slicing.stretch == (1, 1 if axis == 2 else 5)

    dab = {"slicing": 1, "plane": 3, "radius": 1}
    strokes = [dab | {"name": "a", "points": [[2.5, 1.5]]}, dab | {"name": "b", "points": [[9.5, 7.5]]}]
    assert_all_agree(session, strokes=strokes)
    marks = Patch.of(session.opened.slicings, dab | {"x": 0, "y": 0, "width": 12, "height": 12}).cut(
        session.shown.result.examples.numbers
    )
    assert np.argwhere(marks == 1).tolist() == [[1, 1], [1, 2], [1, 3]]


def test_strokes_become_named_examples(session, photo):
    rows = ask(session, "result", strokes=STROKES).content["classes"]
    assert [row["name"] for row in rows] == [AWKWARD, "1", "2"]
    down, across = np.indices(photo.shape[:2]) + 0.5
    marks = session.shown.examples.codes(session.opened.image)
    assert np.array_equal(np.asarray(marks) == 2, np.hypot(across - 90, down - 70) <= 3)
    assert not list(Path().glob("*.tif"))
    ask(session, "examples", strokes=STROKES)
    assert pixclust.segment("photo.jpg", examples=next(Path().glob("*.tif"))).names == ("1", "2", "4")


def test_saving_examples_replaces_nothing_and_falls_back_on_a_download(session, monkeypatch):
    [note] = ask(session, "examples", strokes=STROKES).content["notes"]
    [path] = Path.cwd().glob("*.tif")
    assert str(path) in note
    codes = tifffile.imread(path)
    path.write_bytes(b"The user's own")
    ask(session, "examples", strokes=STROKES)
    assert path.read_bytes() == b"The user's own"

    def refuse(_):
        raise FileError("Cannot write it: Read-only file system.")

    monkeypatch.setattr("pixclust.explorer.views.Shown.save_examples", refuse)
    content, [file] = ask(session, "examples", strokes=STROKES)
    assert content["name"] == path.name
    assert "Read-only" in content["notes"][0]
    assert np.array_equal(tifffile.imread(io.BytesIO(file)), codes)


def test_an_error_calls_a_painted_class_by_its_name(session):
    error = ask(session, "result", strokes=[STROKES[0], STROKES[2], STROKES[4]]).content["error"]
    assert f'only the class "{AWKWARD}"' in error


@pytest.mark.parametrize(("duration", "n_kept"), [(40, 8), (15, 6)])
def test_the_preview_of_a_clip_is_its_gif(session, photo, duration, n_kept):
    """Its two scenes get a palette each, and GIF cannot play frames of 15 ms."""
    pan = [Image.fromarray(photo[100:240, at : at + 150, :: 1 if at < 104 else -1]) for at in range(100, 108)]
    pan[0].save("clip.png", save_all=True, append_images=pan[1:], duration=duration)
    upload(session, "clip.png")
    settings = {"format": "gif", "colors": 256}
    gif = Image.open(io.BytesIO(ask(session, "download", "quantize", **settings).buffers[0]))
    played = [frame.convert("RGBA").tobytes() for frame in ImageSequence.Iterator(gif)]
    replies = [ask(session, "result", "quantize", {"plane": plane}, **settings) for plane in range(8)]
    shown = [colors[indices].tobytes() for _, (indices, colors) in replies]
    assert list(dict.fromkeys(shown)) == played
    assert len(played) == n_kept
    assert len(np.unique(np.frombuffer(b"".join(shown), np.uint32))) > 256


def test_a_probe_gives_memberships_in_the_features(session):
    patch, settings = {"x": 301, "y": 77, "width": 1, "height": 1}, {"features": "nd", "method": "fcm"}
    found = ask(session, "probe", patch=patch, rule="fixed", k=2, **settings).content["memberships"]
    seg = pixclust.segment("photo.jpg", 2, features=pixclust.NormalizedDifference(2, 1), method="fcm")
    assert dict(found) == pytest.approx(dict(enumerate(seg.memberships()[77, 301])))


def test_the_preview_of_soft_alpha_is_the_gif(session, photo):
    small = photo[::8, ::8]
    Image.fromarray(np.dstack([small, np.indices(small.shape[:2])[1] * 3]).astype(np.uint8)).save("soft.png")
    upload(session, "soft.png")
    assert_all_agree(session, "quantize", format="gif")
    assert set(ask(session, "result", "quantize", format="gif").buffers[1][:, 3]) == {0, 255}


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
