"""Each worked example's command and Python give the figures in its table, which are close to the truth."""

import contextlib
import csv
import re
import shlex
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image, ImageSequence
from pytest import approx

from examples import make_inputs
from pixclust import cli
from tools.manual import DOCS, commands, run_python


@pytest.fixture(scope="module", autouse=True)
def inputs(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("inputs")):
        make_inputs.main(".")
        yield


def follow(name):
    """Run a page's commands and its Python, and return the names that the Python defines."""
    page = DOCS / "worked" / f"{name}.md"
    for words in commands(page):
        assert cli.run([*words, "--overwrite"]) == 0, shlex.join(words)
    return run_python(page)


def check_table(name, found, true, tolerance):
    """The page states both columns, and they agree within `tolerance`: one share, or one for each row."""
    text = (DOCS / "worked" / f"{name}.md").read_text()
    stated = np.array(re.findall(r"\| ([\d.]+) \| ([\d.]+) \|", text), float)
    assert stated[:, 0] == approx(np.array(found), rel=0.03)
    assert stated[:, 1] == approx(np.array(true), rel=0.007)
    assert (abs(np.divide(found, true) - 1) <= tolerance).all()


def column(path, name):
    with Path(path).open(encoding="utf-8-sig") as file:
        return np.array([float(row[name]) for row in csv.DictReader(file)])


def test_land_cover(capsys):
    names, truth = follow("land-cover"), np.load("truth/cover.npy")
    with rasterio.open("cover.tif") as file:
        labels = file.read(1)
    assert np.array_equal(labels, names["cover"].labels)
    accuracy = float(re.search(r"Accuracy ([\d.]+)%", capsys.readouterr().out)[1])
    found = [*column("areas.csv", "area") / 10_000, accuracy]
    true = [*np.bincount(truth.ravel()) / 100, 100 * np.mean(labels == truth)]
    check_table("land-cover", found, true, 0.02)
    assert accuracy > 98


def test_nuclei():
    names, truth = follow("nuclei"), np.load("truth/nuclei.npy")
    areas = column("nuclei.csv", "area")
    assert areas == approx(names["nuclei"].columns()["area"])
    true = [truth.max(), np.count_nonzero(truth) * 0.65**2 / truth.max()]
    check_table("nuclei", [len(areas), areas.mean()], true, [0, 0.03])
    labels = tifffile.imread("nuclei.tif")
    assert len({np.bincount(truth[labels == number]).argmax() for number in range(80)} - {0}) == 80


def test_brain():
    names = follow("brain")
    labels, truth = (nibabel.load(path).get_fdata() for path in ("tissues.nii.gz", "truth/tissues.nii.gz"))
    assert np.array_equal(labels, names["tissues"].labels)
    assert np.mean((labels + 1 == truth)[truth > 0]) > 0.95
    true = [np.sum(truth == code) * 1.5**3 / 1000 for code in (1, 2, 3)]
    check_table("brain", column("volumes.csv", "area") / 1000, true, [0.15, 0.04, 0.02])


def test_texture():
    names, truth = follow("texture"), np.load("truth/phases.npy")
    labels = np.asarray(Image.open("phases.png"))
    assert np.array_equal(labels, names["phases"].labels)
    classes = np.array([np.bincount(labels[truth == phase]).argmax() for phase in range(3)])
    assert np.mean(classes[truth] == labels) > 0.96
    true = 100 * np.bincount(truth.ravel()) / truth.size
    check_table("texture", 100 * column("phases.csv", "share")[classes], true, 0.04)


def test_plant_cover():
    names = follow("plant-cover")
    cover = column("cover.csv", "share")[1::2]
    assert cover == approx([week.shares[1] for week in names["weeks"]])
    true = [100 * np.load(f"truth/week{week}.npy").mean() for week in (1, 2, 3)]
    check_table("plant-cover", 100 * cover, true, 0.03)


def test_page():
    names = follow("page")
    ink, truth = (~np.asarray(Image.open(path)) for path in ("letter.tif", "truth/ink.png"))
    assert np.array_equal(ink, names["letter"].labels == 0)
    kept = np.sum(ink & truth)
    check_table("page", [kept / truth.sum(), 2 * kept / (ink.sum() + truth.sum())], [1, 1], [0.03, 0.07])
    assert Path("letter.tif").stat().st_size < Path("letter.jpg").stat().st_size / 20


def test_gif():
    follow("gif")
    data = Path("clip.gif").read_bytes()
    assert data == Path("small.gif").read_bytes()
    assert len(data) <= 400_000
    with Image.open("clip.gif") as gif:
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
        found = [len(data) / 1000, sum(durations) / 1000, len(durations), gif.width]
    check_table("gif", found, [400, 2, 24, 320], [0.05, 0, 0, 0])
