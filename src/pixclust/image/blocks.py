"""Blocks of pixels as kernels read them, whatever their type and layout."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pixclust.color.spaces import LARGEST_LOCAL, Conversion, Space
from pixclust.runtime.kernel import Const, Kernel, inline, kernel
from pixclust.runtime.lanes import LANES, TILE_BYTES, cast, load, load_channels, prefetch, store, transpose

#: Up to this many interleaved channels are separated in registers, by a kernel compiled for their number.
_MOST_SHUFFLED = 4

#: The bytes that a processor fetches from memory at once.
_CACHE_LINE = 64

#: A transposed array, whose columns are at least a cache line apart, is copied this many columns at a time.
_COLUMNS = 256

#: NumPy transposes this many values in the time of a call of a kernel.
_FEW_VALUES = 8192


class Block(NamedTuple):
    """Channel c of pixel i is `flat[i * pixel_step + c * channel_step]`; `read` gets `LANES` of them.

    Many interleaved channels are read a few at a time into `tile`. So a group's channels must be read in
    order from the first, and a block by one thread.
    """

    flat: np.ndarray
    size: int
    n_bands: int
    pixel_step: int
    channel_step: int
    read: Kernel
    tile: np.ndarray | tuple[()] = ()

    def pixels(self, indices: np.ndarray, n_channels: int) -> np.ndarray:
        """The first channels of some pixels, as an (n, n_channels) array."""
        return np.ascontiguousarray(pick(self.rows(), indices)[:, :n_channels])

    def rows(self) -> np.ndarray:
        """A (size, channels) view."""
        if self.channel_step == 1:
            return self.flat.reshape(self.size, -1)
        return self.flat.reshape(-1, self.size).T


def kernel_dtype(dtype: np.dtype) -> np.dtype:
    """The type in which kernels take pixels of `dtype`."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return np.dtype(np.uint8 if dtype.kind == "b" else dtype.type)


def as_block(pixels: np.ndarray, n_bands: int | None = None) -> Block:
    """Lay out (..., channels) pixels for the kernels, copying only if they are scattered."""
    channels = pixels.shape[-1]
    n_bands, size = n_bands or channels, pixels.size // channels
    interleaved = channels > 1 and (
        pixels.flags.c_contiguous or pixels.strides[-2:] == (channels * pixels.itemsize, pixels.itemsize)
    )
    # NumPy copies along the last axis, and is slow where that is short.
    laid_out = pixels if interleaved else pixels.transpose(-1, *range(pixels.ndim - 1))
    flat = _contiguous(laid_out, kernel_dtype(pixels.dtype)).reshape(-1)
    flat = flat if flat.flags.aligned else flat.copy()
    if not interleaved:
        return Block(flat, size, n_bands, 1, size, _read_planar)
    if channels <= _MOST_SHUFFLED:
        return Block(flat, size, Const(n_bands), Const(channels), 1, _read_shuffled)
    tile = np.empty((TILE_BYTES // flat.itemsize, LANES), flat.dtype)
    return Block(flat, size, n_bands, channels, 1, _read_tiled, tile)


def _contiguous(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if abs(values.strides[-1]) < _CACHE_LINE:
        return np.ascontiguousarray(values, dtype)
    # Each item of a row lies on a line of its own, which must still be cached when the next row needs it.
    out = np.empty(values.shape, dtype)
    for start in range(0, values.shape[-1], _COLUMNS):
        out[..., start : start + _COLUMNS] = values[..., start : start + _COLUMNS]
    return out


def pick(pixels: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Some of (..., channels) pixels, by their place in reading order, without touching the others."""
    if pixels.flags.c_contiguous:
        picked = pixels.reshape(-1, pixels.shape[-1]).take(indices, axis=0)
    else:
        picked = pixels[np.unravel_index(indices, pixels.shape[:-1])]
    return np.ascontiguousarray(picked, kernel_dtype(pixels.dtype))


def converting(block: Block, space: Space) -> tuple[Block, Conversion]:
    """The block and the conversion with which `read_group` gives its local values."""
    band_map = space.band_map
    if band_map and block.size:
        if block.flat.itemsize == 8:
            # A kernel would round large integers before it subtracts the origin, and gain times scale
            # may overflow.
            block, space = as_block(band_map.forward(block.rows())), replace(space, band_map=None)
        elif band_map.reorders:
            block = as_block(block.rows().T[list(band_map.order)].T)
    return block, space.conversion(block.flat.dtype)


def to_groups(pixels: np.ndarray, space: Space) -> np.ndarray:
    """Convert (..., channels) pixels to local values, as (groups, dimensions, LANES) with spare lanes."""
    block, conversion = converting(as_block(pixels, space.n_bands), space)
    groups = np.empty((-(-block.size // LANES), block.n_bands, LANES), np.float32)
    _convert(block, conversion, groups)
    return np.ascontiguousarray(groups[:, : space.n_dims])


def to_working(pixels: np.ndarray, space: Space) -> np.ndarray:
    """Convert (n, bands) pixels to (n, dimensions) working values, exactly as labeling does."""
    return space.scaling.working(ungrouped(to_groups(pixels, space), len(pixels)))


def ungrouped(groups: np.ndarray, size: int) -> np.ndarray:
    """(size, dimensions) rows from (groups, dimensions, LANES)."""
    return np.ascontiguousarray(groups.transpose(0, 2, 1)).reshape(-1, groups.shape[1])[:size]


def grouped(rows: np.ndarray) -> np.ndarray:
    """The reverse of `ungrouped`. Spare lanes repeat the last row, which leaves a group's bounds alone."""
    if rows.shape[1] > _MOST_SHUFFLED and rows.size > _FEW_VALUES:
        groups = np.empty((-(-len(rows) // LANES), rows.shape[1], LANES), rows.dtype)
        _group(as_block(np.ascontiguousarray(rows)), groups)
        return groups
    padded = rows.take(np.arange(len(rows) + -len(rows) % LANES), axis=0, mode="clip")
    return np.ascontiguousarray(padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1))


@inline
def first_bits(count: int) -> int:
    """The bitmask of the first `count` lanes, of which there is at least one."""
    return -1 if count >= LANES else (1 << count) - 1


@inline
def _read_planar(block: Block, start: int, channel: int) -> Any:
    return load(block.flat, channel * block.channel_step + start)


@inline
def _read_shuffled(block: Block, start: int, channel: int) -> Any:
    return load_channels(block.flat, start, block.pixel_step)[channel]


@inline
def _read_tiled(block: Block, start: int, channel: int) -> Any:
    flat, step = block.flat, block.pixel_step
    tile: Any = block.tile
    row, first = channel & len(tile) - 1, start * step + channel
    if not row and first + (LANES - 1) * step + len(tile) <= len(flat):
        transpose(flat, first, step, tile)
        # The processor cannot foresee reads in this order, so each tile asks for a part of the next group.
        for item in range(0, tile.size, _CACHE_LINE // flat.itemsize):
            prefetch(flat, (start + LANES) * step + channel * LANES + item)
    elif not row:  # A whole tile would reach past the end. Spare lanes repeat the last pixel.
        for item in range(tile.size):
            at = first + min(item % LANES, block.size - 1 - start) * step + item // LANES
            tile[item // LANES, item % LANES] = flat[min(at, len(flat) - 1)]
    return load(tile, row)


@inline
def read_group(block: Block, start: int, conversion: Conversion, group: np.ndarray) -> None:
    """Fill `group` with the local values of the pixels from `start` on. Lanes past the end mean nothing."""
    for band in range(block.n_bands):
        raw = cast(block.read(block, start, band), conversion.offset.dtype)
        value = (raw - conversion.offset[band]) * conversion.scale[band]
        if block.flat.itemsize > 2:
            value = min(max(value, -LARGEST_LOCAL), LARGEST_LOCAL)
        store(group, band, value)
    conversion.transform(group, conversion.parameters)


@kernel
def _group(block: Block, groups: np.ndarray) -> None:
    for index in range(len(groups)):
        for band in range(block.n_bands):
            store(groups[index], band, block.read(block, index * LANES, band))


@kernel
def _convert(block: Block, conversion: Conversion, groups: np.ndarray) -> None:
    for index in range(len(groups)):
        read_group(block, index * LANES, conversion, groups[index])
