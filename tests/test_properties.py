"""How pixels are stored, cut into blocks and shared among threads never changes a result."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pixclust

LAYOUTS = {
    "plain": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda image: image[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "strided": lambda image: image.repeat(2, axis=1)[:, ::2],
    "planar": lambda image: np.moveaxis(np.moveaxis(image, 2, 0).copy(), 0, 2),
    "big-endian": lambda image: image.astype(image.dtype.newbyteorder(">")),
}

#: Each is compiled apart, so there are few: a picture, deep gray, and bands.
KINDS = [("u1", 3), ("u2", 1), ("f4", 6)]


def segmenting(k, **fixed):
    def job(image, **options):
        result = pixclust.segment(image, k, channel_axis=-1, **fixed, **options)
        assert np.isfinite(result.centers).all()
        assert result.shares.sum() == pytest.approx(1)
        return result, result.centers

    return job


def binarizing(image, **options):
    result = pixclust.binarize(image[..., :3] if image.shape[2] == 3 else image[..., :1], **options)
    return result, result.shares


def finding_regions(image, **options):
    result = pixclust.regions(image, channel_axis=-1, **options)
    return result, result.means


JOBS = {
    "kmeans": segmenting(5),
    "gmm": segmenting(3, method="gmm"),
    "fcm": segmenting(3, method="fcm"),
    "meanshift": segmenting("auto", method="meanshift"),
    "exact": segmenting(4, exact=True),
    "tidied": segmenting(4, smooth=1.5, min_region=6),
    **{rule: segmenting(rule) for rule in ("auto", "xmeans", "gmeans", "roughset")},
    "binarize": binarizing,
    "regions": finding_regions,
}


@st.composite
def images(draw, kinds=KINDS):
    """Noisy patches, from one pixel up, in sizes on both sides of a vector's width."""
    dtype, n_bands = draw(st.sampled_from(kinds))
    rows, columns = (draw(st.sampled_from([1, 2, 7, 33, 64, 65, 130])) for _ in range(2))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    classes = random.integers(0, 4, (9, 9)).repeat(16, axis=0).repeat(16, axis=1)[:rows, :columns]
    pixels = random.normal(random.uniform(30, 220, (4, n_bands))[classes], draw(st.sampled_from([0, 5])))
    return (pixels.clip(0, 255) * (257 if dtype == "u2" else 1)).astype(dtype)


def stored(image, layout):
    view = LAYOUTS[layout](image)
    view.flags.writeable = False
    return view


layouts, threads = st.sampled_from(list(LAYOUTS)), st.sampled_from([1, 2, 7])


@pytest.mark.parametrize("name", JOBS)
@settings(max_examples=20)
@given(images(), layouts, threads, st.sampled_from([700, 5000, 1 << 22]), st.sampled_from([None, 0.02, 0.7]))
def test_labels_depend_on_nothing_but_the_pixels_that_count(name, image, layout, threads, block_bytes, kept):
    mask, changed = None, image
    if kept:
        mask = np.random.default_rng(0).random(image.shape[:2]) < kept
        mask[0, 0] = True
        changed = np.where(mask[..., None], image, image.dtype.type(255))
    expected, figures = JOBS[name](image, mask=mask, threads=1)
    view = stored(changed, layout)
    with patch("pixclust.image.scene.BLOCK_BYTES", block_bytes):
        result, other_figures = JOBS[name](view, mask=mask, threads=threads)
    assert np.array_equal(result.labels, expected.labels)
    assert other_figures.tobytes() == figures.tobytes()
    assert np.array_equal(result.labels != result.nodata, mask if kept else np.ones(image.shape[:2]))
    assert np.array_equal(view, changed)


@given(images([("u1", 3), ("u1", 4), ("u2", 1)]), layouts, threads, st.sampled_from([2, 16, 256]))
def test_colors_depend_on_nothing_but_the_pixels(image, layout, threads, colors):
    view = stored(image, layout)
    for job, parts in ((pixclust.quantize, ("indices", "palette")), (pixclust.palette, ("colors", "shares"))):
        result, expected = job(view, colors, threads=threads), job(image, colors, threads=1)
        for part in parts:
            assert np.array_equal(getattr(result, part), getattr(expected, part))
    assert np.array_equal(view, image)
