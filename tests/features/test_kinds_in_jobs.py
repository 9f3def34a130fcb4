"""Context, texture and flattening through `segment`, `binarize`, their results and their models."""

import json
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray as xr
from features.samples import NAMES, fields, shaded_bands, spots, write_map

import pixclust
from pixclust import PixclustError, binarize, load_model, segment
from pixclust.io import reading
from pixclust.pipeline import keeping
from pixclust.plot.cloud import Cloud

STORED = Path(__file__).with_name("features-v2.json")

OPTIONS = [
    {"features": "context"},
    {"features": "texture"},
    {"flatten": True},
    {"flatten": True, "features": ["context", "texture", pixclust.NormalizedDifference(4, 3)]},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_every_way_to_pass_an_image_and_a_saved_model_agree(options, tmp_path, monkeypatch):
    image = shaded_bands()
    mask = np.ones(image.shape[:2], bool)
    mask[50:70, 30:90] = False
    expected = segment(image, 3, mask=mask, **options)
    expected.model.save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    other = np.where(mask[..., None], image, 60_000)
    monkeypatch.setattr(reading, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(keeping, "IN_MEMORY_BYTES", 0)
    for source in (other, da.from_array(other, (70, 90, 4)), write_map(tmp_path / "s.tif", other)):
        for seg in (segment(source, 3, mask=mask, **options), model.apply(source, mask=mask)):
            np.testing.assert_array_equal(seg.labels, expected.labels)
            np.testing.assert_array_equal(seg.centers, expected.centers)


@pytest.mark.parametrize("options", OPTIONS[:3], ids=str)
def test_automatic_k_frames_volumes_and_previews(options):
    image = fields((4, 40, 60))[0]
    for source in (
        image[0],
        pixclust.read(image, channel_axis=-1),
        pixclust.read(list(image), stack="frames"),
    ):
        seg = segment(source, smooth=1, **options)
        assert seg.choice.k == seg.k
        np.testing.assert_array_equal(seg.model.apply(source, smooth=1).labels, seg.labels)
        assert seg.preview(20).memberships().shape == (14, 20, seg.k)


@pytest.mark.parametrize("kind", [pixclust.Context, pixclust.Texture])
def test_a_scale_larger_than_the_image_gives_classes(kind):
    assert segment(fields()[0], 2, features=kind(1e9)).counts.sum() == 60 * 90


@pytest.mark.parametrize("color", [False, True])
def test_binarize_takes_out_the_light_and_its_model_does_too(color, tmp_path):
    image, truth, light = spots()
    image = np.dstack([image] * 3) if color else image
    assert (binarize(image).labels == truth).mean() < 0.8
    seg = binarize(image, flatten=True)
    assert (seg.labels == truth).mean() > 0.995
    np.testing.assert_allclose(
        seg.field / seg.field.mean(), np.tile(light / light.mean(), (160, 1)), rtol=0.06
    )
    np.testing.assert_array_equal(np.asarray(seg.image), spots()[0])
    assert seg.centers[0, 0] < seg.threshold < seg.centers[1, 0]
    seg.model.save(tmp_path / "model.json")
    applied = load_model(tmp_path / "model.json").apply(image[:, ::-1] // 2)
    assert (applied.labels[:, ::-1] == truth).mean() > 0.995
    assert applied.field.mean() == pytest.approx(seg.field.mean() / 2, rel=0.1)
    cloud = Cloud.of(seg, None, None, (1,))
    np.testing.assert_array_equal(cloud.labels, seg.labels.ravel()[cloud.sample.keys])


def test_the_field_is_of_the_inputs_type_and_only_there_with_flatten():
    image = spots()[0]
    assert segment(image, 2).field is None
    expected = segment(image, 2, flatten=True).field
    named = segment(xr.DataArray(image, dims=("y", "x")), 2, flatten=True).field
    lazy = segment(da.from_array(image, 90), 2, flatten=True).field
    assert named.dims == ("y", "x")
    np.testing.assert_array_equal(named, expected)
    np.testing.assert_array_equal(lazy.compute(), expected)


def test_flattening_serves_other_band_orders_and_scales(tmp_path):
    image, truth = shaded_bands(), spots()[1]
    first = write_map(tmp_path / "a.tif", image, NAMES, offset=0.0)
    second = write_map(tmp_path / "b.tif", image[..., ::-1] + 1000, NAMES[::-1], offset=-0.1)
    one, two = segment([first, second], 2, flatten=True)
    two.model.save(tmp_path / "model.json")
    model = load_model(tmp_path / "model.json")
    for seg in (one, two, one.model.apply(second), model.apply(first), model.apply(second)):
        np.testing.assert_array_equal(seg.labels, truth)
    np.testing.assert_allclose(two.at(0).centers, one.at(0).centers[:, ::-1] + 1000)


def test_a_stored_model_gives_the_classes_that_it_gave():
    seg = load_model(STORED).apply(shaded_bands(seed=1), features=spots()[1])
    np.testing.assert_array_equal(seg.labels, spots()[1])


@pytest.mark.parametrize(
    "field", ["black", "origin", "whitening", "coloring", "means", "variances", "shares"]
)
def test_damaged_flattening_is_refused(field, tmp_path):
    document = json.loads(STORED.read_text())
    document["flattening"][field].update(shape=[7, 1], values=[1] * 7)
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(PixclustError, match="is damaged"):
        load_model(tmp_path / "model.json")


def test_bad_flatten_gets_one_line():
    with pytest.raises(PixclustError, match="flatten must be"):
        segment(spots()[0], 2, flatten="yes")
    with pytest.raises(PixclustError, match="flatten cannot apply"):
        binarize(spots()[0], document=True, flatten=True)


def test_the_command_flattens_and_passes_settings(tmp_path, monkeypatch):
    from pixclust.cli import run

    monkeypatch.chdir(tmp_path)
    image = spots()[0]
    tifffile.imwrite("a.tif", image)
    for words, expected in (
        ("binarize --flatten", binarize("a.tif", flatten=True)),
        ("segment -k 3 --flatten-length 100", segment("a.tif", 3, flatten=100)),
        ("segment -k 3 --features context:scale=3", segment("a.tif", 3, features=pixclust.Context(3))),
    ):
        assert run([*words.split(), "a.tif", "-o", "b.npy", "--overwrite"]) == 0
        np.testing.assert_array_equal(np.load("b.npy"), expected.labels)
