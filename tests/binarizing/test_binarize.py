import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageFont
from skimage.filters import threshold_otsu

import pixclust
from pixclust.errors import DataError, OptionError


def as_bytes(values):
    return values.round().clip(0, 255).astype(np.uint8)


def noise(shape, sigma):
    return np.random.default_rng(0).normal(0, sigma, shape)


def page(scale=1, lines=6, sigma=3):
    """A page under falling light and a stain, and where its ink is."""
    canvas = Image.new("L", (400 * scale, 240 * scale))
    for line in range(lines):
        place, font = (12 * scale, (10 + 36 * line) * scale), ImageFont.load_default(26 * scale)
        ImageDraw.Draw(canvas).text(place, "Pack my box with five dozen jugs."[: 6 * lines], 255, font)
    ink = np.array(canvas) / 255
    y, x = np.indices(ink.shape) / scale
    light = (1 - x / 700) * (1 - 0.3 * np.exp(-((x - 120) ** 2 + (y - 100) ** 2) / 3000))
    return as_bytes((235 - 170 * ink) * light + noise(ink.shape, sigma)), ink > 0.45


def f_measure(result, truth):
    found = result.labels == 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


@pytest.fixture(scope="module")
def mixture():
    rng = np.random.default_rng(1)
    return as_bytes(
        np.where(rng.random((90, 90)) < 0.3, rng.normal(70, 20, (90, 90)), rng.normal(170, 12, (90, 90)))
    )


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(200)])
def test_the_default_is_otsus_threshold(mixture, scale):
    image = mixture * scale
    result = pixclust.binarize(image)
    np.testing.assert_array_equal(result.labels, image > threshold_otsu(image))
    np.testing.assert_array_equal(result.labels, image > result.threshold)


@pytest.mark.parametrize("scale", [np.int64(1), np.float32(1), np.float64(1 / 255)])
def test_wide_types_get_otsus_threshold_too(photo, scale):
    gray = np.array(pixclust.read(photo))[..., 1]
    np.testing.assert_array_equal(pixclust.binarize(gray * scale).labels, gray > threshold_otsu(gray))


def test_a_color_picture_is_judged_by_pillows_gray(photo):
    picture = Image.fromarray(np.array(pixclust.read(photo)))
    gray, result = np.array(picture.convert("L")), pixclust.binarize(picture)
    np.testing.assert_array_equal(result.labels, gray > threshold_otsu(gray))
    np.testing.assert_array_equal(result.model.apply(picture).labels, result.labels)
    assert pixclust.binarize(picture, space="lab").threshold is None


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm"])
def test_a_saved_model_takes_color_at_any_depth_and_remembers_an_ignored_color(photo, method, tmp_path):
    image = np.array(pixclust.read(photo))
    image[:9] = 255, 0, 0
    result = pixclust.binarize(image, method=method, ignore="red")
    result.model.save(tmp_path / "model.json")
    model = pixclust.load_model(tmp_path / "model.json")
    tifffile.imwrite(tmp_path / "deep.tif", image * np.uint16(257), photometric="rgb")
    for source in (image, tmp_path / "deep.tif"):
        np.testing.assert_array_equal(model.apply(source).labels, result.labels)


@pytest.mark.parametrize("bands", [[3, 2, 1], [2]])
def test_a_saved_model_chooses_the_same_bands(photo, bands, tmp_path):
    result = pixclust.binarize(pixclust.read(photo, bands=bands))
    result.model.save(tmp_path / "model.json")
    model = pixclust.load_model(tmp_path / "model.json")
    for source in (photo, pixclust.read(photo, bands=bands)):
        np.testing.assert_array_equal(model.apply(source).labels, result.labels)


def test_a_pale_faint_picture_is_not_blank(photo):
    faint = 200 + np.array(pixclust.read(photo))[..., 1] // 25
    np.testing.assert_array_equal(pixclust.binarize(faint).labels, faint > threshold_otsu(faint))


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_threshold_and_the_saved_model_both_give_the_labels(mixture, method, dtype, tmp_path):
    image = mixture.astype(dtype)
    result = pixclust.binarize(image, method=method)
    assert 100 < result.threshold < 145
    np.testing.assert_array_equal(result.labels, image > result.threshold)
    result.model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        pixclust.load_model(tmp_path / "model.json").apply(image).labels, result.labels
    )


def test_an_earlier_iteration_has_its_own_threshold(mixture):
    start = pixclust.binarize(mixture, method=pixclust.KMeans(init=[[10], [51]])).at(0)
    assert start.threshold == 30


def test_a_wide_gaussian_does_not_take_the_brightest_pixels():
    rng = np.random.default_rng(0)
    image = as_bytes(np.vstack([rng.normal(90, 50, (50, 99)), rng.normal(160, 3, (50, 99))]))
    result = pixclust.binarize(image, method="gmm")
    assert 140 < result.threshold < 158
    assert len(result.history) > 2
    assert result.at(-1) is result
    np.testing.assert_array_equal(result.labels, image > result.threshold)


@pytest.mark.parametrize("document", [False, True])
@pytest.mark.parametrize(
    "image",
    [
        np.full((50, 60), 201, np.uint8),
        np.full((1, 1, 3), 255, np.uint8),
        np.ones((9, 9)),
        0.9 + noise((99, 99), 0.01),
        (60_000 + noise((99, 99), 500)).astype(np.uint16),
        page(lines=0)[0] // 4 + 180,
        as_bytes(220 + noise((200, 200), 12)),
    ],
)
def test_a_blank_page_is_all_light(image, document):
    result = pixclust.binarize(image, document=document)
    assert (result.labels == 1).all()
    assert result.shares.tolist() == [0, 1]
    assert (result.model.apply(image).labels == 1).all()


def test_a_black_picture_is_all_dark():
    assert not pixclust.binarize(np.zeros((20, 20), np.uint8)).labels.any()


@pytest.mark.parametrize(("scale", "lines", "sigma"), [(1, 6, 3), (4, 6, 3), (1, 1, 8)])
def test_ink_is_found_under_stains_at_any_resolution(scale, lines, sigma):
    image, truth = page(scale, lines, sigma)
    assert f_measure(pixclust.binarize(image, document=True), truth) > 0.92
    assert f_measure(pixclust.binarize(image), truth) < 0.6


@pytest.mark.parametrize("scale", [np.uint16(16), np.float32(1 / 255)])
def test_a_documents_threshold_is_in_its_units(scale):
    image, truth = page()
    result = pixclust.binarize(image * scale, document=True)
    assert f_measure(result, truth) > 0.92
    assert result.threshold / scale == pytest.approx(
        pixclust.binarize(image, document=True).threshold, rel=0.03
    )


def test_a_solid_black_box_stays_black():
    image, _ = page()
    image[150:220, 30:150] = 25
    assert not pixclust.binarize(image, document=True).labels[150:220, 30:150].any()


@pytest.mark.parametrize("surround", [0, 25, 110])
def test_what_lies_around_a_page_does_not_hide_its_writing(surround):
    image, truth = page()
    photo = as_bytes(surround + noise((440, 600), 3))
    photo[100:-100, 100:-100] = image
    found = pixclust.binarize(np.dstack([photo / 255] * 3), document=True).labels == 0
    inner = found[100:-100, 100:-100]
    assert 2 * (inner & truth).sum() / (inner.sum() + truth.sum()) > 0.92
    assert found[:90].mean() < 0.002


def test_each_page_is_judged_by_itself_and_a_mask_is_kept():
    image, blank = page()[0], page(lines=0)[0]
    mask = np.indices(image.shape)[1] > 40
    result = pixclust.binarize(pixclust.read([image, blank], stack="frames"), document=True, mask=mask)
    np.testing.assert_array_equal(result.labels[0], pixclust.binarize(image, document=True, mask=mask).labels)
    np.testing.assert_array_equal(result.labels[1], np.where(mask, 1, 255))
    assert result.counts.sum() == 2 * mask.sum()


def test_a_documents_model_repeats_the_call_or_refuses(tmp_path):
    image = page()[0]
    result = pixclust.binarize(image, document=True, method="fcm")
    np.testing.assert_array_equal(result.model.apply(image).labels, result.labels)
    with pytest.raises(OptionError, match="no model to save"):
        result.model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["png", "tif"])
def test_files_have_one_bit_a_pixel(mixture, format):
    result = pixclust.binarize(mixture)
    result.save(stream := io.BytesIO(), format=format)
    saved = Image.open(io.BytesIO(stream.getvalue()))
    assert saved.mode == "1"
    np.testing.assert_array_equal(saved, result.labels)


def test_pages_are_saved_as_pages(mixture, tmp_path):
    result = pixclust.binarize(pixclust.read([mixture, mixture.T], stack="frames"))
    result.save(tmp_path / "pages.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "pages.tif"), result.labels)


def test_an_ignored_color_is_left_out_and_saved_so(mixture, tmp_path):
    image = np.dstack([mixture] * 3)
    image[:9] = 255, 0, 0
    result = pixclust.binarize(image, ignore="red")
    assert (result.labels[:9] == result.nodata).all()
    np.testing.assert_array_equal(result.model.apply(image).labels, result.labels)
    result.save(tmp_path / "out.png")
    np.testing.assert_array_equal(Image.open(tmp_path / "out.png"), result.labels)


def test_what_cannot_apply_is_refused(mixture):
    with pytest.raises(OptionError, match="two classes"):
        pixclust.binarize(mixture, method="meanshift")
    with pytest.raises(OptionError, match="space"):
        pixclust.binarize(mixture, document=True, space="lab")
    with pytest.raises(DataError, match="is a volume"):
        pixclust.binarize(np.stack([mixture] * 5), document=True, channel_axis=None)
