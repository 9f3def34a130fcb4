"""The parts that a palette is fitted and applied with."""

import io

import numpy as np
import pytest

import pixclust
from pixclust.pipeline.pictures import packed, unpacked
from pixclust.quantizing.census import places_among, take_census
from pixclust.quantizing.dithering.fixed import FixedColors, look_up
from pixclust.quantizing.dithering.memo import LEAST_WIDTH, new_memo, remembered
from pixclust.quantizing.dithering.step import Entries
from pixclust.quantizing.space import PaletteSpace
from pixclust.quantizing.survey import SAMPLE_SIZE, merge_surveys, survey_frame
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, lane_numbers, load, store, where


@kernel
def _remembered(groups, entries, width, memo, labels):
    for index in range(len(groups)):
        store(labels, index * LANES, remembered(groups[index], lane_numbers() >= 0, entries, width, memo))


@pytest.mark.parametrize("width", [LEAST_WIDTH, 0.02])
def test_the_memo_gives_the_nearest_opaque_entry_to_within_a_cell_in_any_order(width):
    random, space = np.random.default_rng(0), PaletteSpace.named("auto", True)
    channels = random.integers(0, 256, (200, 4))
    channels[20:, 3] = 255
    colors = packed(channels)
    values = space.values(packed(random.integers(0, 256, (1500 * LANES, 3))))

    def found(rows):
        groups, labels = rows.reshape(-1, LANES, 4).transpose(0, 2, 1).copy(), np.empty(len(rows), np.int32)
        _remembered(groups, Entries.of(colors, space, 1), np.float32(width), new_memo(), labels)
        return labels

    labels = found(values)
    assert np.array_equal(found(values[::-1]), labels[::-1])
    assert (channels[labels, 3] == 255).all()
    distances = np.linalg.norm(values[::20, None] - space.values(colors), axis=-1)
    chosen = np.take_along_axis(distances, labels[::20, None], 1)[:, 0]
    assert (chosen <= distances[:, 20:].min(axis=1) + width * 3**0.5).all()


@kernel
def _looked_up(colors, fixed, out):
    for start in range(0, len(colors), LANES):
        known, entry = look_up(load(colors, start), fixed)
        store(out, start, where(known, entry, -1))


@pytest.mark.parametrize("n", [1, 64, 320])
def test_tables_of_colors_find_theirs_and_no_others(n):
    colors = np.unique(np.random.default_rng(n).integers(0, 1 << 32, 100_000, np.uint32))
    colors[0], expected = 0, np.where(np.arange(len(colors)) < n, np.arange(len(colors)), -1)
    assert np.array_equal(places_among(colors, colors[:n]), expected)
    found, twice = np.empty(len(colors), np.int32), np.append(colors[:n], colors[:1])
    _looked_up(colors, FixedColors.of(twice, np.append(np.arange(n) % 256, 7)), found)
    assert np.array_equal(found, np.where(expected < 0, -1, expected % 256))


@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (64, 127), (65, 128), (130, 191), (70, 257)])
def test_the_wavefront_visits_every_pixel_of_any_shape(shape):
    colors = np.random.default_rng(0).integers(0, 256, (200, 3), np.uint8)
    indices = np.random.default_rng(1).integers(0, 200, shape)
    pixels = colors[indices]
    pixels[-1, -1, 0] ^= 1  # Or nothing would need dithering.
    result = pixclust.quantize(pixels, palette=colors, fit_tones=False, channel_axis=-1)
    assert np.array_equal(result.indices, indices)


@pytest.mark.parametrize("n_levels", [5, 256])
def test_a_census_equals_counting(n_levels):
    pixels = packed(np.random.default_rng(0).integers(0, n_levels, (30_001, 4)))
    (colors, counts), exact = take_census(pixels)
    assert exact == (n_levels == 5)
    cells = pixels if exact else np.where(pixels, pixels & 0x80F0_F0F0 | 1, 0)
    _, inverse, expected = np.unique(cells, return_inverse=True, return_counts=True)
    largest = np.zeros(len(expected), np.uint32)
    np.maximum.at(largest, inverse, pixels)
    assert np.array_equal(colors, np.sort(largest))
    assert np.array_equal(counts, expected[largest.argsort()])


def test_a_thinned_survey_keeps_each_pixel_with_its_relief():
    flat, noisy = np.full((150, 200), 0xFF00_0080, np.uint32), np.full((150, 200), 0xFF00_8000, np.uint32)
    unpacked(noisy)[..., 2] = np.random.default_rng(0).integers(0, 256, noisy.shape)
    survey = merge_surveys(survey_frame(frame, SAMPLE_SIZE, 0) for frame in (flat, noisy)).thinned()
    assert survey.relief.shape == (2, SAMPLE_SIZE)
    is_flat = survey.drawn.colors == flat[0, 0]
    assert not survey.relief[:, is_flat].any()
    assert np.median(survey.relief[0, ~is_flat]) > 100


def test_repeating_entries_shrinks_a_photo_and_keeps_its_tones(photo, monkeypatch):
    result = pixclust.quantize(photo)
    monkeypatch.setattr("pixclust.quantizing.dithering.diffusion._SLACK", 0)
    plain = pixclust.quantize(photo)
    assert result.save(io.BytesIO()) < 0.96 * plain.save(io.BytesIO())
    errors = [(each.render() - photo.astype(float))[:96, :128] for each in (result, plain)]
    drifts = [np.abs(each.reshape(12, 8, 16, 8, 3).mean(axis=(1, 3))).mean() for each in errors]
    assert drifts[0] < 1.2 * drifts[1]
