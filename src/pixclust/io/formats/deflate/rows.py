"""Compressing the rows of an indexed PNG: which filter, which encoder, and how hard."""

import numpy as np

from pixclust.io.formats.deflate.filters import best_filtered
from pixclust.io.formats.png_chunks import compress_lines, unfiltered

#: About this many bytes, in bands of `_PROBE_BAND` rows, are compressed to make the choices.
_PROBE_BYTES = 1 << 15
_PROBE_BAND = 8

#: Filters must shrink the probe to this fraction, since thorough compression gains more without them.
_FILTER_GAIN = 0.96
#: A plain picture's filters are tried at this level. Level 1 misses its long matches, and so favors filters.
_PLAIN_PROBE_LEVEL = 6

#: A picture is plain if its probe shrinks below this fraction. It then has long matches, which libdeflate
#: finds best. Above it, as in dithered photos, our own encoder comes near in a quarter of the time.
_PLAIN_RATIO = 0.22
#: It is also plain if it has flat areas: over this fraction of its stretches of `_RUN_BYTES` hold one value.
_PLAIN_SHARE = 0.2
_RUN_BYTES = 16

#: From this level on libdeflate searches for the best parse: 7% smaller, in five times as long.
_THOROUGH_LEVEL = 10
#: One level more gains 1 to 12% on plain pictures, in twice the time. It is used between these numbers of
#: pixels: below them it gains too little, and above them it takes too long.
_FINEST_PIXELS = range((1 << 14) + 1, (1 << 20) + 1)

#: The level for pictures that are too large for a thorough one.
QUICK_LEVEL = 7

#: The most pixels that get the thorough level.
_THOROUGH_PIXELS = 1 << 18
#: The same for plain pictures, which compress faster.
_THOROUGH_PLAIN_PIXELS = 1 << 22
#: The same for a picture with several indices in each byte, which leaves half the bytes or fewer.
_THOROUGH_PACKED_PIXELS = 25_000_000


def compress_indices(
    rows: np.ndarray, level: int | None, n_pixels: int, is_packed: bool, is_gray: bool
) -> bytes:
    """Deflate (height, bytes) rows of indices. Without a `level`, the file's `n_pixels` set the effort.

    `is_packed` says that a byte holds several indices, and `is_gray` that the palette has no hues.
    """
    lines = unfiltered(rows)
    every = -(-rows.size // _PROBE_BYTES)
    probed = np.arange(len(rows)) // _PROBE_BAND % every == 0 if every > 1 else slice(None)
    size = len(compress_lines(probe := lines[probed], 1))
    is_plain = size < _PLAIN_RATIO * probe[:, 1:].size or (
        n_pixels >= _FINEST_PIXELS.start and _has_flat_areas(rows)
    )
    # Indices vary as smoothly as levels do only among grays, and in the gradients of icons.
    if not is_packed and (n_pixels <= _THOROUGH_PIXELS or is_gray):
        other, trial = best_filtered(rows), _PLAIN_PROBE_LEVEL if is_plain else 1
        size = len(compress_lines(probe, trial)) if is_plain else size
        lines = other if len(compress_lines(other[probed], trial)) < _FILTER_GAIN * size else lines
    most = _THOROUGH_PLAIN_PIXELS if is_plain else _THOROUGH_PIXELS
    if level is None and n_pixels <= (_THOROUGH_PACKED_PIXELS if is_packed else most):
        level = _THOROUGH_LEVEL + (is_plain and n_pixels in _FINEST_PIXELS)
    if level or is_plain:
        return compress_lines(lines, level or QUICK_LEVEL)
    from pixclust.io.formats.deflate.encoder import deflated

    return deflated(lines)


def _has_flat_areas(rows: np.ndarray) -> bool:
    runs = rows[::_PROBE_BAND, : rows.shape[1] - rows.shape[1] % _RUN_BYTES].reshape(-1, _RUN_BYTES)
    return bool(np.count_nonzero((runs == runs[:, :1]).all(axis=1)) > _PLAIN_SHARE * len(runs))
