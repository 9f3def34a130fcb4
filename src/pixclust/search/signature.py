"""A picture's signature, which depends on nothing but that picture.

Changing anything here changes what an index holds, and needs a new version of its format.
"""

import os
from typing import Any, NamedTuple

import numpy as np

from pixclust.errors import DataError
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, cast, fma, load, splat, sqrt, store, where
from pixclust.search.codebook import N_COLORS, nearest_table, spreading, table_place
from pixclust.search.thumbnail import thumbnail_of

#: The layout is the mean color of each square of a grid with this many a side.
GRID = 8

#: A signature's bytes: the pattern (int8), which says what a picture is like; the fourth root of each color's
#: share (255 for all of it); and the layout, which tells a copy from a lookalike.
PATTERN_BYTES, LAYOUT_BYTES = 4 * N_COLORS + LANES, 3 * GRID**2
SHARES_START, LAYOUT_START = PATTERN_BYTES, PATTERN_BYTES + N_COLORS
SIGNATURE_BYTES = LAYOUT_START + LAYOUT_BYTES

#: A color lies in a patch where the pixel this far to the right, or below, has it too.
_PATCH = 5

#: A pixel is on an edge where its neighbors differ in gray by more than this, across plus down.
_EDGE = 32

#: A pixel's ring is the eight pixels this far from it. Its code says which are lighter by more than noise.
_RING, _NOISE = 2, 4

#: The steps in which slopes of gray are counted, across and down.
_SLOPE_STEPS = (2, 5, 10, 20, 40, 80)
_N_SLOPES = len(_SLOPE_STEPS) + 1

#: The pattern joins five histograms, each centered and scaled to a length: three of colors (all, in patches,
#: on edges), then ring codes and slopes. Color has the larger part, and no value can pass 127.
_COLOR_LENGTH, _TEXTURE_LENGTH = 255 * (2 / 11) ** 0.5, 255 * (2.5 / 11) ** 0.5

#: The tally of a color has a column for each number of equal neighbors (0 to 2), off and on an edge.
_COLUMNS = 8
_RINGS_START = (N_COLORS + 1) * _COLUMNS
_SLOPES_START = _RINGS_START + 256


class _Room(NamedTuple):
    """The kernels' work space: a label and a gray for each pixel, and the histograms."""

    labels: np.ndarray
    grays: np.ndarray
    tally: np.ndarray
    bins: np.ndarray
    counts: np.ndarray


def signature_of(source: Any) -> np.ndarray:
    """`SIGNATURE_BYTES` of uint8 for a file, an array or a Pillow image."""
    pixels = thumbnail_of(source)
    height, width, n_channels = pixels.shape
    # As in a palette, faint pixels do not count.
    faint = (int(pixels[..., 3].max()) - 1) // 2 if n_channels == 4 else 0
    if faint < 0:
        name = source if isinstance(source, str | os.PathLike) else "the image"
        raise DataError(f"Every pixel of {name} is transparent.")
    signature = np.zeros(SIGNATURE_BYTES, np.uint8)
    room = _Room(
        np.empty(height * width, np.int16),
        np.empty(height * width, np.int16),
        np.zeros(_SLOPES_START + LANES, np.int32),
        np.empty((3, LANES), np.uint16),
        np.empty((6, N_COLORS), np.float32),
    )
    _sign(pixels.reshape(-1), n_channels, width, faint, nearest_table(), spreading(), room, signature)
    return signature


def shares_of(signature: np.ndarray) -> np.ndarray:
    """(N_COLORS,), the share of the picture that each color of the codebook has."""
    return (signature[SHARES_START:LAYOUT_START] / 255) ** 4


@kernel
def _sign(
    flat: np.ndarray,
    n_channels: int,
    width: int,
    faint: int,
    table: np.ndarray,
    spread: np.ndarray,
    room: _Room,
    signature: np.ndarray,
) -> None:
    _reduce(flat, n_channels, faint, table, room.labels, room.grays)
    _count(room.labels, room.grays, width, room.tally, room.bins, room.counts)
    _encode(room.counts, spread, signature[:PATTERN_BYTES], signature[SHARES_START:LAYOUT_START])
    _average(flat, n_channels, width, signature[LAYOUT_START:])


@kernel
def _reduce(
    flat: np.ndarray, n_channels: int, faint: int, table: np.ndarray, labels: np.ndarray, grays: np.ndarray
) -> None:
    """Give each pixel its color in the codebook, or `N_COLORS` if it is faint, and its gray."""
    for pixel in range(np.uint64(len(labels))):
        at = pixel * np.uint64(n_channels)
        red, green, blue = (
            np.int32(flat[at]),
            np.int32(flat[at + np.uint64(1)]),
            np.int32(flat[at + np.uint64(2)]),
        )
        label = table[table_place(red, green, blue)]
        is_faint = n_channels == 4 and flat[at + np.uint64(3)] <= faint
        labels[pixel] = N_COLORS if is_faint else label
        grays[pixel] = 255 if is_faint else 2 * red + 5 * green + blue >> 3


@kernel
def _average(flat: np.ndarray, n_channels: int, width: int, layout: np.ndarray) -> None:
    """The mean color of each square, over white."""
    height = len(flat) // (width * n_channels)
    for square in range(GRID**2):
        top, bottom = square // GRID * height // GRID, (square // GRID + 1) * height // GRID
        left, right = square % GRID * width // GRID, (square % GRID + 1) * width // GRID
        red = green = blue = np.int64(0)
        for row in range(top, bottom):
            at, end = (row * width + left) * n_channels, (row * width + right) * n_channels
            while at < end:
                opacity = np.int64(flat[np.uint64(at + 3)]) if n_channels == 4 else 255
                red += (255 - np.int64(flat[np.uint64(at)])) * opacity
                green += (255 - np.int64(flat[np.uint64(at + 1)])) * opacity
                blue += (255 - np.int64(flat[np.uint64(at + 2)])) * opacity
                at += n_channels
        full = 255 * (bottom - top) * (right - left)
        for channel, ink in enumerate((red, green, blue)):
            layout[3 * square + channel] = 255 - (ink + full // 2) // full


@inline
def _slope_step(slope: Lanes) -> Lanes:
    step = splat(np.int16(0))
    for least in _SLOPE_STEPS:
        step = where(slope >= least, step + 1, step)
    return step


@kernel
def _count(
    labels: np.ndarray, grays: np.ndarray, width: int, tally: np.ndarray, bins: np.ndarray, counts: np.ndarray
) -> None:
    """Fill the first five rows of `counts` with the histograms of the pattern."""
    for row in range(_RING, len(labels) // width - _PATCH):
        end = (row + 1) * width - _PATCH
        for at in range(row * width + _RING, end, LANES):
            label, gray = load(labels, at), load(grays, at)
            across = load(grays, at + 1) - load(grays, at - 1)
            down = load(grays, at + width) - load(grays, at - width)
            across, down = max(across, 0 - across), max(down, 0 - down)
            column = where(across + down > _EDGE, label * _COLUMNS + 3, label * _COLUMNS)
            column = where(load(labels, at + _PATCH) == label, column + 1, column)
            column = where(load(labels, at + _PATCH * width) == label, column + 1, column)
            code = splat(np.int16(0))
            for offset in (-width - 1, -width, 1 - width, 1, width + 1, width, width - 1, -1):
                code = where(load(grays, at + _RING * offset) > gray + _NOISE, code * 2 + 1, code * 2)
            store(bins, 0, column)
            store(bins, 1, code + _RINGS_START)
            store(bins, 2, _slope_step(across) * _N_SLOPES + _slope_step(down) + _SLOPES_START)
            for lane in range(min(LANES, end - at)):
                if bins[0, lane] < N_COLORS * _COLUMNS:
                    tally[bins[0, lane]] += 1
                    tally[bins[1, lane]] += 1
                    tally[bins[2, lane]] += 1
    for pixel in range(len(labels)):
        tally[np.uint64(labels[pixel] * _COLUMNS + _COLUMNS - 1)] += 1
    for color in range(N_COLORS):
        own = tally[color * _COLUMNS :]
        counts[0, color] = own[_COLUMNS - 1]
        counts[1, color] = own[1] + own[4] + 2 * (own[2] + own[5])
        counts[2, color] = own[3] + own[4] + own[5]
        counts[3, color] = tally[_RINGS_START + color]
        counts[4, color] = tally[_SLOPES_START + color] if color < LANES else 0


@kernel
def _encode(counts: np.ndarray, spread: np.ndarray, pattern: np.ndarray, shares: np.ndarray) -> None:
    """Roots keep large areas from drowning small ones. The last row of `counts` is work space."""
    size, roots = 0.0, counts[5]
    for color in range(N_COLORS):
        size += counts[0, color]
    for at in range(0, N_COLORS, LANES):
        store(shares, at, cast(fma(sqrt(sqrt(load(counts[0], at) / size)), 255, 0.5), np.int32))
    for part in range(5):
        for at in range(0, N_COLORS, LANES):
            if part < 3:
                blended = splat(np.float32(0))
                for color in range(N_COLORS):
                    blended = fma(load(spread[color], at), counts[part, color], blended)
                store(roots, at, sqrt(sqrt(blended)))
            else:
                store(roots, at, sqrt(load(counts[part], at)))
        n_bins = N_COLORS if part < 4 else _N_SLOPES**2
        mean = squares = 0.0
        for index in range(n_bins):
            mean += roots[index] / n_bins
        for index in range(n_bins):
            squares += (roots[index] - mean) ** 2
        scale = (_COLOR_LENGTH if part < 3 else _TEXTURE_LENGTH) / max(np.sqrt(squares), 1e-9)
        for index in range(n_bins):
            pattern[part * N_COLORS + index] = np.int32(np.rint((roots[index] - mean) * scale))
