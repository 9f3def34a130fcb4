"""The untagged collar of zeros around a georeferenced scene."""

import json
from dataclasses import replace

import dask.array as da
import numpy as np
import pytest
import rasterio
from click.testing import CliRunner
from scipy import ndimage

import pixclust
from pixclust import Ignore, PixclustWarning, segment
from pixclust.cli.commands.segment import command
from pixclust.image import scene
from pixclust.image.image import Image
from pixclust.image.places import Ground
from pixclust.image.rasters import Lazy

GROUND = Ground(rasterio.CRS.from_epsg(32630), rasterio.Affine(10, 0, 5, 0, -10, 5))
RNG = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], 30)[:, None] * np.ones(80, int)
VALUES = (900 + 650 * TRUTH[..., None] + RNG.normal(0, 40, (90, 80, 2))).astype(np.uint16)
ZERO = (RNG.random((90, 80)) < 0.3) | (np.add.outer(range(90), range(80)) < 40)


def collar_of(zero):
    parts = ndimage.label(zero)[0]
    return zero & np.isin(parts, [*parts[0], *parts[-1], *parts[:, 0], *parts[:, -1]])


def mapped(values=VALUES, **fields):
    return Image(values * ~ZERO[..., None], **{"place": GROUND} | fields)


@pytest.mark.parametrize("kind", ["array", "windows", "dask", "frames"])
def test_only_zeros_that_are_joined_to_the_edge_are_left_out(kind, monkeypatch):
    image, expected = mapped(), collar_of(ZERO)
    if kind == "windows":
        monkeypatch.setattr(scene, "BLOCK_BYTES", 1000)
        image = replace(image, data=Lazy(VALUES.shape, VALUES.dtype, (16, 16), image.data.__getitem__))
    elif kind == "dask":
        image = replace(image, data=da.from_array(image.data, (31, 23, 1)))
    elif kind == "frames":
        image = replace(image, data=np.stack([image.data, image.data[::-1]]), frames=True)
        expected = np.stack([expected, expected[::-1]])
    with pytest.warns(PixclustWarning, match="collar"):
        result = segment(image, 4)
    assert np.array_equal(np.asarray(result.labels) == result.nodata, expected)


@pytest.mark.parametrize("job", [pixclust.binarize, pixclust.regions])
def test_other_jobs_leave_it_out(job):
    with pytest.warns(PixclustWarning, match="collar"):
        result = job(mapped(VALUES[..., :1]))
    assert np.array_equal(result.labels == result.nodata, collar_of(ZERO))


@pytest.mark.parametrize(
    "image",
    [
        mapped(place=None),
        mapped(nodata=(65535.0, 65535.0)),
        mapped((TRUTH[..., None] + 1) * 100),
        mapped(RNG.integers(0, 3000, (90, 80, 1))),
        mapped(RNG.poisson(12, (90, 80, 1))),
        mapped(RNG.normal(0, 1, (90, 80, 1))),
        Image(np.dstack([mapped().data, VALUES]), place=GROUND),
    ],
)
def test_zeros_that_may_be_data_stay(image):
    assert segment(image, 3).counts.sum() == image.size


def test_a_model_keeps_the_choice_and_version_1_assumes_none(tmp_path):
    segment(mapped(), 3, ignore=Ignore(collar=False)).model.save(path := tmp_path / "model.json")
    assert pixclust.load_model(path).apply(mapped()).counts.sum() == ZERO.size
    segment(VALUES, 3).model.save(path)
    with pytest.warns(PixclustWarning, match="collar"):
        assert pixclust.load_model(path).apply(mapped()).counts.sum() == (~collar_of(ZERO)).sum()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 1}))
    assert pixclust.load_model(path).apply(mapped(), ignore=7).counts.sum() == ZERO.size


@pytest.mark.filterwarnings("ignore::pixclust.PixclustWarning")
@pytest.mark.parametrize("flags", [[], ["--keep-collar"]])
def test_the_command_writes_it_as_nodata(flags, tmp_path):
    source, target = tmp_path / "in.tif", tmp_path / "out.tif"
    with rasterio.open(source, "w", "GTiff", 80, 90, 2, GROUND.crs, GROUND.transform, "uint16") as file:
        file.write(mapped().data.transpose(2, 0, 1))
    CliRunner().invoke(command, [str(source), "-k", "3", "-o", str(target), *flags], catch_exceptions=False)
    with rasterio.open(target) as file:
        assert np.array_equal(file.read_masks(1) == 0, collar_of(ZERO) & (not flags))


def test_the_collar_does_not_wash_out_a_stretch():
    band = VALUES[..., :1]
    shown = pixclust.quantize(mapped(band), stretch=True).render()[..., 0].astype(int)
    tagged = pixclust.quantize(mapped(band, nodata=(0,)), stretch=True).render()[..., 0]
    assert abs(shown - tagged)[~ZERO].max() <= 1
    assert not shown[ZERO].any()
