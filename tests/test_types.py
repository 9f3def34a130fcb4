"""The public interface as a user's type checker sees it."""

import os
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import pixclust
from pixclust.choose.registry import RULES
from pixclust.cluster.registry import METHODS
from pixclust.color.spaces import SPACES
from pixclust.pipeline.options import MethodName, RuleName, SpaceName

# A line that must be refused has a `type: ignore` for its error. If it is accepted, mypy reports that.
SCRIPT = """
from pathlib import Path
from typing import assert_type

import dask.array
import numpy as np
import PIL.Image
import xarray

import pixclust
from pixclust import Binarization, Image, Model, Palette, Quantized, Regions, Segmentation
from pixclust.estimators import GaussianMixture, KMeans

pixels = np.zeros((8, 8, 3), np.uint8)
paths = [Path("a.png"), Path("b.png")]

image = assert_type(pixclust.read("a.tif", bands=[1, 2]), Image)
seg = assert_type(pixclust.segment("a.png", 4, method="gmm", space="lab", ignore="border"), Segmentation)
assert_type(pixclust.segment(pixels, pixclust.Auto(k_max=8), mask=pixels[..., 0] > 0), Segmentation)
assert_type(pixclust.segment(PIL.Image.open("a.png"), k=np.int64(3), ignore=(255, 0, 255)), Segmentation)
assert_type(pixclust.segment(image, "xmeans", method=pixclust.KMeans(n_init=4)), Segmentation)
assert_type(pixclust.segment(paths, 4), list[Segmentation])
assert_type(pixclust.segment(["a.png", pixels], 4, mask=[None, "mask.png"]), list[Segmentation])
assert_type(seg.labels, np.ndarray)
assert_type(seg.render(), np.ndarray)
assert_type(seg.memberships(), np.ndarray)
assert_type(seg.table()[0]["share"], float)
assert_type(seg.merge({"dark": [0, 1]}), Segmentation)

taught = assert_type(pixclust.segment("a.tif", examples="a.gpkg", features="context"), Segmentation)
assert_type(pixclust.segment(paths, examples=[pixels[..., 0], None], flatten=True), list[Segmentation])
score = assert_type(taught.score(pixclust.Shapes("b.gpkg", field="cover")), pixclust.Score)
assert_type(score.accuracy, float)
assert_type(score.dice, np.ndarray)
things: Regions = taught.objects(["water", 2], split=True, min_size=9)
assert_type(taught.objects(1).labels, np.ndarray)
taught.save("a.gpkg", codes={"water": 80}, colors=["navy", (0, 128, 0)])
things.save("a.tif", codes=1)
pixclust.save_table("a.csv", things)
pixclust.save_table("a.csv", score.table())
pixclust.save_table("a.csv", taught.changes(seg))
pixclust.plot.confusion(score)

model = assert_type(pixclust.load_model("model.json"), Model)
assert_type(model.merge({"dark": [0, 1]}).apply(pixels, smooth=2), Segmentation)
assert_type(seg.model.apply(paths), list[Segmentation])

assert_type(pixclust.binarize("a.png", document=True).threshold, float | None)
assert_type(pixclust.binarize(paths), list[Binarization])
found = assert_type(pixclust.regions(pixels, detail=4), Regions)
assert_type(pixclust.regions(paths), list[Regions])
assert_type(found.labels, np.ndarray)
assert_type(found.table()[0]["mean"], list[float])
pixclust.save_table("a.csv", [seg, found, *seg.table()])

assert_type(pixclust.palette(paths, 5), Palette)
assert_type(pixclust.quantize("a.png", 16), Quantized)

assert_type(KMeans(3).fit([[0.0], [1.0], [2.0]]).labels_, np.ndarray)
assert_type(GaussianMixture(2, covariance_type="diag").fit(pixels[0]).bic(pixels[0]), float)

pixclust.segment("a.png", method="kmean")  # type: ignore[call-overload]
pixclust.segment("a.png", space="hsv")  # type: ignore[call-overload]
pixclust.segment("a.png", "elbow")  # type: ignore[call-overload]
pixclust.segment("a.png", smoothing=2)  # type: ignore[call-overload]
pixclust.segment(5)  # type: ignore[call-overload]
pixclust.segment(paths).labels  # type: ignore[attr-defined]
pixclust.palette("a.png", space="hsv")  # type: ignore[arg-type]
pixclust.read("a.tif", stack="time")  # type: ignore[arg-type]
model.apply("a.png", seed=1)  # type: ignore[call-overload]
seg.table()[0]["size"]  # type: ignore[typeddict-item]
taught.objects(1.5)  # type: ignore[arg-type]
taught.save("a.tif", code=1)  # type: ignore[call-arg]
pixclust.segment("a.png", examples=5)  # type: ignore[call-overload]
found.render("edges")  # type: ignore[arg-type]
GaussianMixture(covariance_type="round")  # type: ignore[arg-type]


def other_arrays(lazy: dask.array.Array, placed: xarray.DataArray) -> None:
    assert_type(pixclust.segment(lazy, 4).labels, dask.array.Array)
    assert_type(pixclust.segment([placed, placed], 4)[0].render(), xarray.DataArray)
    assert_type(pixclust.regions(lazy).labels, np.ndarray)
    assert_type(pixclust.regions(placed).labels, xarray.DataArray)
"""


def test_mypy_infers_results_and_refuses_mistakes(tmp_path):
    for package in "mypy", "dask", "xarray", "sklearn":
        pytest.importorskip(package)
    (tmp_path / "script.py").write_text(SCRIPT)
    source = Path(pixclust.__file__).parents[1]
    options = ["--warn-unused-ignores", "--follow-imports=silent", "--ignore-missing-imports"]
    # An installed package is found as users find it, and a source tree through MYPYPATH.
    environment = os.environ | ({"MYPYPATH": str(source)} if source.name == "src" else {})
    command = [sys.executable, "-m", "mypy", *options, "script.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout.startswith("Success"), done.stdout + done.stderr


def test_literal_names_are_those_that_are_accepted():
    assert [set(get_args(each)) for each in (MethodName, RuleName, SpaceName)] == [
        {*METHODS},
        {*RULES},
        {*SPACES},
    ]
