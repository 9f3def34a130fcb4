"""The pixels that a model is fitted on: a sample that merges across blocks, or a census of values.

A sample cuts the pixels, in reading order, into runs of `stride` and takes one from each run, chosen by a
hash of the run's number. It is spread evenly, does not alias with stripes, costs nothing for the pixels that
it skips, and is the same however the image is cut into blocks.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.errors import DataError
from pixclust.image.blocks import pick
from pixclust.image.image import Image, Window
from pixclust.image.scene import Piece, Scene, Validity, map_scenes
from pixclust.runtime.hashing import scramble
from pixclust.runtime.kernel import kernel
from pixclust.summary.histogram import count_levels

_STAGE = "Reading"


class Sample(NamedTuple):
    """Valid pixels, each standing for some number of the images' pixels.

    Attributes:
        pixels: (n, bands), as the images hold them.
        weights: (n,) float64, how many pixels each stands for.
        keys: (n,), rising. In a sample, a pixel's place in the reading order of all the images; in a census,
            its bytes.
        stride: 1 if every valid pixel is accounted for.
    """

    pixels: np.ndarray
    weights: np.ndarray
    keys: np.ndarray
    stride: int = 1


def has_histogram(image: Image) -> bool:
    """Whether it is one band of 8- or 16-bit integers, whose levels can all be counted."""
    return image.n_bands == 1 and image.dtype.itemsize <= 2 and image.dtype.kind != "f"


def summarize(scenes: Sequence[Scene], size: int | None, seed: int) -> Sample:
    """About `size` of the valid pixels; or all, if `size` is None or counting values costs no more."""
    if size is None or has_histogram(scenes[0].image):
        return _not_empty(_merge_counts(map_scenes(_count_scene, scenes, _STAGE)), scenes)
    return sample(scenes, size, seed)


def sample(scenes: Sequence[Scene], size: int, seed: int, required: bool = True) -> Sample:
    """From half to twice `size` of the valid pixels, or all of them if there are no more."""
    stride = max(1, sum(scene.image.size for scene in scenes) // size)
    while True:
        found = merge_samples(
            map_scenes(functools.partial(_sample_scene, stride=stride, seed=seed), scenes, _STAGE)
        )
        if stride == 1 or 2 * len(found.pixels) >= size:
            return _not_empty(found, scenes) if required else found
        # The 8 keeps a lucky few from understating how many pixels are valid.
        stride = max(1, min(stride // 2, stride * (len(found.pixels) + 8) // size))


def merge_samples(parts: list[Sample]) -> Sample:
    """Join samples of different pixels."""
    if len(parts) == 1:
        return parts[0]
    parts = sorted(parts, key=lambda part: part.keys[:1].tolist())
    pixels, weights, keys = (np.concatenate([part[field] for part in parts]) for field in range(3))
    if (keys[1:] < keys[:-1]).any():
        order = keys.argsort(kind="stable")
        pixels, weights, keys = pixels.take(order, axis=0), weights[order], keys[order]
    return Sample(pixels, weights, keys, parts[0].stride)


def row_starts(window: Window, shape: tuple[int, ...]) -> tuple[np.ndarray, int]:
    """Where each unbroken run of a window starts in the image's reading order, and the runs' length."""
    starts, length, step = np.zeros(1, np.int64), 1, 1
    for part, extent in zip(window[::-1], shape[::-1], strict=True):
        if length == step:
            starts, length = starts + part.start * step, (part.stop - part.start) * step
        else:
            starts = np.add.outer(np.arange(part.start, part.stop) * step, starts).reshape(-1)
        step *= extent
    return starts, length


def _not_empty(found: Sample, scenes: Sequence[Scene]) -> Sample:
    if not len(found.pixels):
        name = scenes[0].image.name if len(scenes) == 1 else "each image"
        raise DataError(
            f"There is nothing to cluster: every pixel of {name} is masked, ignored, transparent or nodata."
        )
    return found


def _sample_scene(scene: Scene, offset: int, stride: int, seed: int) -> Sample:
    work = functools.partial(
        _sample_piece,
        validity=scene.validity,
        shape=scene.image.shape,
        offset=offset,
        stride=stride,
        seed=seed,
    )
    return scene.fold(work, merge_samples, _STAGE, shared=False, stride=stride)


def _sample_piece(
    piece: Piece, validity: Validity, shape: tuple[int, ...], offset: int, stride: int, seed: int
) -> Sample:
    starts, length = row_starts(piece.window, shape)
    chosen = np.empty((2, len(starts) * (length // stride + 2)), np.int64)
    indices, keys = chosen[:, : _choose(starts + offset, length, stride, seed, chosen)]
    mask = None if piece.mask is None else pick(piece.mask[..., None], indices)
    pixels = pick(piece.pixels, indices)
    valid = validity.block(pixels, mask)[1]
    if np.count_nonzero(valid) < len(valid):
        kept = valid.view(bool).nonzero()[0]
        pixels, keys = pixels.take(kept, axis=0), keys.take(kept)
    pixels = np.ascontiguousarray(pixels[:, : validity.n_bands])
    return Sample(pixels, np.full(len(keys), float(stride)), keys, stride)


@kernel
def _choose(starts: np.ndarray, length: int, stride: int, seed: int, chosen: np.ndarray) -> int:
    """Write the chosen pixels' places in the window and in the images as two rows; return their number."""
    salt = np.int64(scramble(seed + 1))
    count = 0
    for row in range(len(starts)):
        start = starts[row]
        for run in range(start // stride, (start + length - 1) // stride + 1):
            fraction = np.int64(scramble(run ^ salt) >> np.uint64(40))
            place = run * stride + (fraction * stride >> 24)
            chosen[0, np.uint64(count)] = row * length + place - start
            chosen[1, np.uint64(count)] = place
            count += (start <= place) & (place < start + length)
    return count


def _count_scene(scene: Scene, offset: int) -> Sample:
    return scene.fold(functools.partial(_count_piece, validity=scene.validity), _merge_counts, _STAGE)


def _count_piece(piece: Piece, validity: Validity) -> Sample:
    block, valid = validity.block(piece.pixels, piece.mask)
    dtype = block.flat.dtype
    if block.n_bands == 1 and dtype.itemsize <= 2:
        return _from_histogram(count_levels(block.rows()[:, 0], valid), dtype)
    pixels = block.pixels(np.flatnonzero(valid) if len(valid) else np.arange(block.size), block.n_bands)
    width = block.n_bands * dtype.itemsize
    # NumPy sorts integers many times faster than strings of bytes.
    packed = np.zeros((len(pixels), max(width, 4 if width <= 4 else 8)), np.uint8)
    packed[:, :width] = pixels.view(np.uint8)
    keys = packed.view(f"{'u' if width <= 8 else 'V'}{packed.shape[1]}").reshape(-1)
    keys, counts = np.unique(keys, return_counts=True)
    return _from_keys(keys, counts.astype(float), pixels)


def _from_keys(keys: np.ndarray, counts: np.ndarray, like: np.ndarray) -> Sample:
    pixels = keys.view(np.uint8).reshape(-1, keys.itemsize)[:, : like.shape[1] * like.itemsize]
    return Sample(np.ascontiguousarray(pixels).view(like.dtype), counts, keys)


def _from_histogram(counts: np.ndarray, dtype: np.dtype) -> Sample:
    levels = np.flatnonzero(counts > 0).astype(f"u{dtype.itemsize}")
    return Sample(levels.view(dtype)[:, None], counts[levels], levels)


def _merge_counts(parts: list[Sample]) -> Sample:
    if len(parts) == 1:
        return parts[0]
    keys, counts = np.concatenate([p.keys for p in parts]), np.concatenate([p.weights for p in parts])
    if keys.itemsize <= 2:
        return _from_histogram(np.bincount(keys, counts), parts[0].pixels.dtype)
    keys, inverse = np.unique(keys, return_inverse=True)
    return _from_keys(keys, np.bincount(inverse, counts), parts[0].pixels)
