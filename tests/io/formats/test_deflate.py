"""Our deflate encoder and PNG's filters, against zlib, libdeflate and Pillow."""

import io
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust.io.formats import png_chunks
from pixclust.io.formats.deflate.blocks import code_lengths
from pixclust.io.formats.deflate.encoder import deflated
from pixclust.io.formats.deflate.filters import best_filtered
from pixclust.runtime.threads import using_threads


@pytest.mark.parametrize("size", [1, 2, 3, 4, 63, 64, 65, 259, 16384, 16385, 70_000])
@pytest.mark.parametrize("n_values", [1, 2, 7, 256])
def test_zlib_reads_it_back(size, n_values):
    data = np.random.default_rng(size).integers(0, n_values, size, np.uint8)
    assert zlib.decompress(deflated(data)) == data.tobytes()


@pytest.mark.parametrize("period", [1, 258, 32767, 32768, 32769, 65536])
def test_repeats_across_parts_and_at_the_edge_of_the_window(period):
    data = np.resize(np.random.default_rng(0).integers(0, 256, period, np.uint8), (1 << 20) + 40_000)
    stream = deflated(data)
    assert zlib.decompress(stream) == data.tobytes()
    assert (len(stream) < data.size / 5) == (period <= 32768)
    with using_threads(1):
        assert deflated(data) == stream


def test_codes_are_complete_and_no_longer_than_allowed():
    counts, lengths = 2 ** np.arange(30), np.zeros(30, np.int64)
    code_lengths(counts, 15, lengths)
    assert lengths.max() <= 15 and (0.5**lengths).sum() == 1


def test_dithered_indices_come_near_the_best_of_libdeflate():
    rng = np.random.default_rng(0)
    smooth = Image.fromarray(rng.integers(0, 256, (4, 6, 3), np.uint8)).resize((400, 300), Image.BICUBIC)
    indices = pixclust.quantize((smooth + rng.normal(0, 4, (300, 400, 3))).clip(0, 255) / 255).indices
    quick, best = (len(imagecodecs.deflate_encode(indices, level=level)) for level in (7, 12))
    assert len(deflated(indices)) < min(1.05 * best, 0.95 * quick)


@pytest.mark.parametrize("width", [1, 2, 63, 64, 65, 130])
def test_pillow_undoes_the_filters(width):
    rows, stream = np.random.default_rng(0).integers(0, 256, (200, width), np.uint8), io.BytesIO()
    lines = best_filtered(rows)
    frame = png_chunks.CompressedFrame(png_chunks.compress_lines(lines, 1), width, 200)
    png_chunks.write_frames(stream, [frame], 8, png_chunks.GRAY, b"", None)
    assert np.array_equal(Image.open(stream), rows)
    assert width == 1 or set(lines[:, 0]) == {0, 1, 2, 3, 4}


def test_each_row_gets_the_filter_that_predicts_it():
    noise = np.random.default_rng(0).integers(0, 256, 100, np.uint8)
    lines = best_filtered(np.array([np.arange(100), noise, noise, 0 * noise], np.uint8))
    assert lines[[0, 2, 3], 0].tolist() == [1, 2, 0] and not lines[2:, 1:].any()
