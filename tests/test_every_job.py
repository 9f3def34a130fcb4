"""Awkward input through every function and command. Each job's own tests have the details."""

import errno
import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import ExifTags, Image

import pixclust
from pixclust.cli import run

FUNCTIONS = ["segment", "binarize", "regions", "quantize", "palette"]
#: Each command that makes a file from an image, with a name for that file.
COMMANDS = dict.fromkeys(FUNCTIONS, "out.png") | {"palette": "out.gpl"}
METHODS = ["kmeans", "gmm", "fcm", "meanshift"]


@pytest.fixture(autouse=True)
def small(photo, tmp_path, monkeypatch):
    """A small photo, which the working directory holds as in.png."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo[::6, ::6]).save("in.png")
    return photo[::6, ::6]


def made(command, source, *options):
    """The bytes that a command writes."""
    assert run([command, source, "-o", COMMANDS[command], "--overwrite", "-q", *options]) == 0
    return Path(COMMANDS[command]).read_bytes()


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("shape", [(0, 0), (0, 5, 3), (5, 0, 3)])
def test_an_empty_array_is_refused(name, shape):
    with pytest.raises(pixclust.PixclustError, match=r"empty|no pixels"):
        getattr(pixclust, name)(np.zeros(shape, np.uint8))


@pytest.mark.parametrize("name", ["segment", "binarize", "regions", "palette"])
def test_a_mask_that_keeps_nothing_is_refused(name, small):
    with pytest.raises(pixclust.PixclustError, match="mask"):
        getattr(pixclust, name)(small, mask=np.zeros(small.shape[:2], bool))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_orientation_gives_the_upright_result(command, small):
    # What undoes each EXIF orientation's turn, from 1 to 8.
    across = small.swapaxes(0, 1)
    turns = [small, small[:, ::-1], small[::-1, ::-1], small[::-1]]
    turns += [across, across[::-1], across[::-1, ::-1], across[:, ::-1]]
    expected = made(command, "in.png")
    for orientation, pixels in enumerate(turns, 1):
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        Image.fromarray(pixels).save("in.png", exif=exif)
        assert made(command, "in.png") == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_an_opaque_alpha_channel_changes_nothing(command, small):
    expected = made(command, "in.png")
    Image.fromarray(small).convert("RGBA").save("in.png")
    assert made(command, "in.png") == expected


def cut_off(monkeypatch):
    Path("in.png").write_bytes(Path("in.png").read_bytes()[:3000])


def text(monkeypatch):
    Path("in.png").write_text("Not found\n")


def no_memory(monkeypatch):
    failure = Mock(side_effect=OSError(errno.ENOMEM, "Cannot allocate memory"))
    monkeypatch.setattr("imagecodecs.png_decode", failure)
    monkeypatch.setattr("PIL.Image.open", failure)


def full_disk(monkeypatch):
    monkeypatch.setattr("os.replace", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("mishap", "cause"),
    [(cut_off, "cut off"), (text, "not an image"), (no_memory, "fit in memory"), (full_disk, "space")],
)
def test_a_mishap_is_one_line_and_keeps_the_old_output(command, mishap, cause, monkeypatch, capsys):
    output = Path(COMMANDS[command])
    output.write_text("old")
    mishap(monkeypatch)
    assert run([command, "in.png", "-o", str(output), "--overwrite", "-q"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert output.read_text() == "old"
    assert sorted(Path().iterdir()) == [Path("in.png"), output]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gap", [np.nan, -3.4e38])
def test_gaps_in_a_file_are_left_out_by_every_method(method, gap, small, capsys):
    image, mask = small.astype(np.float32), np.ones(small.shape[:2], bool)
    k = "auto" if method == "meanshift" else 3
    mask[3:9, 5] = False
    expected = pixclust.segment(image, k, method=method, mask=mask)
    image[3:9, 5, 1] = gap
    np.save("in.npy", image)
    made("segment", "in.npy", "-k", str(k), "--method", method, "--json")
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)["centers"], expected.centers, rtol=1e-5)
    assert np.array_equal(Image.open("out.png"), expected.labels)


@pytest.mark.parametrize("k", ["auto", "xmeans", "gmeans", "roughset"])
def test_every_rule_numbers_stripes_darkest_first(k):
    stripes = np.tile(np.array([200, 10, 90], np.uint8).repeat(40), (60, 1))
    assert pixclust.segment(stripes, k).labels[0, ::40].tolist() == [2, 0, 1]


@pytest.mark.filterwarnings("ignore:.*distinct")
@pytest.mark.parametrize("name", ["KMeans", "GaussianMixture", "FuzzyCMeans", "MeanShift", "AutoCluster"])
def test_an_estimator_gives_equal_rows_one_exact_center(name):
    estimator = getattr(pytest.importorskip("pixclust.estimators"), name)().fit(np.full((5000, 2), 201.0))
    assert not estimator.labels_.any()
    assert estimator.cluster_centers_[0].tolist() == [201, 201]


def test_a_few_red_pixels_reach_the_palette():
    flag = np.zeros((2000, 2000, 3), np.uint8)
    flag[:1000], flag[1000:], flag[777, 1000:1020] = (20, 60, 200), (240, 220, 40), (255, 0, 0)
    assert "#ff0000" in pixclust.palette(flag, 3).hex
