import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from references import squared_distances, squared_error
from skimage.color import rgb2lab

import pixclust
from pixclust import Ignore, KMeans, PixclustError, segment

DTYPES = ["bool", "u1", "i1", "u2", "i2", "u4", "i8", "f2", "f4", "f8"]


def assert_same(one, other):
    assert np.array_equal(one.labels, other.labels)
    assert one.centers.tobytes() == other.centers.tobytes()
    assert np.array_equal(one.counts, other.counts)
    assert one.inertia == other.inertia


@given(
    st.sampled_from(["u1", "f4"]),
    st.sampled_from([1, 3, 6]),
    st.integers(1, 90),
    st.integers(1, 80),
    st.booleans(),
)
def test_labels_shares_and_inertia_are_those_of_the_centers(dtype, n_bands, width, k, masked):
    rng = np.random.default_rng(width)
    image = (rng.random((37, width, n_bands)) * 255).astype(dtype)
    mask = rng.random((37, width)) < (0.6 if masked else 2)
    seg = segment(image, k, space="raw", mask=mask if masked else None, channel_axis=-1)
    distances = squared_distances(image[mask], seg.centers)
    np.testing.assert_allclose(
        distances[np.arange(mask.sum()), seg.labels[mask]], distances.min(axis=1), atol=1e-2
    )
    assert seg.inertia == pytest.approx(distances.min(axis=1).sum(), rel=1e-5, abs=1e-6)
    assert np.array_equal(seg.counts, np.bincount(seg.labels[mask]))
    assert seg.k == min(k, len(np.unique(image[mask], axis=0))) and seg.counts.all()
    assert (seg.labels[~mask] == seg.nodata).all()


def test_pictures_default_to_lab_and_come_darkest_first(photo):
    seg = segment(photo, 6)
    np.testing.assert_allclose(rgb2lab(seg.centers / 255), seg.model.centers, atol=0.03)
    assert seg.inertia == pytest.approx(squared_error(rgb2lab(photo), seg.model.centers), rel=1e-3)
    assert (np.diff(seg.model.centers[:, 0]) > 0).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_of_pixel(dtype):
    image = np.eye(9).astype(dtype)
    seg = segment(image, 2)
    assert np.array_equal(seg.labels, np.eye(9))
    assert seg.render().dtype == image.dtype and np.array_equal(seg.render(), image)


@pytest.mark.parametrize(
    ("offset", "scale"), [(0, 1e-30), (0, 1e30), (1e12, 1), (-1e9, 1e-3), (1e-20, 1e-30)]
)
@pytest.mark.parametrize("n_bands", [1, 2])
def test_values_that_float32_cannot_hold_or_square(offset, scale, n_bands):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, (200, 300))
    image = offset + scale * (truth[..., None] + rng.normal(0, 0.02, (200, 300, n_bands)))
    seg = segment(image, 3)
    assert np.array_equal(seg.labels, truth)
    assert seg.inertia == pytest.approx(squared_error(image, seg.centers), rel=1e-3, abs=0)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_the_same_bytes_for_any_threads_and_blocks(dtype, monkeypatch):
    image = (np.random.default_rng(0).standard_exponential((500, 413, 3)) * 20).astype(dtype)
    expected = segment(image, 7, threads=1)
    for threads, block_bytes in [(1, 1 << 22), (2, 1 << 22), (2, 5000), (7, 1000), (7, 70_000)]:
        monkeypatch.setattr("pixclust.image.scene.BLOCK_BYTES", block_bytes)
        assert_same(segment(image, 7, threads=threads), expected)


@pytest.fixture(scope="module")
def flag():
    image = np.zeros((4000, 5000, 3), np.uint8)
    image[:2000], image[2000:] = (20, 60, 200), (240, 220, 40)
    image[777, 1000:1100] = (255, 0, 0)
    return image


@pytest.mark.parametrize("seed", range(6))
def test_a_hundred_red_pixels_in_twenty_million_are_a_class(flag, seed):
    seg = segment(flag, 3, seed=seed)
    assert seg.counts[1] == 100 and seg.centers[1].tolist() == [255, 0, 0]


@pytest.mark.parametrize("n_hot", [1, 5, 40])
@pytest.mark.parametrize("seed", range(4))
def test_hot_pixels_weigh_as_in_a_fit_on_every_pixel(n_hot, seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(rng.choice([1000, 1010, 1030], (400, 500, 1)), 2, (400, 500, 2)).astype(np.uint16)
    image[rng.integers(0, 400, n_hot), rng.integers(0, 500, n_hot)] = 1000 + 1500 // n_hot**0.5
    assert segment(image, 3, seed=seed).inertia < 1.01 * segment(image, 3, exact=True).inertia


def test_low_contrast_and_a_sparse_mask_lose_nothing(photo):
    for flat in (120 + photo // 26, 9 + photo[:250] // 26, 200 + photo[:, 300:] // 26):
        assert (
            segment(flat, 8).inertia < 1.01 * segment(flat, 8, exact=True, method=KMeans(n_init=10)).inertia
        )
    large = np.tile(photo, (4, 4, 1))
    mask = np.random.default_rng(0).random(large.shape[:2]) < 0.001
    assert_same(segment(large, 8, mask=mask), segment(large, 8, mask=mask, seed=0, threads=1))
    assert segment(large, 8, mask=mask).inertia < 1.01 * segment(large, 8, mask=mask, exact=True).inertia


def test_a_narrow_bulk_beside_a_wide_minority_is_resolved():
    rng = np.random.default_rng(0)
    image = rng.normal(rng.choice([0, 1, 2], (300, 400, 1)), 0.1, (300, 400, 3)).astype(np.float32)
    image[:3] += 5000
    assert segment(image, 6).inertia < 1.01 * segment(image, 6, exact=True).inertia


def test_a_fit_stopped_early_is_still_consistent(photo):
    seg = segment(photo, 8, method=KMeans(init="random", max_iter=1), space="raw")
    assert not seg.converged and len(seg.history) == 2
    assert np.array_equal(seg.labels, seg.model.apply(photo).labels)
    assert seg.inertia == pytest.approx(squared_error(photo, seg.centers), rel=1e-6)


@pytest.mark.parametrize("k", [*range(7, 17), 20])
@pytest.mark.parametrize("init", ["split", "random"])
def test_sixteen_colors_give_k_classes_or_sixteen(k, init):
    rng = np.random.default_rng(k)
    colors = rng.integers(0, 255, (8, 3), dtype=np.uint8).repeat(2, axis=0) + np.tile(
        np.eye(2, 3, dtype="u1"), (8, 1)
    )
    indices = rng.integers(0, 13, (400, 500))
    indices[7, 7:10] = 13, 14, 15
    seg = segment(colors[indices], k, method=KMeans(init=init))
    assert seg.k == len(np.unique(seg.labels)) == min(k, 16)
    assert k < 16 or np.array_equal(seg.render(), colors[indices])


def unaligned(image):
    return np.frombuffer(b"\0" + image.tobytes(), image.dtype, offset=1).reshape(image.shape)


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        unaligned,
        lambda image: image.astype(">u2"),
        lambda image: image[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        lambda image: np.pad(image, [(1, 2), (3, 4), (0, 0)])[1:-2, 3:-4],
        lambda image: np.moveaxis(np.moveaxis(image, 2, 0).copy(), 0, 2),
    ],
)
def test_the_layout_changes_nothing(photo, layout):
    image = photo * np.uint16(200)
    view = layout(image)
    view.flags.writeable = False
    assert_same(segment(view, 5), segment(image, 5))
    assert np.array_equal(view, image)


def test_channel_axis_and_volumes():
    cube = np.random.default_rng(0).integers(0, 99, (7, 20, 30), dtype=np.uint16)
    assert_same(segment(cube, 4, channel_axis=0), segment(np.moveaxis(cube, 0, 2).copy(), 4, channel_axis=-1))
    assert segment(cube, 4, channel_axis=None).labels.shape == cube.shape
    with pytest.raises(ValueError, match="channel_axis"):
        segment(cube, 4)


@pytest.mark.parametrize("gap", [np.nan, np.inf, -3.4e38, np.finfo(np.float32).min, 9.96921e36])
def test_a_gap_in_one_band_leaves_the_pixel_out(photo, gap):
    image, mask = photo.astype(np.float32), np.ones(photo.shape[:2], bool)
    expected = image.copy()
    image[5:90, 7, 1], mask[5:90, 7] = gap, False
    assert_same(segment(image, 30), segment(expected, 30, mask=mask))


@pytest.mark.parametrize(
    ("ignore", "left_out"),
    [
        (0, [0]),
        ((255, 0, 0), [1]),
        ("red", [1]),
        (("#ff0000", 5), [1, 2]),
        (Ignore(255, 1), [3]),
        (-1, []),
        (0.5, []),
    ],
)
def test_ignore_and_the_model_remembers_it(ignore, left_out):
    image = np.array([[[0, 0, 0], [255, 0, 0], [251, 4, 0], [254, 255, 255], [9, 99, 9]]], np.uint8)
    seg = segment(image, 2, ignore=ignore)
    assert np.flatnonzero(seg.labels == seg.nodata).tolist() == left_out
    assert np.array_equal(seg.model.apply(image).labels, seg.labels)


def test_chroma_sees_through_shading():
    light = np.linspace(0.3, 1, 50)[:, None, None]
    spectra = (light * np.array([[900, 100, 50, 50, 9], [100, 900, 50, 9, 900]]).repeat(5, axis=0)).astype(
        np.uint16
    )
    seg = segment(spectra, 2, space="chroma", channel_axis=-1)
    assert (seg.labels == [0] * 5 + [1] * 5).all()
    np.testing.assert_allclose(seg.centers[0], spectra[:, 0].mean(axis=0))


@pytest.mark.parametrize(("k", "dtype"), [(3, np.uint8), (255, np.uint8), (256, np.uint16)])
def test_the_type_widens_to_keep_nodata_free(photo, k, dtype, tmp_path):
    mask = np.pad(np.ones(np.subtract(photo.shape[:2], 8), bool), 4)
    seg = segment(photo, k, mask=mask)
    assert seg.labels.dtype == dtype and seg.labels[mask].max() == k - 1 < seg.nodata
    seg.save(tmp_path / "labels.png")
    saved = Image.open(tmp_path / "labels.png")
    assert np.array_equal(saved, seg.labels) and "transparency" in saved.info


def test_a_list_shares_one_model_even_across_depths_and_gray(photo):
    gray = photo[..., 1]
    first, second = segment([photo, gray], 4)
    assert first.model is second.model
    assert np.array_equal(first.model.apply(gray[..., None].repeat(3, axis=2)).labels, second.labels)
    deep = pixclust.Image(photo * np.uint16(257), picture=True)
    assert np.array_equal(*(seg.labels for seg in segment([photo, deep], 4)))
    assert np.array_equal(first.model.apply(photo / 255).labels, first.labels)


def test_each_image_of_a_list_may_have_its_own_mask():
    image = np.array([[0, 10, 200]], np.uint8)
    first, second = segment([image, image], 2, mask=[image < 100, image > 5])
    assert first.shares.tolist() == [1, 0] and second.shares.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be"),
        ({"k": 2.5}, "k must be"),
        ({"k": 10**6}, "4096"),
        ({"space": "labb"}, "Did you mean 'lab'"),
        ({"method": "kmean"}, "Did you mean 'kmeans'"),
        ({"threads": 0}, "threads"),
        ({"seed": -1}, "seed"),
        ({"smooth": -1}, "smooth"),
        ({"ignore": (1, 2)}, "2 values"),
        ({"ignore": "gren"}, "green"),
        ({"mask": np.zeros((4, 5), bool)}, "nothing to cluster"),
        ({"mask": np.ones((5, 4), bool)}, "mask"),
        ({"method": KMeans(init=[[1, 2, 3]])}, "contradicts init"),
        ({"method": KMeans(init=[1, 2])}, "init has centers of 1"),
        ({"image": np.zeros((0, 5))}, "empty"),
        ({"image": []}, "empty"),
        ({"image": np.full((4, 5), np.nan)}, "nothing to cluster"),
        ({"image": np.full((4, 5, 3), 255.0), "space": "lab"}, "from 0 to 1"),
        ({"image": np.ones((4, 5, 3), int), "space": "lab"}, "is white"),
        ({"image": np.ones((4, 5, 2)), "space": "oklab"}, "2 bands"),
        ({"image": np.ones((4, 5)), "space": "chroma"}, "brightness"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(options, message):
    with pytest.raises(PixclustError, match=message) as caught:
        segment(**{"image": np.ones((4, 5, 3), np.uint8), "k": 2, **options})
    assert isinstance(caught.value, ValueError) and "\n" not in str(caught.value)


def test_files_past_the_memory_budget_are_read_again_with_the_same_result(photo, tmp_path, monkeypatch):
    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for index, path in enumerate(paths):
        Image.fromarray(photo[index * 50 :]).save(path)
    expected = segment(paths, 4, smooth=1)
    monkeypatch.setattr("pixclust.io.rereading._KEPT_BYTES", 0)
    results = segment(paths, 4, smooth=1)
    assert sum(isinstance(seg.raster, np.ndarray) for seg in results) == 1
    for pair in zip(results, expected, strict=True):
        assert_same(*pair)


def test_standard_scales_a_band_that_is_constant_in_the_sample():
    image = np.zeros((1000, 1000, 2), np.float32)
    image[..., 0], image[100:103, 100:103, 1] = np.random.default_rng(0).normal(size=(1000, 1000)), 1e-3
    assert segment(image, 3, space="standard").counts.min() == 9


@pytest.mark.parametrize("seed", range(12))
def test_a_rare_class_in_many_bands_is_found(seed):
    rng = np.random.default_rng(seed)
    image = rng.normal(rng.normal(1000, 100, (3, 8))[rng.integers(0, 3, (500, 500))], 20).astype(np.uint16)
    image[5, :15] = 1900
    assert segment(image, 4, channel_axis=-1, seed=seed).counts.min() == 15
