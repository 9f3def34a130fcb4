import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pixclust.color.spaces import Space
from pixclust.image.image import Image
from pixclust.image.rasters import Lazy
from pixclust.image.scene import Scene
from pixclust.summary.points import Summary
from pixclust.summary.sample import sample, summarize


def tiled(pixels, tile_shape):
    return Scene.of(Image(Lazy(pixels.shape, pixels.dtype, tile_shape, pixels.__getitem__)))


@given(st.tuples(st.integers(1, 4), st.integers(1, 30), st.integers(1, 40)), st.integers(20, 3000))
def test_a_sample_takes_one_pixel_of_each_run_whatever_the_blocks(tile_shape, size):
    pixels = np.arange(4 * 30 * 40 * 2, dtype=np.int32).reshape(4, 30, 40, 2)
    whole = sample([Scene.of(Image(pixels))], size, 7)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pixclust.image.scene.BLOCK_BYTES", 400)
        cut = sample([tiled(pixels, tile_shape)], size, 7)
    assert np.array_equal(cut.pixels, whole.pixels)
    assert np.array_equal(whole.pixels[:, 0], 2 * whole.keys)
    assert np.array_equal(whole.keys // whole.stride, np.arange(len(whole.keys)))
    assert len(whole.keys) >= 4800 // whole.stride


def test_a_sample_does_not_alias_with_stripes():
    stripes = np.tile(np.eye(20, 1, dtype=np.float32), (1000, 20, 1))
    assert sample([Scene.of(Image(stripes))], 20_000, 0).pixels.mean() == pytest.approx(1 / 20, rel=0.1)


@pytest.mark.parametrize(("dtype", "n_bands"), [("u1", 1), ("i2", 1), ("u1", 3), ("f4", 2), ("u2", 7)])
def test_a_census_counts_every_valid_value(dtype, n_bands, monkeypatch):
    monkeypatch.setattr("pixclust.image.scene.BLOCK_BYTES", 64)
    rng = np.random.default_rng(0)
    pixels, mask = rng.integers(-1, 2, (80, 70, n_bands)).astype(dtype), rng.random((80, 70)) < 0.7
    census = summarize([Scene.of(Image(pixels), mask)], None, 0)
    values, counts = np.unique(pixels[mask], axis=0, return_counts=True)
    assert dict(zip(map(tuple, census.pixels), census.weights, strict=True)) == dict(
        zip(map(tuple, values), counts, strict=True)
    )


@pytest.mark.parametrize("width", [0, 3, 40])
def test_cells_keep_the_weight_the_mean_and_the_sum_of_squares(photo, width):
    drawn = sample([Scene.of(Image(photo))], 9000, 0)
    points = Summary(drawn, Space.for_pixels("raw", drawn.pixels)).cells(width)
    pixels, values = drawn.pixels.astype(float), points.values.astype(float)
    assert len(points) == len(np.unique(np.floor(pixels / width + 0.5) if width else pixels, axis=0))
    assert points.weights.sum() == drawn.weights.sum()
    np.testing.assert_allclose(points.weights @ values, drawn.weights @ pixels, rtol=1e-6)
    squares = points.weights @ (values**2).sum(axis=1) + points.hidden
    assert squares == pytest.approx(drawn.weights @ (pixels**2).sum(axis=1), rel=1e-6)


@pytest.mark.parametrize("view", [np.asfortranarray, np.rot90, lambda pixels: pixels[::-1, ::2, ::-1]])
@pytest.mark.parametrize("size", [500, None])
def test_a_strided_array_is_summarized_as_its_copy_is(view, size):
    pixels = view(np.random.default_rng(0).integers(0, 9, (300, 600, 3)).astype(">u2"))
    mask = np.asfortranarray(pixels[..., 0] > 2)
    found, expected = (summarize([Scene.of(Image(each), mask)], size, 0) for each in (pixels, pixels.copy()))
    assert np.array_equal(found.pixels, expected.pixels)
    assert np.array_equal(found.weights, expected.weights)
    assert found.pixels[:, 0].min() == 3
