"""Small pictures, and the kernels that take the place of many NumPy calls."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

import pixclust
from pixclust.io.formats import png_chunks
from pixclust.pipeline.pictures import OPAQUE, packed, unpacked
from pixclust.quantizing.dithering.step import Entries
from pixclust.quantizing.mapping import matches
from pixclust.quantizing.options import SPACES, Options
from pixclust.quantizing.space import PaletteSpace


def _colors(n, seed=0):
    return packed(np.random.default_rng(seed).integers(0, 256, (n, 4), np.uint8))


@pytest.mark.parametrize("name", SPACES)
def test_colors_come_back_from_their_values(name):
    space, colors = PaletteSpace.named(name, True), _colors(1000) | 0x2000_0000
    assert np.array_equal(space.colors(space.values(colors)), colors)
    space, options = PaletteSpace.named(name, False), Options.of(bits=(5, 6, 3))
    expected = packed(options.rounded(unpacked(colors | OPAQUE) / 255))
    assert np.array_equal(space.colors(space.values(colors | OPAQUE), options.levels), expected)


@pytest.mark.parametrize("name", SPACES)
def test_the_mean_of_two_grays_is_gray(name):
    space = PaletteSpace.named(name, True)
    values = space.values(_colors(20_000) & 0xFF00_0000 | (_colors(20_000, 1) & 255) * 0x010101)
    values = values[np.lexsort(values.T)]
    assert not np.ptp(unpacked(space.colors((values[1:] + values[:-1]) / 2))[:, :3], axis=1).any()


@pytest.mark.parametrize("n", [1, 63, 65, 500])
@pytest.mark.parametrize("k", [5, 65, 256])
@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_matches_are_those_of_brute_force(n, k, alpha, is_sorted):
    space = PaletteSpace.named("auto", alpha)
    colors, palette = (_colors(count, seed) | OPAQUE * (not alpha) for seed, count in enumerate((n, k)))
    palette = np.sort(palette) if is_sorted else palette
    expected = np.square(space.values(colors)[:, None] - space.values(palette)).sum(axis=2)
    labels, squares = matches(colors, Entries.of(palette, space, 0))
    np.testing.assert_allclose(squares, expected.min(axis=1), rtol=1e-4)
    np.testing.assert_allclose(squares, expected[np.arange(n), labels], rtol=1e-5)


def test_an_icon_is_dithered_only_in_few_colors_or_on_request():
    corners = np.array([[[200, 60, 40], [220, 90, 50]], [[150, 50, 60], [190, 110, 90]]], np.uint8)
    icon = Image.fromarray(corners).resize((64, 64), Image.BILINEAR)
    icon.putalpha(Image.radial_gradient("L").resize((64, 64)).point(lambda level: 255 - (level > 140) * 90))

    def is_dithered(**options):
        result = pixclust.quantize(icon, **options)
        plain = pixclust.quantize(icon, palette=result.palette, dither="none")
        return not np.array_equal(result.indices, plain.indices)

    assert not is_dithered() and is_dithered(colors=16) and is_dithered(strength=1)


def test_a_black_icon_that_is_too_small_for_a_palette_is_stored_as_grays():
    pixels, source, stream = np.zeros((16, 16, 4), np.uint8), io.BytesIO(), io.BytesIO()
    pixels[..., 3] = np.random.default_rng(0).permutation(256).reshape(16, 16)
    Image.fromarray(pixels).save(source, "PNG", dpi=(144, 144))
    assert pixclust.quantize(source.getvalue()).save(stream) < 0.95 * source.tell()
    saved = Image.open(stream)
    assert saved.mode == "LA" and round(saved.info["dpi"][0]) == 144
    assert np.array_equal(saved.convert("RGBA"), pixels)


def test_a_flat_glyph_is_not_made_larger_by_filters():
    glyph = Image.new("L", (384, 384))
    for inset in range(20, 180, 45):
        ImageDraw.Draw(glyph).rounded_rectangle((inset, inset, 383 - inset, 383 - inset), 30, None, 255, 18)
    result, stream = pixclust.quantize(glyph.resize((96, 96))), io.BytesIO()
    result.save(stream)
    data = dict(png_chunks.split(stream))[b"IDAT"]
    assert len(data) <= len(png_chunks.compress_rows(result.indices, 10))
