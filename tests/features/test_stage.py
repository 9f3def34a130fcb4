"""The features stage, with the kinds that need no neighbors and with a small kind that does."""

import json
import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import dask.array as da
import numpy as np
import PIL.Image
import pytest
import xarray as xr
from features.samples import NAMES, fields, write_map
from scipy import ndimage

import pixclust
from pixclust import NormalizedDifference, PixclustError, segment
from pixclust.cluster.gmm import GMM
from pixclust.features.feature import Extractor, Feature
from pixclust.image.backends.storage import Spill
from pixclust.io import reading, rereading
from pixclust.pipeline import keeping

computed = []


@dataclass(frozen=True, eq=False)
class MeanExtractor(Extractor):
    kind: ClassVar[str] = "box"

    origin: np.ndarray
    radius: int

    def extract(self, scene):
        def work(piece):
            computed.append(piece.pixels[..., 0].size)
            valid = scene.validity.block(piece.pixels, piece.mask)[1]
            shape = piece.pixels.shape[:-1]
            valid = (valid != 0).reshape(*shape, 1) if len(valid) else np.ones((*shape, 1), bool)
            box = np.ones([2 * reach + 1 for reach in (*halo, 0)])
            sums, counts = (
                ndimage.correlate(part.astype(float), box, mode="constant")
                for part in (np.where(valid, piece.pixels, 0), valid)
            )
            return (sums / np.maximum(counts, 1) - self.origin).astype(np.float32)

        image = scene.image
        halo = (0,) * image.frames + (self.radius,) * (len(image.shape) - image.frames)
        return scene.map(work, np.float32, (image.n_bands,), halo)


@dataclass(frozen=True)
class Box(Feature):
    extractor_type: ClassVar[type[Extractor]] = MeanExtractor

    radius: int = 2

    def learn(self, scenes, space, k, seed):
        return MeanExtractor(np.arange(scenes[0].image.n_bands, dtype=np.float32), self.radius)


def seen(seg):
    image = seg.prepared.image
    return np.asarray(image.data[tuple(slice(0, length) for length in image.shape)])


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm"])
@pytest.mark.parametrize("shape", [(60, 90), (6, 20, 60)])
def test_classes_follow_features_and_are_described_in_the_images_bands(method, shape):
    image, truth = fields(shape)
    seg = segment(image, 3, features="box", method=method, channel_axis=-1)
    columns = truth.reshape(-1, shape[-1])[0]
    unmixed = np.roll(columns, 2) == np.roll(columns, -2)  # The box mixes those near a border.
    assert (seg.labels == truth)[..., unmixed].mean() > 0.99
    means = [image[seg.labels == number].mean(axis=0) for number in range(3)]
    np.testing.assert_allclose(seg.centers, means, rtol=1e-12)
    np.testing.assert_array_equal(seg.render(), np.round(means)[seg.labels])
    np.testing.assert_allclose([row["center"] for row in seg.table()], means)
    np.testing.assert_array_equal(seg.memberships().argmax(axis=-1), seg.labels)
    np.testing.assert_array_equal(seg.at(-1).labels, seg.labels)
    assert seg.at(0).counts.sum() == truth.size
    np.testing.assert_array_equal(seg.merge({"a": [0, 2], "b": 1}).labels, seg.labels == 1)
    small = seg.preview(30)
    np.testing.assert_array_equal(small.memberships().argmax(axis=-1), small.labels)


@pytest.mark.parametrize("options", [{}, {"method": "meanshift"}, {"k": "gmeans"}, {"k": 3, "exact": True}])
def test_automatic_k_and_other_methods_find_the_users_features(options):
    image, truth = fields()
    own = np.array([5.0, -20, 30])[truth] + np.random.default_rng(0).normal(0, 1, truth.shape)
    np.testing.assert_array_equal(segment(image, features=own, **options).labels, truth)


def test_a_kind_alone_picks_the_method_and_rule_unless_they_are_named(monkeypatch):
    monkeypatch.setattr(MeanExtractor, "method", lambda self: GMM())
    monkeypatch.setattr(MeanExtractor, "rule", lambda self: pixclust.GMeans())
    image = fields()[0]
    picked = segment(image, pixclust.Auto(k_max=2), features="box")
    assert (picked.model.method, picked.choice.rule, picked.k) == ("gmm", "gmeans", 2)
    named = segment(image, "xmeans", features="box", method="fcm")
    assert (named.model.method, named.choice.rule) == ("fcm", "xmeans")


def test_values_alone_are_a_plain_call():
    image = fields()[0]
    np.testing.assert_array_equal(segment(image, 3, features=["values"]).centers, segment(image, 3).centers)


def test_a_plain_call_imports_no_features():
    code = (
        "import re, sys, numpy, pixclust; pixclust.segment(numpy.eye(9), 2).model.apply(numpy.eye(9));"
        "print([name for name in sys.modules if re.match('pixclust.*(featur|light|keeping|n_file)', name)])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_kinds_in_a_list_have_equal_say():
    image, truth = fields()
    features = seen(segment(image, 3, features=["values", NormalizedDifference(4, 3), truth * 1e-9]))
    variances = features.reshape(-1, 6).var(axis=0)
    np.testing.assert_allclose([variances[:4].sum(), *variances[4:]], 1, rtol=1e-3)


def test_normalized_difference_by_name_is_calibrated(tmp_path):
    image = fields()[0]
    image[10, 10] = 1000
    path = write_map(tmp_path / "s.tif", image + 1000, NAMES, offset=-0.1)
    red, infrared = image[..., 2].astype(float), image[..., 3].astype(float)
    features = seen(segment(path, 2, features=NormalizedDifference("B8", "b4")))
    np.testing.assert_allclose(features[..., 0], (infrared - red) / (infrared + red), atol=1e-6)


def test_a_zero_denominator_keeps_the_sign():
    image = np.array([[[0, 0], [1, -1], [-1, 1], [3, 1], [1e308, 1e308]]], float)
    seg = segment(image, 4, features=NormalizedDifference(1, 2), channel_axis=-1)
    assert seen(seg).ravel().tolist() == [0, 1, -1, 0.5, 0]


def test_bands_by_name(tmp_path):
    image = fields()[0]
    path = write_map(tmp_path / "s.tif", image, NAMES)
    chosen = pixclust.read(path, bands=["B8", 1, "b04"])
    np.testing.assert_array_equal(chosen, image[..., [3, 0, 2]])
    assert pixclust.read(path, bands="B3").band_numbers == (2,)
    for call in (
        lambda: pixclust.read(path, bands=["B5"]),
        lambda: segment(path, 2, features=NormalizedDifference("B5", "B4")),
    ):
        with pytest.raises(
            PixclustError, match=r"no band 'B5'\. Its bands are 1 'B02', 2 'B03', 3 'B04', 4 'B08'"
        ):
            call()
    with pytest.raises(PixclustError, match="bands 1-4, without names"):
        pixclust.read(image, bands=["B4"])


@pytest.mark.parametrize("form", ["last", "first", "batch", "one", "npy", "map", "dask", "finer"])
def test_own_features_at_any_resolution(form, tmp_path):
    image, truth = fields()
    coarse = np.eye(5, dtype=np.float32)[truth[::10, ::10]]
    np.save(tmp_path / "own.npy", np.moveaxis(coarse, -1, 0))
    own = {
        "last": coarse,
        "first": np.moveaxis(coarse, -1, 0),
        "batch": np.moveaxis(coarse, -1, 0)[None],
        "one": truth[::10, ::10],
        "npy": str(tmp_path / "own.npy"),
        "map": write_map(tmp_path / "own.tif", coarse + 1, size=100),
        "dask": da.from_array(coarse, 3),
        "finer": truth.repeat(2, 0).repeat(2, 1),
    }[form]
    seg = segment(write_map(tmp_path / "s.tif", image), 3, features=own)
    np.testing.assert_array_equal(seg.labels, truth)
    assert seg.image.place.transform.a == 10
    np.testing.assert_array_equal(seg.model.apply(da.from_array(image, 25), features=own).labels, truth)


def test_gaps_in_own_features_are_left_out_and_do_not_leak():
    image, truth = fields()
    own = truth.astype(float)
    own[20:30, 20:40] = np.nan
    other = np.where(np.isnan(own)[..., None], 60_000, image)
    first, second = (segment(each, 3, features=["box", own]) for each in (image, other))
    np.testing.assert_array_equal(first.labels == first.nodata, np.isnan(own))
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.centers, second.centers)


def test_lists_frames_and_dataarrays():
    (one, truth), (two, _) = fields(), fields(seed=1)
    for features in ([truth, truth[:, ::-1]], ["values", [truth, truth[:, ::-1]]]):
        first, second = segment([one, two[:, ::-1]], 3, features=features)
        assert (first.labels == truth).mean() > 0.99
        assert (second.labels[:, ::-1] == truth).mean() > 0.99
    frames = pixclust.read([one, two], stack="frames")
    np.testing.assert_array_equal(segment(frames, 3, features=truth[::2, ::2]).labels, [truth, truth])
    array = xr.DataArray(one, {"y": np.arange(60.0), "band": list(NAMES)}, ("y", "x", "band"))
    labels = segment(array, 3, features=["box", NormalizedDifference("B8", "B4")]).labels
    assert labels.dims == ("y", "x")
    assert (labels == truth).mean() > 0.95


@pytest.mark.parametrize("place", ["memory", "file", "nowhere"])
@pytest.mark.parametrize("features", ["box", ["box", NormalizedDifference(4, 3), fields((30, 45))[1]]])
def test_windows_and_dask_give_the_labels_of_the_array(place, features, tmp_path, monkeypatch):
    image = fields((120, 180))[0]
    mask = np.random.default_rng(0).random(image.shape[:2]) > 0.1
    options = {"features": features, "mask": mask, "method": "fcm", "smooth": 1}
    expected = segment(image, 4, **options)
    monkeypatch.setattr(reading, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(keeping, "_WINDOW_BYTES", 1 << 14)
    if place != "memory":
        monkeypatch.setattr(keeping, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(keeping, "_MOST_FILES", 9 * (place == "file"))
    for source in (da.from_array(image, (50, 70, 2)), write_map(tmp_path / "s.tif", image)):
        computed.clear()
        seg = segment(source, 4, **options)
        np.testing.assert_array_equal(seg.labels, expected.labels)
        np.testing.assert_array_equal(seg.centers, expected.centers)
    assert (sum(computed) < 1.5 * mask.size) == (place != "nowhere")
    assert isinstance(seg.prepared.image.data, Spill) == (place == "file" and features == "box")


def test_a_saved_model_serves_other_band_orders_and_scales(tmp_path):
    image, truth = fields()
    first = write_map(tmp_path / "a.tif", image, NAMES, offset=0.0)
    second = write_map(tmp_path / "b.tif", image[..., ::-1] + 1000, NAMES[::-1], offset=-0.1)
    features = ["values", "box", NormalizedDifference("B8", "B4"), truth]
    one, two = segment([first, second], 5, features=features, method="gmm")
    np.testing.assert_array_equal(one.labels, two.labels)
    np.testing.assert_allclose(two.centers, one.centers[:, ::-1] + 1000)
    for fitted in (one, two):
        fitted.model.save(tmp_path / "model.json")
        model = pixclust.load_model(tmp_path / "model.json")
        for path, expected in ((first, one), (second, two)):
            for given in (truth, features):
                applied = model.apply(path, features=given)
                np.testing.assert_array_equal(applied.labels, expected.labels)
                np.testing.assert_allclose(applied.centers, expected.centers)


@pytest.mark.parametrize(
    "damage",
    [
        lambda kinds: kinds[0].update(kind="unknown"),
        lambda kinds: kinds[0].update(size=3),
        lambda kinds: kinds[0].update(weight="1"),
        lambda kinds: kinds[0]["learned"].update(radius=1.5),
        lambda kinds: kinds[0]["learned"]["origin"].update(shape=[2], values=[0, 1]),
        lambda kinds: kinds[0]["learned"]["origin"].update(dtype="object"),
        lambda kinds: kinds[1]["learned"].update(channels=[1, 4]),
        lambda kinds: kinds[2]["learned"].update(space="lab"),
        lambda kinds: kinds[2].pop("learned"),
        list.clear,
    ],
)
def test_damaged_features_in_a_model_are_refused(damage, tmp_path):
    path = tmp_path / "model.json"
    segment(fields()[0], 2, features=["box", NormalizedDifference(4, 3), "values"]).model.save(path)
    document = json.loads(path.read_text())
    damage(document["features"]["kinds"])
    path.write_text(json.dumps(document))
    with pytest.raises(PixclustError, match="is damaged"):
        pixclust.load_model(path)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("valeus", "Did you mean 'values'"),
        ("given", "must be one of"),
        ("nd", r"pass NormalizedDifference\(a, b\)"),
        (3, "not a int"),
        ([], "empty"),
        (np.ones(5), "rows and columns"),
        ("missing.tif", "missing.tif"),
        (np.ones((90, 60)), r"shape \(90, 60\), but the image has \(60, 90\)"),
        (np.ones((60, 80, 7)), r"shape \(60, 80\)"),
        (np.full((60, 90), np.nan), "nothing to cluster"),
        ([[np.ones((60, 90))] * 2], "for each image: 1, not 2"),
        (NormalizedDifference(1, 9), "no band 9: it has bands 1-4"),
        (NormalizedDifference(2, 2), "needs two bands"),
    ],
)
def test_bad_features_get_one_line(features, message):
    with pytest.raises(PixclustError, match=message):
        segment(fields()[0], 2, features=features)


def test_features_of_other_ground_are_refused(tmp_path):
    image = fields()[0]
    with pytest.raises(PixclustError, match="different ground"):
        segment(
            write_map(tmp_path / "a.tif", image), 2, features=write_map(tmp_path / "b.tif", image, west=0)
        )


def test_a_model_needs_the_features_that_it_was_fitted_on():
    image, truth = fields()
    model = segment(image, 3, features=["box", truth]).model
    for features, message in (
        (None, "1 array of your own features, but got 0"),
        (image, "is 4, but the model was fitted on 1"),
        ([NormalizedDifference(1, 2), truth], "'nd' cannot apply: the model was fitted on box . own"),
    ):
        with pytest.raises(PixclustError, match=message):
            model.apply(image, features=features)
    with pytest.raises(PixclustError, match="own values"):
        segment(image, 3).model.apply(image, features=truth)
    with pytest.raises(PixclustError, match="init cannot apply"):
        segment(image, features="box", method=pixclust.KMeans(init=image[0, :2]))


def test_files_past_the_memory_budget_keep_neither_features_nor_labels(tmp_path, monkeypatch):
    paths = [write_map(tmp_path / f"{seed}.tif", fields(seed=seed)[0]) for seed in range(3)]
    expected = segment(paths, 3, features="box")
    monkeypatch.setattr(rereading, "_KEPT_BYTES", 0)
    monkeypatch.setattr(keeping, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(keeping, "_MOST_FILES", 2)
    results = segment(paths, 3, features="box")
    assert sum(isinstance(seg.raster, np.ndarray) for seg in results) == 1
    np.testing.assert_array_equal([seg.labels for seg in results], [seg.labels for seg in expected])


def test_classes_of_one_color_are_saved_in_colors_that_tell_them_apart(tmp_path):
    truth = fields()[1]
    for step, is_distinct in ((1, True), (60, False)):
        seg = segment((100 + step * truth).astype(np.uint8), 3, features=truth)
        assert seg.colors[:, 0].tolist() == [100, 100 + step, 100 + 2 * step]
        seg.save(tmp_path / "labels.png")
        np.testing.assert_array_equal(
            PIL.Image.open(tmp_path / "labels.png").convert("RGB"), seg.label_colors[truth]
        )
        assert (np.ptp(seg.label_colors, axis=1) > 0).any() == is_distinct
