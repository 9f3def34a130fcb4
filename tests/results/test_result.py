import csv
import io

import numpy as np
import pytest
import tifffile
from PIL import Image

import pixclust
from pixclust import KMeans, PixclustError, segment
from pixclust.image.backends.storage import Spill
from pixclust.image.rasters import Lazy


@pytest.fixture(scope="module")
def seg(photo):
    return segment(photo, 5)


@pytest.mark.parametrize("suffix", ["png", "gif", "tif"])
def test_one_file_is_both_the_labels_and_the_picture(seg, suffix, tmp_path):
    seg.save(path := tmp_path / f"classes.{suffix}")
    with Image.open(path) as saved:
        assert np.array_equal(saved, seg.labels)
        assert np.array_equal(saved.convert("RGB"), seg.render())
    assert np.array_equal(seg.render(), seg.centers.round()[seg.labels])


def test_labels_are_never_lossy_but_the_picture_may_be(seg, tmp_path):
    with pytest.raises(PixclustError, match="render"):
        seg.save(tmp_path / "classes.jpg")
    assert not list(tmp_path.iterdir())
    seg.save(tmp_path / "classes.jpg", render=True)
    assert abs(np.asarray(Image.open(tmp_path / "classes.jpg"), float) - seg.render()).mean() < 5


def test_a_rendered_picture_keeps_its_alpha_and_clears_what_was_left_out():
    rgba = np.array([[[9, 9, 9, 255], [200, 0, 0, 77], [1, 2, 3, 0], [9, 9, 9, 255]]], np.uint8)
    seg = segment(pixclust.read(rgba, alpha=True), 2, mask=np.array([[1, 1, 1, 0]], bool))
    assert seg.render().tolist() == [[[9, 9, 9, 255], [200, 0, 0, 77], [0, 0, 0, 0], [0, 0, 0, 0]]]
    segment(rgba[..., :3], 2, ignore=9).save(stream := io.BytesIO(), render=True, format="png")
    assert np.asarray(Image.open(stream))[0, :, 3].tolist() == [0, 255, 255, 0]


def test_data_that_is_no_picture_gets_distinct_colors_and_renders_its_values(tmp_path):
    cube = np.random.default_rng(0).random((20, 30, 6)).astype(np.float32)
    cube[0, 0, 2] = np.nan
    seg = segment(cube, 40, channel_axis=-1)
    assert len(np.unique(seg.colors, axis=0)) == 40
    assert np.isnan(seg.render()[0, 0]).all()
    np.testing.assert_allclose(seg.render()[1:], seg.centers[seg.labels[1:]])
    seg.save(tmp_path / "shown.png", render=True)
    assert np.array_equal(
        np.asarray(Image.open(tmp_path / "shown.png"))[1:, :, :3], seg.colors[seg.labels[1:]]
    )


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm"])
def test_memberships_sum_to_one_agree_with_the_labels_and_save(photo, method, tmp_path):
    mask = photo[..., 0] > 40
    seg = segment(photo, 4, method=method, mask=mask)
    shares = seg.memberships()
    assert shares.dtype == np.float32 and np.isnan(shares[~mask]).all()
    np.testing.assert_allclose(shares[mask].sum(axis=1), 1, atol=1e-5)
    assert (shares[mask].argmax(axis=1) == seg.labels[mask]).mean() > 0.9999
    seg.save_memberships(tmp_path / "shares.npy")
    assert np.array_equal(np.load(tmp_path / "shares.npy"), shares, equal_nan=True)
    merged = seg.merge({"ends": [0, 3]}).memberships()
    np.testing.assert_allclose(merged[..., 0], shares[..., 0] + shares[..., 3], atol=1e-6)


def test_the_table_and_its_csv_keep_names_as_text(tmp_path):
    image = pixclust.read(np.array([[0, 0, 0, 255]], np.uint8), spacing=(2, 5))
    seg = segment(image, 2).merge({"=1+1": 0, 'white, "pure"': 1})
    assert [(row["pixels"], row["share"], row["area"], row["color"]) for row in seg.table()] == [
        (3, 0.75, 30, "#000000"),
        (1, 0.25, 10, "#ffffff"),
    ]
    pixclust.save_table(tmp_path / "classes.csv", [seg, seg])
    rows = list(csv.DictReader((tmp_path / "classes.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", 'white, "pure"'] * 2
    assert float(rows[1]["center_1"]) == 255


def test_at_gives_the_result_of_stopping_there(photo):
    full, short = (
        segment(photo, 5, method=KMeans(init="random", max_iter=n), space="raw", exact=True) for n in (300, 2)
    )
    assert full.at(2).inertia == pytest.approx(short.inertia)
    assert full.at(-1) is full


def test_preview_and_notebook_show_the_same_labels_and_escape_names(seg):
    step = -(-max(seg.labels.shape) // 100)
    assert np.array_equal(seg.preview(100).render(), seg.render()[::step, ::step])
    page = seg.merge({"<b>": [0, 1]})._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize("options", [{}, {"smooth": 1.5}, {"smooth": 1, "method": "fcm"}, {"min_region": 9}])
def test_an_image_read_by_windows_gives_the_same_labels_through_a_temporary_file(
    photo, options, monkeypatch, tmp_path
):
    expected = segment(photo, 4, **options)
    monkeypatch.setattr("pixclust.image.backends.storage._MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("pixclust.image.scene.BLOCK_BYTES", 9000)
    monkeypatch.setattr("pixclust.pipeline.tidying.WINDOW_PIXELS", 3000)
    seg = segment(
        pixclust.Image(Lazy(photo.shape, photo.dtype, (32, 48), photo.__getitem__), picture=True),
        4,
        **options,
    )
    assert isinstance(seg.raster, Spill) or "min_region" in options
    assert np.array_equal(seg.labels, expected.labels)
    assert np.array_equal(seg.counts, np.bincount(seg.labels.ravel()))
    assert np.array_equal(seg.preview(70).render(), expected.preview(70).render())
    seg.save(tmp_path / "classes.tif")
    assert np.array_equal(tifffile.imread(tmp_path / "classes.tif"), expected.labels)


def test_smoothing_respects_frames_and_voxel_sizes():
    stack = np.zeros((5, 12, 12, 1), np.uint8)
    stack[2] = 200
    assert segment(pixclust.Image(stack, frames=True), 2, smooth=2).counts.tolist() == [576, 144]
    assert segment(pixclust.Image(stack, spacing=(10, 1, 1)), 2, smooth=2).counts.tolist() == [576, 144]
    assert segment(pixclust.Image(stack), 2, smooth=2).shares.tolist() == [1, 0]


@pytest.mark.parametrize("method", ["kmeans", "fcm"])
@pytest.mark.parametrize("tidying", [{"smooth": 2}, {"min_region": 30}])
def test_merging_moves_no_pixel_between_groups(photo, method, tidying):
    mask = np.tri(150, 200, 100, dtype=bool)
    seg = pixclust.segment(photo[:150, :200], 6, method=method, mask=mask, **tidying)
    table = np.uint8([1, 0, 1, 0, 2, 3, 255])
    merged = seg.merge({"a": [1, 3], "b": [0, 2]})
    assert np.array_equal(merged.labels, table.take(seg.labels, mode="clip"))
    assert merged.counts.tolist() == np.bincount(merged.labels[mask]).tolist()
    assert np.array_equal(merged.at(0).labels, table.take(seg.at(0).labels, mode="clip"))
    assert np.array_equal(merged.merge({"c": [0, 3]}).labels == 0, np.isin(seg.labels, [1, 3, 5]))


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, ::2]])
def test_soft_memberships_refuse_an_array_that_has_changed_in_one_value(photo, view):
    pixels = photo.copy()[view]
    seg = pixclust.segment(pixels, 4, method="fcm")
    before = seg.memberships()
    pixels[77, 31, 1] ^= 1
    with pytest.raises(pixclust.PixclustError, match="have changed"):
        seg.memberships()
    pixels[77, 31, 1] ^= 1
    assert np.array_equal(seg.memberships(), before)


def test_what_goes_back_to_the_pixels_refuses_a_reused_buffer(photo):
    pixels = photo.copy()
    seg = pixclust.segment(pixels, 4)
    before = seg.render()
    pixels[:] = photo[::-1]
    for use in (
        lambda: seg.at(0),
        lambda: seg.merge({"a": 0}),
        seg.preview,
        lambda: pixclust.plot.scatter(seg),
    ):
        with pytest.raises(pixclust.PixclustError, match="have changed"):
            use()
    assert np.array_equal(seg.render(), before)
    assert np.array_equal(seg.memberships().argmax(axis=-1), seg.labels)
