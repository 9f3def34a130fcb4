"""The pixels of a TIFF's pages as one raster, decoded by strips or tiles."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tifffile

from pixclust.errors import FileError
from pixclust.image.image import Raster, Window
from pixclust.image.rasters import Lazy, extent
from pixclust.io.source import Source, decoding

if TYPE_CHECKING:
    from tifffile import TiffPage

#: The letters that tifffile gives to axes of channels, wavelengths, lifetimes and samples.
_BAND_AXES = "CEHS"


def arranged(array: np.ndarray, axes: str) -> tuple[np.ndarray, str]:
    """Order an array whose `axes` have tifffile's letters as (frames, depth, height, width, channels).

    Returns it without the first two axes where their length is 1, and its letters of "TZYX".
    """
    roles = ["C" if axis in _BAND_AXES else axis if axis in "ZYX" else "T" for axis in axes]
    groups = {role: [index for index, own in enumerate(roles) if own == role] for role in "TZYXC"}
    lengths = {role: math.prod(array.shape[index] for index in group) for role, group in groups.items()}
    letters = "T" * (lengths["T"] > 1) + "Z" * (lengths["Z"] > 1) + "YX"
    ordered = array.transpose(list(itertools.chain(*groups.values())))
    return ordered.reshape([lengths[role] for role in letters + "C"]), letters


def planes_raster(
    source: Source, pages: list[TiffPage], axes: dict[str, int], offset: int | None
) -> tuple[Raster, str]:
    """Arrange `pages`, which run along `axes`, as `arranged` does an array.

    `offset` is where the pixels start, if they are stored in one uncompressed run.
    """
    first = pages[0].keyframe
    dtype = np.dtype(first.dtype)
    n_planar, depth, height, width, n_packed = first.shaped
    if depth > 1:
        raise NotImplementedError("pages that are volumes are not read")
    lengths = list(axes.values())
    numbers = np.arange(math.prod(lengths)).reshape(*lengths, 1, 1)
    grid, letters = arranged(numbers, "".join(axes) + "YX")
    grid = grid[..., 0, 0, :]
    shape = (*grid.shape[:-1], height, width, grid.shape[-1] * n_planar * n_packed)

    plane: Callable[..., None]
    if offset is not None:
        stored = dtype.newbyteorder(first.parent.byteorder)
        # The planes of an OME-TIFF may lie in another file than the one that was opened.
        home = Path(first.parent.filehandle.path) if isinstance(source.file, Path) else source.file
        open_map = partial(_map_planes, home, stored, offset, (grid.size, *first.shaped))
        open_map()  # Fails if the file is cut off.
        plane, tiles = partial(_mapped_plane, open_map), (1, width)
    elif len(pages) < grid.size:
        raise FileError(
            f"{source.name} is a compressed stack with one header, which is not read. Save it as OME-TIFF."
        )
    else:
        tiles = _segment_shape(first)
        source.check_size(*tiles)
        plane = _Segments(source, pages).plane
    fetch = partial(_fetch, source.name, plane, grid, dtype, shape[-1])
    return Lazy(shape, dtype, (1,) * (len(letters) - 2) + tiles, fetch), letters


def _fetch(
    name: str, plane: Callable[..., None], grid: np.ndarray, dtype: np.dtype, n_channels: int, window: Window
) -> np.ndarray:
    numbers = grid[window[:-2]]
    pixels = np.empty((*extent(window), n_channels), dtype)
    step = n_channels // grid.shape[-1]
    with decoding(name):
        for (*position, band), number in np.ndenumerate(numbers):
            plane(number, *window[-2:], pixels[(*position, ..., slice(band * step, (band + 1) * step))])
    return pixels


def _map_planes(file: Path | bytes, dtype: np.dtype, offset: int, shape: tuple[int, ...]) -> np.ndarray:
    if isinstance(file, Path):
        return np.memmap(file, dtype, "r", offset, shape)
    return np.frombuffer(file, dtype, math.prod(shape), offset).reshape(shape)


def _mapped_plane(
    open_map: Callable[[], np.ndarray], number: int, rows: slice, columns: slice, out: np.ndarray
) -> None:
    # Mapped anew each time, so that the pages of a large file do not pile up in the process.
    out[...] = np.moveaxis(open_map()[number, :, 0, rows, columns], 0, -1).reshape(out.shape)


class _Segments:
    """Decodes the strips or tiles of pages. It holds no open file, and pickles."""

    def __init__(self, source: Source, pages: list[TiffPage]) -> None:
        self._pages = []
        for page in pages:
            handle = page.parent.filehandle
            if len(page.dataoffsets) == 0 or max(np.add(page.dataoffsets, page.databytecounts)) > handle.size:
                raise EOFError("it ends early")
            # An OME-TIFF may keep its planes in several files.
            home = replace(source, file=Path(handle.path)) if isinstance(source.file, Path) else source
            self._pages.append((home, page.keyframe.offset, page.dataoffsets, page.databytecounts))
        self._decoders: dict[int, TiffPage] = {number: page.keyframe for number, page in enumerate(pages)}
        for keyframe in self._decoders.values():
            keyframe.decode  # noqa: B018  (It is built on first use, which may read the file.)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_decoders": {}}

    def _keyframe(self, number: int) -> TiffPage:
        if number not in self._decoders:
            home, offset = self._pages[number][:2]
            with home.open() as stream, tifffile.TiffFile(stream) as file:
                file.filehandle.seek(offset)
                keyframe = tifffile.TiffPage(file, index=0)
                keyframe.decode  # noqa: B018
            self._decoders[number] = keyframe
        return self._decoders[number]

    def plane(self, number: int, rows: slice, columns: slice, out: np.ndarray) -> None:
        """Fill `out`, of shape (rows, columns, samples), from one page."""
        home, _, offsets, counts = self._pages[number]
        page = self._keyframe(number)
        n_planar, _, height, width, n_packed = page.shaped
        tall, wide = _segment_shape(page)
        down, across = -(-height // tall), -(-width // wide)
        touched = itertools.product(
            range(n_planar),
            range(rows.start // tall, -(-rows.stop // tall)),
            range(columns.start // wide, -(-columns.stop // wide)),
        )
        with home.open() as stream:
            for sample, row, column in touched:
                index = (sample * down + row) * across + column
                in_y, out_y = _overlap(rows, row * tall, tall)
                in_x, out_x = _overlap(columns, column * wide, wide)
                part = out[out_y, out_x, sample * n_packed : (sample + 1) * n_packed]
                if counts[index] == 0:
                    part[...] = page.nodata
                    continue
                stream.seek(offsets[index])
                data = stream.read(counts[index])
                segment = page.decode(data, index, jpegtables=page.jpegtables, jpegheader=page.jpegheader)[0]
                part[...] = np.asarray(segment)[0, in_y, in_x]


def _segment_shape(page: TiffPage) -> tuple[int, int]:
    """The rows and columns of a page's tiles or strips."""
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


def _overlap(wanted: slice, start: int, length: int) -> tuple[slice, slice]:
    """Where a segment and a window overlap, as a slice of each."""
    low, high = max(wanted.start, start), min(wanted.stop, start + length)
    return slice(low - start, high - start), slice(low - wanted.start, high - wanted.start)
