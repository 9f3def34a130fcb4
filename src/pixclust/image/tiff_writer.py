"""Writing TIFF a slab at a time: plain, for maps, and for microscopy."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from pixclust.image.image import Image, Raster, Window, whole
from pixclust.image.places import MICROMETERS, Stack, ground_of
from pixclust.image.rasters import Lazy, n_bytes, slabs, tile_shape_of
from pixclust.image.tiff import NODATA_TAG
from pixclust.runtime.threads import parallel_map

#: The side of a map's tiles, GDAL's default. Overviews go on until one fits in a tile.
_TILE = 256

_STRIP_ROWS = 64

#: libdeflate's fastest level. At level 6 labels are a seventh smaller, and take three times as long.
_LEVEL = 1

#: Plain TIFF has 32-bit offsets. This leaves room for overviews, and for data that does not compress.
_BIGTIFF_BYTES = 2_800_000_000


def write_tiff(
    stream: BinaryIO,
    raster: Raster,
    like: Image,
    *,
    ome: bool = False,
    colors: np.ndarray | None = None,
    nodata: float | None = None,
    names: Sequence[str] | None = None,
    rgb: bool = False,
    alpha: bool = False,
) -> None:
    """Write (*shape) or (*shape, channels) `raster`, with what `like` knows of its place and axes.

    `colors` makes it labels with that color table; `names` are those of the classes, or else of the channels.
    """
    ground = ground_of(like)
    n_axes = len(like.shape)
    if ground and n_axes > 2:
        raster, n_axes = _planes_as_bands(raster, n_axes), 2
        colors, names, rgb, alpha = None, None, False, False
    n_channels = math.prod(raster.shape[n_axes:])
    page: dict[str, Any] = {
        "dtype": raster.dtype.newbyteorder("="),
        "compression": "zlib",
        "photometric": "rgb" if rgb else "minisblack",
        "software": "pixclust",
        "extratags": [] if nodata is None else [(NODATA_TAG, "s", 0, repr(nodata), False)],
    }
    if colors is not None and raster.dtype.itemsize <= (2 if ground else 1):
        table = np.zeros((3, 256**raster.dtype.itemsize), np.uint16)
        table[:, : len(colors)] = colors.T.astype(np.uint16) * 257
        page |= {"photometric": "palette", "colormap": table}
    bigtiff = n_bytes(raster) > _BIGTIFF_BYTES
    dialect = None if ground else _dialect(like, raster.dtype, ome, rgb, bigtiff)
    apart = dialect is not None and not rgb
    if n_channels > 1 and not apart:
        n_extra = n_channels - (3 if rgb else 1)
        extras = ["unspecified"] * (n_extra - alpha) + ["unassalpha"] * alpha
        page |= {"planarconfig": "contig", "extrasamples": extras}

    flavor: dict[str, Any] = {"bigtiff": bigtiff, "ome": dialect == "ome", "imagej": dialect == "imagej"}
    with tifffile.TiffWriter(tifffile.FileHandle(stream, "wb", name="output.tif"), **flavor) as file:
        if ground:
            from pixclust.image.geotags import geo_tags

            titles = ((), names or ()) if colors is not None else (names or (), ())
            _write_map(file, raster, page, geo_tags(ground, like.name, *titles))
            return
        *outer, height, width = like.shape
        channels = [n_channels] * (n_channels > 1)
        shape = (*outer, *channels, height, width) if apart else (*outer, height, width, *channels)
        if dialect:
            page |= _stack_tags(like, dialect, apart, n_channels, names)
        elif like.frames and n_axes == 3:
            page["metadata"] = {"axes": "TYX" + "S" * len(channels)}
        strips = _strips(slabs(raster, n_axes, _STRIP_ROWS), height, n_channels if apart else 1)
        file.write(strips, shape=shape, rowsperstrip=min(_STRIP_ROWS, height), **page)


def _dialect(like: Image, dtype: np.dtype, ome: bool, rgb: bool, bigtiff: bool) -> str | None:
    """Plain TIFF cannot say that its pages are a volume, or how large a voxel is."""
    n_spatial = len(like.shape) - like.frames
    if n_spatial > 3 or dtype.name in ("int64", "uint64", "float16"):
        return None
    suits_imagej = dtype.name in (("uint8",) if rgb else ("uint8", "uint16", "int16", "float32"))
    if like.place == Stack("imagej") and suits_imagej and not (ome or bigtiff):
        return "imagej"
    return "ome" if ome or n_spatial == 3 or like.spacing or isinstance(like.place, Stack) else None


def _stack_tags(
    like: Image, dialect: str, apart: bool, n_channels: int, names: Sequence[str] | None
) -> dict[str, Any]:
    spatial = "ZYX"[like.frames - len(like.shape) :]
    several = n_channels > 1
    axes = "T" * like.frames + spatial[:-2] + "C" * (several and apart) + "YX" + "S" * (several and not apart)
    metadata: dict[str, Any] = {"axes": axes}
    tags: dict[str, Any] = {"metadata": metadata}
    sizes = dict(zip(spatial, like.spacing or (), strict=False))
    if dialect == "ome":
        unit = like.unit if like.unit in MICROMETERS else "pixel"
        for axis, size in sizes.items():
            metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
        if names and several:
            metadata["Channel"] = {"Name": list(names)}
    elif sizes:
        tags["resolution"] = (1 / sizes["X"], 1 / sizes["Y"])
        unit = (like.unit or "pixel").replace("µ", "u").encode("ascii", "backslashreplace").decode()
        metadata |= {"unit": unit} | ({"spacing": sizes["Z"]} if "Z" in sizes else {})
    return tags


def _compress(pixels: np.ndarray) -> bytes:
    native: Any = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    return bytes(imagecodecs.deflate_encode(native, level=_LEVEL))


def _strips(pieces: Iterable[np.ndarray], height: int, n_pages: int) -> Iterator[bytes]:
    """Compress slabs as strips. With `n_pages` above 1, each channel of a plane is a page of its own."""
    waiting: list[list[bytes]] = [[] for _ in range(n_pages - 1)]
    row = 0
    for slab in pieces:
        for channel in range(n_pages):
            rows = slab[..., channel] if n_pages > 1 else slab
            strips = parallel_map(_compress, np.split(rows, range(_STRIP_ROWS, len(rows), _STRIP_ROWS)))
            if channel == 0:
                yield from strips
            else:
                waiting[channel - 1] += strips
        row = (row + len(slab)) % height
        if row == 0:
            for strips in waiting:
                yield from strips
                strips.clear()


def _write_map(file: Any, raster: Raster, page: dict[str, Any], place_tags: list[Any]) -> None:
    """Write tiles, then overviews. Each level leaves every other row and column on disk for the next."""
    shape = raster.shape[:2] if math.prod(raster.shape[2:]) == 1 else raster.shape
    pieces: Iterable[np.ndarray] = slabs(raster, 2, _TILE)
    level = {"extratags": page["extratags"] + place_tags}
    with ExitStack() as stack:
        while True:
            spool = stack.enter_context(tempfile.TemporaryFile())
            file.write(_tiles(pieces, spool), shape=shape, tile=(_TILE, _TILE), metadata=None, **page | level)
            if max(shape[:2]) <= _TILE:
                return
            shape = (-(-shape[0] // 2), -(-shape[1] // 2), *shape[2:])
            pieces, level = _read_back(spool, shape, raster.dtype), {"subfiletype": 1}


def _tiles(pieces: Iterable[np.ndarray], spool: BinaryIO) -> Iterator[bytes]:
    for slab in pieces:
        spool.write(np.ascontiguousarray(slab[::2, ::2]).data)
        corners = [
            (top, left) for top in range(0, len(slab), _TILE) for left in range(0, slab.shape[1], _TILE)
        ]
        yield from parallel_map(partial(_compress_tile, slab), corners)


def _compress_tile(slab: np.ndarray, corner: tuple[int, int]) -> bytes:
    top, left = corner
    part = slab[top : top + _TILE, left : left + _TILE]
    tile = np.zeros((_TILE, _TILE, *slab.shape[2:]), slab.dtype)
    tile[: part.shape[0], : part.shape[1]] = part
    return _compress(tile)


def _read_back(spool: BinaryIO, shape: tuple[int, ...], dtype: np.dtype) -> Iterator[np.ndarray]:
    spool.seek(0)
    while rows := spool.read(_TILE * math.prod(shape[1:]) * dtype.itemsize):
        yield np.frombuffer(rows, dtype).reshape(-1, *shape[1:])


def _planes_as_bands(raster: Raster, n_axes: int) -> Raster:
    """A GIS shows only a TIFF's first page, so the dates of a series become its bands."""
    outer, size = raster.shape[: n_axes - 2], raster.shape[n_axes - 2 : n_axes]

    def fetch(window: Window) -> np.ndarray:
        pixels = np.moveaxis(np.asarray(raster[(*whole(outer), *window)]), (n_axes - 2, n_axes - 1), (0, 1))
        return pixels.reshape(*pixels.shape[:2], -1)

    tiles = tile_shape_of(raster, n_axes)
    return Lazy(
        (*size, math.prod(raster.shape) // math.prod(size)), raster.dtype, tiles and tiles[-2:], fetch
    )
