"""The collar of a map: the zeros that fill a file around a scene, where no nodata tag says so.

The zeros are kept as runs along rows, so memory follows the collar's outline and not the image's area.
A run is a start and a stop in a numbering of the pixels that leaves a gap after each row and each plane.
"""

import math
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

from pixclust.errors import PixclustWarning
from pixclust.image.image import Image, Raster, Window, extent, whole
from pixclust.image.places import ground_of
from pixclust.image.rasters import Lazy, any_window, is_sliceable, load
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.runtime.disjoint_sets import unite
from pixclust.runtime.kernel import kernel
from pixclust.spatial.components import number_roots
from pixclust.summary.sample import sample

#: The left and right edges of a windowed file are tried at this many rows. Reading all of them would decode
#: the whole of a file that is stored in strips.
_PROBED_ROWS = 16

#: The number of pixels that are sampled to judge the values other than zero.
_SAMPLE = 1 << 14

#: The size of a second sample, if nearly all of the first is zero.
_LARGEST_SAMPLE = 1 << 20

#: A raster with no more distinct values than this is a mask or a map of classes, in which 0 is a class.
_FEW_VALUES = 16

#: This share of a band's lowest values may be dead pixels, and is not taken for its lower end.
_STRAY = 0.001

#: Zero is far below a band whose lower end is at least this share of its median.
_GAP_IN_MEDIANS = 0.2

#: That lower end must also be this multiple of the mean step between the band's distinct values.
_GAP_IN_STEPS = 8


class _Zeros(NamedTuple):
    """(n, 2) runs of zeros, and whether any of them is not yet left out in another way."""

    runs: np.ndarray
    counted: bool


def has_collar(scene: Scene) -> bool:
    """Whether the image is a map that marks no gaps, with zeros at its edge far below its other values."""
    image = scene.image
    marks_gaps = image.nodata or image.alpha or image.valid is not None
    return (
        bool(ground_of(image) and not marks_gaps) and _has_zero_on_edge(image) and _is_far_above_zero(scene)
    )


def collar_mask(scene: Scene) -> Raster | None:
    """True where pixels are not the collar, with a warning; None if there is no collar."""
    image = scene.image
    if not has_collar(scene):
        return None
    zero = [0] * image.n_bands
    work = partial(_zeros, scene.validity, Validity.of(image, (zero, zero)), image.shape)
    found = scene.fold(work, _merged, "Reading")
    if not found.counted:
        return None
    runs = _joined_to_edge(found.runs[found.runs[:, 0].argsort()], whole(image.shape), image.shape)
    warnings.warn(
        f"{image.name} has no nodata value, so the collar of zeros at its edge was left out. "
        "Keep it with ignore=Ignore(collar=False) (--keep-collar).",
        PixclustWarning,
        stacklevel=2,
    )
    mask = Lazy(image.shape, np.dtype(bool), None, partial(_outside, runs, image.shape))
    return load(mask, len(image.shape)) if isinstance(image.data, np.ndarray) else mask


def _has_zero_on_edge(image: Image) -> bool:
    data = image.data
    *planes, rows, columns = whole(image.shape)
    ends = [slice(0, 1), slice(rows.stop - 1, rows.stop)]
    sides = [slice(0, 1), slice(columns.stop - 1, columns.stop)]
    heights = [rows]
    if not is_sliceable(data):
        heights = [slice(row, row + 1) for row in range(0, rows.stop, -(-rows.stop // _PROBED_ROWS))]
    edge = [(end, columns) for end in ends] + [(height, side) for height in heights for side in sides]
    return any_window(data, [(*planes, *part) for part in edge], lambda pixels: (pixels == 0).all(axis=-1))


def _is_far_above_zero(scene: Scene) -> bool:
    """Whether the pixels that are not zero have many values, and in some band stay well clear of zero."""
    for size in (_SAMPLE, _LARGEST_SAMPLE):
        drawn = sample([scene], size, 0, required=False)
        pixels = drawn.pixels[drawn.pixels.any(axis=1)]
        if drawn.stride == 1 or len(pixels) * _STRAY >= 1:
            break
    if len(np.unique(pixels[:: 1 + len(pixels) // _SAMPLE], axis=0)) <= _FEW_VALUES:
        return False
    for band in np.sort(pixels.T.astype(float)):
        band = band[(stray := int(len(band) * _STRAY)) : len(band) - stray]
        step = (band[-1] - band[0]) / max(1, np.count_nonzero(np.diff(band)))
        if step and band[0] >= max(_GAP_IN_MEDIANS * band[len(band) // 2], _GAP_IN_STEPS * step):
            return True
    return False


def _zeros(counted: Validity, not_zero: Validity, shape: tuple[int, ...], piece: Piece) -> _Zeros:
    """The runs of a piece that reach its sides. No others can be joined to the image's edge."""
    width = piece.pixels.shape[-2]
    zero = not_zero.block(piece.pixels)[1] == 0
    if not zero.any():
        return _Zeros(np.zeros((0, 2), np.int64), False)
    changes = np.diff(zero.reshape(-1, width), prepend=False, append=False)
    rows, columns = np.divmod(np.flatnonzero(changes), width + 1)
    runs = (_row_starts(piece.window, shape)[rows] + columns).reshape(-1, 2)
    valid = counted.block(piece.pixels, piece.mask)[1]
    return _Zeros(_joined_to_edge(runs, piece.window, shape), not len(valid) or bool(valid[zero].any()))


def _merged(parts: list[_Zeros]) -> _Zeros:
    return _Zeros(np.concatenate([part.runs for part in parts]), any(part.counted for part in parts))


def _row_starts(window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """The number of the first pixel in each row of a window."""
    *outer, columns = window
    rows = np.ix_(*(np.arange(part.start, part.stop) for part in outer))
    numbers = np.ravel_multi_index(rows, (*shape[:-2], shape[-2] + 1))
    return np.reshape(numbers, -1) * (shape[-1] + 1) + columns.start


def _joined_to_edge(runs: np.ndarray, window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """Those of the sorted runs that are connected to the first or last row or column of `window`."""
    pitch, (rows, columns) = shape[-1] + 1, window[-2:]
    groups = np.arange(len(runs))
    _link(runs, pitch, groups)
    reaches = np.zeros(number_roots(groups), bool)
    row, (start, stop) = runs[:, 0] // pitch % (shape[-2] + 1), (runs % pitch).T
    on_edge = (row == rows.start) | (row == rows.stop - 1) | (start == columns.start) | (stop == columns.stop)
    reaches[groups[on_edge]] = True
    return runs[reaches[groups]]


def _outside(runs: np.ndarray, shape: tuple[int, ...], window: Window) -> np.ndarray:
    """True where the pixels of a window are in no run."""
    size, starts = extent(window), _row_starts(window, shape)
    out = np.ones((math.prod(size[:-1]), size[-1]), np.uint8)
    _clear(runs, starts, runs[:, 1].searchsorted(starts, "right"), out)
    return out.view(bool).reshape(size)


@kernel
def _link(runs: np.ndarray, pitch: int, parents: np.ndarray) -> None:
    """Unite each run with one that it continues, and with those that it overlaps in the row above."""
    first = 0
    for run in range(len(runs)):
        if run and runs[run - 1, 1] == runs[run, 0]:
            unite(parents, run - 1, run)
        while runs[first, 1] <= runs[run, 0] - pitch:
            first += 1
        above = first
        while runs[above, 0] < runs[run, 1] - pitch:
            unite(parents, above, run)
            above += 1


@kernel
def _clear(runs: np.ndarray, starts: np.ndarray, firsts: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        run, start, width = firsts[row], starts[row], out.shape[1]
        while run < len(runs) and runs[run, 0] < start + width:
            for column in range(max(0, runs[run, 0] - start), min(width, runs[run, 1] - start)):
                out[row, column] = 0
            run += 1
