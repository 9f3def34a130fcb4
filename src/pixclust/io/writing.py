"""Saving labels, rendered pictures and planes of floats, in the format that a name asks for."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, Literal

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError, PixclustWarning
from pixclust.image.image import Image, Raster, Timing
from pixclust.image.places import Scanner, Stack, ground_of
from pixclust.image.rasters import load, mapped, n_bytes, require_memory, slabs, take_plane
from pixclust.io.files.atomic import Target, is_stream, replacing, target_name
from pixclust.io.files.sidecars import replacing_raster
from pixclust.io.files.suffixes import output_format
from pixclust.io.formats import png_chunks

#: What is being saved: class numbers, rendered pixels, or floats such as memberships.
Kind = Literal["labels", "picture", "bands"]

_TIFF = ("tif", "ome.tif")
_FOR_ANY_DATA = (*_TIFF, "npy", "nii", "nii.gz")
_ALLOWED = {
    "labels": ("png", "gif", *_FOR_ANY_DATA),
    "picture": ("png", "jpg", "webp", "gif", *_FOR_ANY_DATA),
    "bands": _FOR_ANY_DATA,
}
_CALLED = {"labels": "labels", "picture": "a picture", "bands": "planes of floats"}
_NOT_LOSSY = " JPEG and WebP hold only the picture of the classes, which --render saves."

#: The formats that GDAL opens, and puts on a map if the notes beside them say where.
_PLACED_BY_NOTES = ("png", "jpg", "gif", "webp", "bmp")

_LONGEST_SIDE = {"jpg": 65_500, "webp": 16_383, "gif": 65_535}

#: How long frames are shown that came with no timing, such as the pages of a TIFF.
DEFAULT_FRAME_MS = 100

#: On labels this is as fast as libdeflate's level 1, and within 6% of the size at level 6.
_PNG_LEVEL = 3


def default_suffix(image: Image, kind: Kind) -> str:
    """The suffix of a format that keeps all that is known about `image`."""
    if isinstance(image.place, Scanner):
        return ".nii.gz"
    if image.place == Stack("ome"):
        return ".ome.tif"
    is_plain = len(image.shape) == 2 + bool(image.timing) and not (image.place or image.spacing)
    is_shown = kind == "labels" or (kind == "picture" and image.picture)
    return ".png" if is_plain and is_shown else ".tif"


def check_target(target: Target, kind: Kind, like: Image, format: str | None = None) -> str:
    """Return the format to write, or refuse one that cannot hold this kind of result for this image.

    `format` is a suffix, with or without its dot. A stream without one gets the default.
    """
    advice = _NOT_LOSSY if kind == "labels" else ""
    found = output_format(target, format, _CALLED[kind], _ALLOWED[kind], default_suffix(like, kind), advice)
    if found not in _FOR_ANY_DATA:
        if len(like.shape) > 2 + like.frames:
            raise DataError(
                f"{like.name} is a volume, which .{found} cannot hold. Save as .tif, .nii or .npy."
            )
        if like.frames and found == "jpg":
            raise DataError(
                f"{like.name} has {like.shape[0]} frames, but JPEG holds one. Save as .png or .tif."
            )
        if max(like.shape[-2:]) > (longest := _LONGEST_SIDE.get(found, 2**31 - 1)):
            raise DataError(f".{found} holds at most {longest:,} pixels a side. Save as .png or .tif.")
        _require_room(math.prod(like.shape[-2:]))
    elif found.startswith("nii"):
        _require_room(like.size)
    return found


def _require_room(n_held: int) -> None:
    """A writer that takes this many bytes at once makes two copies of them."""
    require_memory(3 * n_held, "Saving in this format", "Save as .tif.")


def write_labels(
    target: Target,
    labels: Raster,
    *,
    like: Image,
    colors: np.ndarray,
    nodata: int | None,
    names: Sequence[str] | None = None,
    format: str | None = None,
) -> None:
    """Save unsigned `labels` of `like`'s shape exactly, with (K, 3) uint8 `colors` as their color table.

    `nodata` is the label of the pixels left out, or None if there are none.
    """
    format = check_target(target, "labels", like, format)
    nodata = None if nodata is None else int(nodata)
    n_values = max(len(colors), (nodata or 0) + 1)
    most = {"gif": 1 << 8, "png": 1 << 16}.get(format, n_values)
    if n_values > most:
        raise DataError(f".{format} cannot hold {len(colors):,} labels of type {labels.dtype}. Save as .tif.")
    resolution = png_chunks.resolution_chunk(like.dpi)
    with saving(target, format, like, names) as stream:
        if format in _FOR_ANY_DATA:
            _write_data(stream, format, labels, like, colors=colors, nodata=nodata, names=names)
        elif format == "png" and (n_values > 256 or len(colors) > 255):
            frames = (frame.astype(np.uint16)[..., None] for frame in _frames(labels, like))
            key = b"" if nodata is None else png_chunks.chunk(b"tRNS", nodata.to_bytes(2))
            _write_png(stream, frames, 16, png_chunks.GRAY, resolution + key, timing_of(like))
        else:
            palette = np.full((n_values, 4), (0, 0, 0, 255), np.uint8)
            palette[: len(colors), :3] = colors
            if nodata is not None:
                palette[nodata] = 0
            frames = (frame.astype(np.uint8, copy=False) for frame in _frames(labels, like))
            _write_indexed(stream, format, frames, palette, resolution, timing_of(like))


def write_picture(target: Target, pixels: Raster, *, like: Image, format: str | None = None) -> None:
    """Save (*shape, channels) `pixels`, in the units of `like`. A channel beyond its bands is alpha."""
    format = check_target(target, "picture", like, format)
    if len(pixels.shape) == len(like.shape):
        pixels = mapped(pixels, len(like.shape), lambda gray: gray[..., None])
    n_channels = pixels.shape[-1]
    alpha = n_channels == like.n_bands + 1 or (like.picture and n_channels in (2, 4))
    is_shown = n_channels - alpha in (1, 3) and (like.picture or pixels.dtype in (np.uint8, np.uint16))
    if format not in _FOR_ANY_DATA and not is_shown:
        raise DataError(
            f"{like.name} is not a picture ({like.n_bands} bands of {like.dtype}), "
            f"so .{format} cannot hold it. Save as .tif or .npy."
        )
    with saving(target, format, like) as stream:
        if format == "npy" and n_channels == 1:
            _write_npy(stream, mapped(pixels, len(like.shape), lambda gray: gray[..., 0]), len(like.shape))
        elif format in _FOR_ANY_DATA:
            rgb = like.picture and n_channels - alpha == 3
            nodata = like.nodata[0] if like.nodata and len(set(like.nodata)) == 1 else None
            _write_data(stream, format, pixels, like, rgb=rgb, alpha=alpha, nodata=nodata)
        elif format == "png":
            dtype = np.dtype(np.uint8 if pixels.dtype.itemsize == 1 else np.uint16)
            frames = (_rescaled(frame, dtype) for frame in _frames(pixels, like))
            color_type = (png_chunks.RGB if n_channels > 2 else png_chunks.GRAY) + png_chunks.ALPHA * alpha
            resolution = png_chunks.resolution_chunk(like.dpi)
            _write_png(stream, frames, 8 * dtype.itemsize, color_type, resolution, timing_of(like))
        else:
            from pixclust.io.formats.pillow_writer import write_with_pillow

            frames = (_rescaled(frame, np.dtype(np.uint8)) for frame in _frames(pixels, like))
            write_with_pillow(stream, format, frames, timing_of(like), like.dpi)


def write_bands(
    target: Target,
    values: Raster,
    *,
    like: Image,
    names: Sequence[str] | None = None,
    format: str | None = None,
) -> None:
    """Save (*shape, bands) float32 `values`, such as memberships. NaN is tagged as nodata."""
    format = check_target(target, "bands", like, format)
    with saving(target, format, like) as stream:
        _write_data(stream, format, values, like, nodata=float("nan"), names=names)


def timing_of(image: Image) -> Timing | None:
    """How the frames of `image` play when saved as an animation; None if it has none."""
    return (image.timing or Timing((DEFAULT_FRAME_MS,) * image.shape[0])) if image.frames else None


def saving(
    target: Target, format: str, like: Image, class_names: Sequence[str] | None = None
) -> AbstractContextManager[BinaryIO]:
    """`replacing`, for an image. What a GIS needs and `format` has no room for goes in a file beside it."""
    ground = ground_of(like)
    if not isinstance(target, str | os.PathLike) or is_stream(target):
        warn_of_lost_place(target, format, like)
        return replacing(target)
    if ground and format in _PLACED_BY_NOTES:
        return replacing_raster(target, ground, class_names)
    if ground and format in _TIFF:
        return replacing_raster(target, ground, class_names, is_geotiff=True)
    warn_of_lost_place(target, format, like)
    return replacing_raster(target, None, None)


def warn_of_lost_place(target: Target, format: str, like: Image) -> None:
    """Say so if `format` has no room for where `like` lies."""
    if ground_of(like) and format not in _TIFF:
        lost, suffix = "map coordinates", ".tif"
    elif isinstance(like.place, Scanner) and not format.startswith("nii"):
        lost, suffix = "affine", ".nii.gz"
    else:
        return
    message = f"{target_name(target)} does not keep the {lost} of {like.name}; {suffix} does."
    warnings.warn(message, PixclustWarning, stacklevel=2)


def _frames(raster: Raster, like: Image) -> Iterator[np.ndarray]:
    count = like.shape[0] if like.frames else 1
    _require_room(n_bytes(raster) // count)
    for index in range(count):
        yield load(take_plane(raster, index, 3) if like.frames else raster, 2)


def _rescaled(pixels: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if pixels.dtype == dtype:
        return pixels
    top = white_level(dtype)
    scaled = np.nan_to_num(pixels * np.float32(top / white_level(pixels.dtype)))
    return scaled.round().clip(0, top).astype(dtype)


def _write_indexed(
    stream: BinaryIO,
    format: str,
    frames: Iterator[np.ndarray],
    palette: np.ndarray,
    chunks: bytes,
    timing: Timing | None,
) -> None:
    if format == "gif":
        from pixclust.io.formats.gif import write_gif

        write_gif(stream, frames, palette, timing)
    else:
        from pixclust.io.formats.indexed_png import write_indexed_png

        write_indexed_png(stream, frames, palette, timing, level=_PNG_LEVEL, chunks=chunks)


def _write_png(
    stream: BinaryIO,
    frames: Iterator[np.ndarray],
    depth: int,
    color_type: int,
    chunks: bytes,
    timing: Timing | None,
) -> None:
    def compress(frame: np.ndarray) -> png_chunks.Frame:
        height, width, _ = frame.shape
        rows = np.ascontiguousarray(frame, frame.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
        return png_chunks.Frame(png_chunks.compress_rows(rows, _PNG_LEVEL), width, height)

    png_chunks.write_frames(stream, map(compress, frames), depth, color_type, chunks, timing)


def _write_data(stream: BinaryIO, format: str, raster: Raster, like: Image, **tags: Any) -> None:
    """Write one of the formats that hold any shape and type. `tags` are those of `write_tiff`."""
    if format == "npy":
        _write_npy(stream, raster, len(like.shape))
    elif format.startswith("nii"):
        from pixclust.io.formats.nifti import write_nifti

        write_nifti(stream, raster, like, compress=format == "nii.gz")
    else:
        from pixclust.io.formats.tiff.writer import write_tiff

        write_tiff(stream, raster, like, ome=format == "ome.tif", **tags)


def _write_npy(stream: BinaryIO, raster: Raster, n_axes: int) -> None:
    header = {"descr": raster.dtype.str, "fortran_order": False, "shape": tuple(map(int, raster.shape))}
    np.lib.format.write_array_header_1_0(stream, header)
    for slab in slabs(raster, n_axes):
        stream.write(np.ascontiguousarray(slab).data)
