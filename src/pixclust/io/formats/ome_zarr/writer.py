"""Writing a multiscale OME-Zarr image or label image, a window at a time."""

from __future__ import annotations

import math
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pixclust.errors import require
from pixclust.image.image import Image, Raster, Window, windows
from pixclust.image.places import Scanner
from pixclust.image.rasters import load, tile_shape_of
from pixclust.io.axis_order import with_x_last
from pixclust.io.formats.ome_zarr.terms import LENGTHS, RGB, ZarrStack
from pixclust.io.formats.table import Data
from pixclust.runtime.progress import report

if TYPE_CHECKING:
    from zarr import Array

#: The side of a chunk. Levels go on until a plane fits in a quarter of that, which suits a thumbnail.
_CHUNK = 1024

#: How many values are held at once, unless one tile of the source is more.
_WINDOW_VALUES = 1 << 24


def write_zarr(folder: Path, data: Data) -> None:
    """In the version of OME-Zarr that the image came in, or else 0.5."""
    zarr = require("zarr", "zarr", "Saving as OME-Zarr")
    raster, like = data.raster, data.like
    if isinstance(like.place, Scanner):
        raster, like = with_x_last(raster, like)
    place = like.place if isinstance(like.place, ZarrStack) else ZarrStack()
    channels = raster.shape[len(like.shape) :]
    axes, scale, origin = _axes(like, place, bool(channels))
    shapes = [(*like.shape[: like.frames], *channels, *like.shape[like.frames :])]
    while max(shapes[-1][-2:]) > _CHUNK // 4:
        shapes.append((*shapes[-1][:-2], *(-(-length // 2) for length in shapes[-1][-2:])))

    is_old = place.version == "0.4"
    version = {"version": place.version} if is_old else {}
    datasets = [_dataset(level, scale, origin) for level in range(len(shapes))]
    pyramid = {"name": "labels" if data.colors is not None else "image", "axes": axes, "datasets": datasets}
    ome: dict[str, object] = {"multiscales": [{**version, **pyramid, "type": "nearest"}]}
    if data.colors is not None:
        ome["image-label"] = {**version, **_label_metadata(data)}
    elif shown := _channel_metadata(data, math.prod(channels)):
        ome["omero"] = {"channels": shown}
    attributes = ome if is_old else {"ome": {"version": place.version, **ome}}
    store = zarr.storage.LocalStore(folder)
    group = zarr.create_group(store, zarr_format=2 if is_old else 3, attributes=attributes)
    layout = (
        {"chunk_key_encoding": {"name": "v2", "separator": "/"}, "compressors": {"id": "zlib", "level": 1}}
        if is_old
        else {"dimension_names": [axis["name"] for axis in axes]}
    )
    create = partial(group.create_array, dtype=raster.dtype.newbyteorder("="), fill_value=0, **layout)
    levels = [create(str(level), shape=shape, chunks=_chunks(shape)) for level, shape in enumerate(shapes)]
    _fill(levels, raster, like)


def _chunks(shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*[1] * (len(shape) - 2), *(min(length, _CHUNK) for length in shape[-2:]))


def _fill(levels: list[Array], raster: Raster, like: Image) -> None:
    """Each level has every other row and column of the one before, so no new labels are made up."""
    n_axes, frames = len(like.shape), int(like.frames)
    depths = (tile_shape_of(raster, n_axes) or (1,) * n_axes)[:-2]
    size = _WINDOW_VALUES // math.prod(raster.shape[n_axes:])
    parts = windows(like.shape, size, (*depths, _CHUNK, _CHUNK))
    for done, window in enumerate(parts):
        report("Writing", done, len(parts))
        values = load(raster, n_axes, window)
        if values.ndim > n_axes:
            values, window = (
                np.moveaxis(values, -1, frames),
                (*window[:frames], slice(None), *window[frames:]),
            )
        levels[0][window] = values
    for finer, coarser in pairwise(levels):
        for window in windows(coarser.shape, _WINDOW_VALUES // 4, coarser.chunks):
            coarser[window] = finer[_doubled(window)]
    report("Writing", len(parts), len(parts))


def _doubled(window: Window) -> Window:
    return (*window[:-2], *(slice(2 * part.start, 2 * part.stop, 2) for part in window[-2:]))


def _axes(like: Image, place: ZarrStack, has_channels: bool) -> tuple[list[dict], list[float], list[float]]:
    """The axes in the order t, c, z, y, x, with the size of a pixel and the position of the first."""
    n_spatial = len(like.shape) - like.frames
    unit = next(
        ({"unit": name} for name, short in LENGTHS.items() if short == like.unit and like.spacing), {}
    )
    time = {"name": "t", "type": "time"} | ({"unit": "second"} if like.frame_interval else {})
    axes = [time] * like.frames + [{"name": "c", "type": "channel"}] * has_channels
    scale = [like.frame_interval or 1.0] * like.frames + [1.0] * has_channels
    known = place.origin[-n_spatial:]
    origin = [0.0] * (len(axes) + n_spatial - len(known)) + list(known)
    axes += [{"name": name, "type": "space", **unit} for name in "zyx"[-n_spatial:]]
    return axes, scale + list(map(float, like.spacing or [1] * n_spatial)), origin


def _dataset(level: int, scale: list[float], origin: list[float]) -> dict[str, object]:
    steps = [{"type": "scale", "scale": [*scale[:-2], *(size * 2**level for size in scale[-2:])]}]
    if any(origin):
        steps.append({"type": "translation", "translation": origin})
    return {"path": str(level), "coordinateTransformations": steps}


def _label_metadata(data: Data) -> dict[str, object]:
    assert data.colors is not None
    labels = range(len(data.colors)) if data.used is None else data.used
    colors = {label: [*data.colors[label].tolist(), 255] for label in labels}
    if data.nodata is not None:
        colors[int(data.nodata)] = [0, 0, 0, 0]
    metadata: dict[str, object] = {
        "colors": [{"label-value": label, "rgba": rgba} for label, rgba in colors.items()]
    }
    if data.names:
        names = {label: data.names[label] for label in labels}
        metadata["properties"] = [{"label-value": label, "name": names.get(label, "")} for label in colors]
    return metadata


def _channel_metadata(data: Data, n_channels: int) -> list[dict[str, object]]:
    """The channels' names, or that they are red, green and blue. The format requires a window with them."""
    is_rgb = data.rendered and data.like.picture and n_channels == 3
    names = ("red", "green", "blue") if is_rgb else data.like.band_names if data.rendered else data.names
    if not names or len(names) != n_channels:
        return []
    dtype = data.raster.dtype
    low, high = (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) if dtype.kind in "iu" else (0, 1)
    window = {"min": low, "max": high, "start": low, "end": high}
    colors = RGB if is_rgb else ["FFFFFF"] * n_channels
    return [
        {"label": name, "color": color, "window": window} for name, color in zip(names, colors, strict=True)
    ]
