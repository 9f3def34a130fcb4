"""Writing TIFF a slab at a time: plain, for maps, and for microscopy."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from pixclust.image.image import Calibration, Image, Raster, Window, whole
from pixclust.image.pages import cut_frame
from pixclust.image.places import MICROMETERS, Scanner, Stack, ground_of
from pixclust.image.rasters import Lazy, n_bytes, slabs, tile_shape_of
from pixclust.image.selection import take_page
from pixclust.io.axis_order import with_x_last
from pixclust.io.formats.table import Data
from pixclust.io.formats.tiff.gdal_metadata import gdal_metadata
from pixclust.io.formats.tiff.reader import METADATA_TAG, NODATA_TAG
from pixclust.io.formats.tiff.resolution import Tags, resolution_tags, tags_hold_spacing
from pixclust.runtime.threads import parallel_map

if TYPE_CHECKING:
    from tifffile import TiffWriter

#: The side of a map's tiles, GDAL's default. Overviews go on until one fits in a tile.
_TILE = 256

_STRIP_ROWS = 64

#: libdeflate's fastest level. At level 6 labels are a seventh smaller, and take three times as long.
_LEVEL = 1

#: Plain TIFF has 32-bit offsets. This leaves room for overviews, and for data that does not compress.
_BIGTIFF_BYTES = 2_800_000_000


def write_tiff(stream: BinaryIO, data: Data, *, ome: bool = False) -> None:
    raster, like, colors, nodata, names, rendered, alpha, _ = data
    ground = ground_of(like)
    if isinstance(like.place, Scanner):
        raster, like = with_x_last(raster, like)
    n_axes = len(like.shape)
    n_channels = math.prod(raster.shape[n_axes:])
    rgb = rendered and like.picture and n_channels - alpha == 3
    band_names, class_names = ((), names or ()) if colors is not None else (names or (), ())
    calibration: tuple[Calibration, ...] = ()
    if rendered and len(like.band_names or ()) == n_channels - alpha:
        band_names = (*(like.band_names or ()), *[""] * alpha)
    if rendered and len(like.calibration or ()) == n_channels - alpha:
        calibration = (*(like.calibration or ()), *[Calibration()] * alpha)
    if ground and n_axes > 2:
        n_planes = math.prod(like.shape[:-2])
        raster = _planes_as_bands(raster, n_axes)
        n_channels, calibration = n_channels * n_planes, calibration * n_planes
        colors, band_names, class_names, rgb, alpha = None, (), (), False, False
    page: Tags = {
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

    text = gdal_metadata(band_names, calibration, class_names if ground else ())
    about_bands = [(METADATA_TAG, "s", 0, text, True)] if text else []

    flavor: Tags = {"bigtiff": bigtiff, "ome": dialect == "ome", "imagej": dialect == "imagej"}
    with tifffile.TiffWriter(tifffile.FileHandle(stream, "wb", name="output.tif"), **flavor) as file:
        if ground:
            from pixclust.io.formats.tiff.geotags import geo_tags

            page |= resolution_tags(replace(like, spacing=None), like.dpi)
            _write_map(file, raster, page, geo_tags(ground, like.name) + about_bands)
            return
        page["extratags"] += about_bands
        for part, image in _by_page(raster, like):
            *outer, height, width = image.shape
            channels = [n_channels] * (n_channels > 1)
            shape = (*outer, *channels, height, width) if apart else (*outer, height, width, *channels)
            tags = page | resolution_tags(image, image.dpi)
            if dialect == "ome":
                tags["metadata"] = _ome_metadata(image, apart, n_channels, band_names)
            elif dialect == "imagej":
                tags |= _imagej_tags(image, apart, n_channels, calibration)
            elif image is not like:
                tags["metadata"] = None
            elif like.frames and n_axes == 3:
                tags["metadata"] = {"axes": "TYX" + "S" * len(channels)}
            strips = _strips(slabs(part, len(image.shape), _STRIP_ROWS), height, n_channels if apart else 1)
            file.write(strips, shape=shape, rowsperstrip=min(_STRIP_ROWS, height), **tags)


def _by_page(raster: Raster, like: Image) -> Iterator[tuple[Raster, Image]]:
    """The raster with its image; or if its pages differ, each at its own size with an image like it."""
    if not (like.frames and like.pages):
        yield raster, like
        return
    for number in range(like.shape[0]):
        yield cut_frame(raster, like, number), take_page(like, number + 1)


def _dialect(like: Image, dtype: np.dtype, ome: bool, rgb: bool, bigtiff: bool) -> str | None:
    """Plain TIFF cannot say that its pages are a volume, how large a voxel is, or when frames were taken."""
    n_spatial = len(like.shape) - like.frames
    if n_spatial > 3 or dtype.name in ("int64", "uint64", "float16"):
        return None
    suits_imagej = dtype.name in (("uint8",) if rgb else ("uint8", "uint16", "int16", "float32"))
    if like.place == Stack("imagej") and suits_imagej and not (ome or bigtiff or like.pages):
        return "imagej"
    is_stack = n_spatial == 3 or like.frame_interval or isinstance(like.place, Stack)
    return "ome" if ome or is_stack or not tags_hold_spacing(like) else None


def _axes(like: Image, apart: bool, n_channels: int) -> tuple[str, dict[str, float]]:
    """The letters of a stack's axes, and a voxel's size along those of space."""
    spatial = "ZYX"[like.frames - len(like.shape) :]
    several = n_channels > 1
    axes = "T" * like.frames + spatial[:-2] + "C" * (several and apart) + "YX" + "S" * (several and not apart)
    return axes, dict(zip(spatial, like.spacing or (), strict=False))


def _ome_metadata(like: Image, apart: bool, n_channels: int, names: Sequence[str]) -> Tags:
    axes, sizes = _axes(like, apart, n_channels)
    metadata: Tags = {"axes": axes}
    unit = {"inch": "in", "foot": "ft"}.get(like.unit, like.unit) if like.unit in MICROMETERS else "pixel"
    for axis, size in sizes.items():
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit}
    if like.frame_interval:
        metadata |= {"TimeIncrement": like.frame_interval, "TimeIncrementUnit": "s"}
    if names and apart:
        metadata["Channel"] = {"Name": list(names)}
    return metadata


def _imagej_tags(like: Image, apart: bool, n_channels: int, calibration: Sequence[Calibration]) -> Tags:
    axes, sizes = _axes(like, apart, n_channels)
    metadata: Tags = {"axes": axes}
    if like.frame_interval:
        metadata["finterval"] = like.frame_interval
    if len(set(calibration)) == 1:
        metadata |= {"cf": 0, "c0": calibration[0].offset, "c1": calibration[0].scale, "vunit": "value"}
    if not sizes:
        return {"metadata": metadata}
    unit = (like.unit or "pixel").replace("µ", "u").replace("Å", "\\u00C5")
    unit = unit.encode("ascii", "backslashreplace").decode()
    metadata |= {"unit": unit} | ({"spacing": sizes["Z"]} if "Z" in sizes else {})
    resolution_unit = {"inch": "INCH", "cm": "CENTIMETER"}.get(unit, "NONE")
    return {
        "metadata": metadata,
        "resolution": (1 / sizes["X"], 1 / sizes["Y"]),
        "resolutionunit": resolution_unit,
    }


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


def _write_map(file: TiffWriter, raster: Raster, page: Tags, place_tags: list[tuple]) -> None:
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
