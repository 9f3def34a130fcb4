"""Saving labels, rendered pictures and planes of floats, in the format that a name asks for."""

import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, BinaryIO, Literal

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError, OptionError, PixclustWarning, require
from pixclust.image.conforming import rescaled
from pixclust.image.image import Image, Raster, Timing
from pixclust.image.places import Scanner, Stack, ground_of
from pixclust.image.rasters import load, mapped, n_bytes, require_memory, take_plane
from pixclust.io.files.atomic import Target, is_stream, replacing, target_name
from pixclust.io.files.sidecars import NamedClass, replacing_raster
from pixclust.io.files.suffixes import output_format
from pixclust.io.files.zarr_folders import check_replaceable, replacing_folder
from pixclust.io.formats.table import FORMATS, Data, Format, Picture

if TYPE_CHECKING:
    from pixclust.io.formats.vector.features import Features

#: What is being saved: class numbers, rendered pixels, or floats such as memberships.
Kind = Literal["labels", "picture", "bands"]

_TIFF = ("tif", "ome.tif")

#: The formats that hold a place on a map themselves.
_ON_MAP = (*_TIFF, "gpkg", "geojson")

_ALLOWED = {
    "labels": [
        name for name, row in FORMATS.items() if row.holds_data or row.most_labels or row.write_polygons
    ],
    "picture": [name for name, format in FORMATS.items() if format.holds_data or format.write_pixels],
    "bands": [name for name, format in FORMATS.items() if format.holds_data],
}
_CALLED = {"labels": "labels", "picture": "a picture", "bands": "planes of floats"}
_NOT_LOSSY = " JPEG and WebP hold only the picture of the classes, which --render saves."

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
    if isinstance(image.place, Stack) and image.place.dialect == "zarr":
        return ".ome.zarr"
    is_plain = len(image.shape) == 2 + bool(image.timing) and not (image.place or image.spacing)
    is_shown = kind == "labels" or (kind == "picture" and image.picture)
    return ".png" if is_plain and is_shown else ".tif"


def check_target(target: Target, kind: Kind, like: Image, format: str | None = None) -> str:
    """Return the format to write, or refuse one that cannot hold this kind of result for this image.

    `format` is a suffix, with or without its dot. A stream without one gets the default.
    """
    advice = _NOT_LOSSY if kind == "labels" else ""
    default = default_suffix(like, kind).replace(".zarr", ".tif")  # A stream cannot hold a folder.
    found = output_format(target, format, _CALLED[kind], _ALLOWED[kind], default, advice)
    check_limits(FORMATS[found], like)
    if FORMATS[found].write_folder:
        require("zarr", "zarr", "Saving as OME-Zarr")
        check_replaceable(_folder(target))
    return found


def check_limits(format: Format, like: Image) -> None:
    """Refuse an image whose shape `format` cannot hold."""
    if (format.write_folder or format.write_polygons) and len(like.shape) > 3 + like.frames:
        raise DataError(
            f"{like.name} has over three axes in space, which .{format.name} cannot hold. Save as .npy."
        )
    if format.write_polygons:
        _check_polygons(format.name, like)
        return
    if format.holds_data:
        if format.name.startswith("nii"):
            _require_room(like.size)
        return
    if len(like.shape) > 2 + like.frames:
        raise DataError(
            f"{like.name} is a volume, which .{format.name} cannot hold. Save as .tif, .nii or .npy."
        )
    if like.frames and not format.animated:
        title = (format.synonym or format.name).upper()
        other = ".gif or .png" if format.write_indexed else ".png or .tif"
        raise DataError(f"{like.name} has {like.shape[0]} frames, but {title} holds one. Save as {other}.")
    if max(like.shape[-2:]) > format.longest_side:
        raise DataError(
            f".{format.name} holds at most {format.longest_side:,} pixels a side. Save as .png or .tif."
        )
    _require_room(math.prod(like.shape[-2:]))


def _check_polygons(format: str, like: Image) -> None:
    from pixclust.io.formats.vector.gis import check_place

    if isinstance(like.place, Scanner):
        raise DataError(
            f"{like.name} lies in a scanner's space, which polygons cannot keep. Save as .nii.gz."
        )
    if format == "svg" and len(like.shape) > 2:
        planes = f"{math.prod(like.shape[:-2])} {'frames' if like.frames else 'slices'}"
        raise DataError(f"{like.name} has {planes}, but SVG holds one. Save as .geojson.")
    check_place(format, like)


def _folder(target: Target) -> str | os.PathLike[str]:
    if isinstance(target, str | os.PathLike) and (os.path.isdir(target) or not is_stream(target)):  # noqa: PTH112
        return target
    raise OptionError("OME-Zarr is a folder, so it cannot go to a stream. Name one, or save as .ome.tif.")


def keeps_colors(format: str, dtype: np.dtype, like: Image) -> bool:
    """Whether a raster of labels of this type is saved with its color table."""
    if format in _TIFF and ground_of(like):
        return dtype.itemsize <= 2 and len(like.shape) == 2
    has_table = format in _TIFF or FORMATS[format].write_indexed is not None
    return format == "zarr" or (has_table and dtype.itemsize == 1)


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
    used: Sequence[int] | None = None,
) -> None:
    """Save unsigned `labels` of `like`'s shape exactly, with (K, 3) uint8 `colors` as their color table.

    `nodata` is the label of the pixels left out, or None if there are none. See `Data` for `used`.
    """
    found = FORMATS[check_target(target, "labels", like, format)]
    nodata = None if nodata is None else int(nodata)
    values = range(len(colors)) if used is None else used
    classes = (
        [NamedClass(value, names[value], *colors[value].tolist()) for value in values] if names else None
    )
    if found.holds_data:
        _write_data(target, found, Data(labels, like, colors, nodata, names, used=used), classes)
        return
    n_values = max(len(colors), (nodata or 0) + 1)
    if n_values > found.most_labels:
        raise DataError(
            f".{found.name} cannot hold {len(colors):,} labels of type {labels.dtype}. Save as .tif."
        )
    picture = Picture(_frames(labels, like), timing_of(like), like.dpi, level=_PNG_LEVEL)
    with saving(target, found.name, like, classes) as stream:
        if found.write_pixels and found.deep and n_values > 255 and labels.dtype.itemsize > 1:
            frames = (frame.astype(np.uint16)[..., None] for frame in picture.frames)
            found.write_pixels(stream, picture._replace(frames=frames, clear=nodata))
        elif found.write_indexed:
            palette = np.full((n_values, 4), (0, 0, 0, 255), np.uint8)
            palette[: len(colors), :3] = colors
            if nodata is not None:
                palette[nodata] = 0
            frames = (frame.astype(np.uint8, copy=False) for frame in picture.frames)
            found.write_indexed(stream, picture._replace(frames=frames), palette)


def write_picture(target: Target, pixels: Raster, *, like: Image, format: str | None = None) -> None:
    """Save (*shape, channels) `pixels`, in the units of `like`. A channel beyond its bands is alpha."""
    found = FORMATS[check_target(target, "picture", like, format)]
    if len(pixels.shape) == len(like.shape):
        pixels = mapped(pixels, len(like.shape), lambda gray: gray[..., None])
    n_channels = pixels.shape[-1]
    alpha = n_channels == like.n_bands + 1 or (like.picture and n_channels in (2, 4))
    is_shown = n_channels - alpha in (1, 3) and (like.picture or pixels.dtype in (np.uint8, np.uint16))
    if found.holds_data:
        nodata = like.nodata[0] if like.nodata and len(set(like.nodata)) == 1 else None
        _write_data(target, found, Data(pixels, like, nodata=nodata, rendered=True, alpha=alpha))
        return
    if not is_shown:
        raise DataError(
            f"{like.name} is not a picture ({like.n_bands} bands of {like.dtype}), "
            f"so .{found.name} cannot hold it. Save as .tif or .npy."
        )
    assert found.write_pixels
    dtype = np.dtype(np.uint16 if found.deep and pixels.dtype.itemsize > 1 else np.uint8)
    factor = white_level(dtype) / white_level(pixels.dtype)
    frames = (rescaled(frame, dtype, factor) for frame in _frames(pixels, like))
    with saving(target, found.name, like) as stream:
        found.write_pixels(stream, Picture(frames, timing_of(like), like.dpi, level=_PNG_LEVEL))


def write_bands(
    target: Target,
    values: Raster,
    *,
    like: Image,
    names: Sequence[str] | None = None,
    format: str | None = None,
) -> None:
    """Save (*shape, bands) float32 `values`, such as memberships. NaN is tagged as nodata."""
    found = FORMATS[check_target(target, "bands", like, format)]
    _write_data(target, found, Data(values, like, nodata=math.nan, names=names))


def write_polygons(target: Target, features: "Features", format: str) -> None:
    """Save the outlines of labels, in a `format` that `check_target` gave."""
    write = FORMATS[format].write_polygons
    assert write
    _warn_of_lost_place(target, format, features.like)
    with replacing(target) as stream:
        write(stream, features)


def _write_data(
    target: Target, format: Format, data: Data, classes: Sequence[NamedClass] | None = None
) -> None:
    if format.write_folder:
        _warn_of_lost_place(target, format.name, data.like)
        with replacing_folder(_folder(target)) as folder:
            format.write_folder(folder, data)
    elif format.write_data:
        with saving(target, format.name, data.like, classes) as stream:
            format.write_data(stream, data)


def timing_of(image: Image) -> Timing | None:
    """How the frames of `image` play when saved as an animation; None if it has none."""
    return (image.timing or Timing((DEFAULT_FRAME_MS,) * image.shape[0])) if image.frames else None


def saving(
    target: Target, format: str, like: Image, classes: Sequence[NamedClass] | None = None
) -> AbstractContextManager[BinaryIO]:
    """`replacing`, for an image. What a GIS needs and `format` has no room for goes in a file beside it."""
    ground = ground_of(like)
    if not isinstance(target, str | os.PathLike) or is_stream(target):
        _warn_of_lost_place(target, format, like)
        return replacing(target)
    if ground and FORMATS[format].sidecars:
        return replacing_raster(target, ground, classes)
    if ground and format in _TIFF:
        return replacing_raster(target, ground, classes, is_geotiff=True)
    _warn_of_lost_place(target, format, like)
    return replacing_raster(target, None, None)


def _warn_of_lost_place(target: Target, format: str, like: Image) -> None:
    """Say so if `format` has no room for where `like` lies."""
    if ground_of(like) and format not in _ON_MAP:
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
