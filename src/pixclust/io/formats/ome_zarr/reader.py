"""Reading the full resolution of an OME-Zarr image, or a plain Zarr array, a window at a time."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixclust.errors import DataError, FileError, require
from pixclust.image.image import Image, Window
from pixclust.image.places import MICROMETERS
from pixclust.image.selection import nodata_values, one_of_many, take_page
from pixclust.io.arrays import from_array, refuse_channel_axis
from pixclust.io.band_tags import band_names
from pixclust.io.files.numbering import by_number
from pixclust.io.formats.ome_zarr.terms import LENGTHS, RGB, ZarrStack
from pixclust.io.source import Source, decoding

if TYPE_CHECKING:
    from zarr import Array, Group

#: Parsed JSON.
Metadata = dict[str, Any]

#: The seconds in each unit of time that microscopes use.
_SECONDS = {"nanosecond": 1e-9, "microsecond": 1e-6, "millisecond": 1e-3, "second": 1, "minute": 60}
_SECONDS |= {"hour": 3600, "day": 86_400}

#: Before version 0.3 these were the axes, and in 0.3 an axis had only one of these names and no type.
_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}

#: What the channels of a color picture are called, if anything.
_RGB_NAMES = ("", "r", "g", "b", "red", "green", "blue", "channel 0", "channel 1", "channel 2")


@dataclass(frozen=True, eq=False)
class ZarrRaster:
    """Some channels of an array, as (*axes, channels). Its other axes have one entry. It pickles."""

    name: str
    array: Array
    axes: tuple[int, ...]
    channel_axis: int | None
    channels: tuple[int, ...]

    @classmethod
    def of(cls, name: str, array: Array, axes: Sequence[int], channel_axis: int | None) -> ZarrRaster:
        n_channels = 1 if channel_axis is None else array.shape[channel_axis]
        return cls(name, array, tuple(axes), channel_axis, tuple(range(n_channels)))

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(self.array.shape[axis] for axis in self.axes), len(self.channels))

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype.newbyteorder("=")

    @property
    def tile_shape(self) -> tuple[int, ...]:
        return tuple(min(self.array.chunks[axis], self.array.shape[axis]) for axis in self.axes)

    def take_channels(self, channels: Sequence[int]) -> ZarrRaster:
        return replace(self, channels=tuple(self.channels[channel] for channel in channels))

    def __getitem__(self, window: Window) -> np.ndarray:
        index: list[Any] = [slice(None)] * self.array.ndim
        for axis, part in zip(self.axes, window, strict=True):
            index[axis] = part
        if self.channel_axis is not None and self.channels != tuple(
            range(self.array.shape[self.channel_axis])
        ):
            index[self.channel_axis] = np.array(self.channels)
        with decoding(self.name):
            stored = np.asarray(self.array.oindex[tuple(index)], self.dtype)
        order = [*self.axes, *([] if self.channel_axis is None else [self.channel_axis])]
        pixels = np.moveaxis(stored, order, range(len(order)))
        return pixels.reshape(*pixels.shape[: len(self.axes)], len(self.channels))


def read_zarr(source: Source) -> Image:
    zarr = require("zarr", "zarr", f"{source.name} is a Zarr folder. Reading it")
    root = zarr.open(store=zarr.storage.LocalStore(source.file, read_only=True), mode="r")
    if isinstance(root, zarr.Array):
        return take_page(_plain(root, source), source.page)
    refuse_channel_axis(source.channel_axis, source.name)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Object at .* is not recognized")  # Such as bioformats2raw's XML.
        groups = list(_images_in(root))
    if not groups:
        raise FileError(f"{source.name} is a Zarr group with no OME-Zarr image. Name an array inside it.")
    if len(groups) == 1:
        return take_page(_image(groups[0], source.name), source.page)
    image = _image(groups[source.choose_page(len(groups), "images")], source.name)
    return one_of_many(image, len(groups), "images")


def label_names(folder: Path) -> dict[int, str]:
    """The names that a label image gives its values."""
    import zarr

    root = zarr.open(store=zarr.storage.LocalStore(folder, read_only=True), mode="r")
    labels = {} if isinstance(root, zarr.Array) else _ome(root).get("image-label", {})
    named = (each for each in labels.get("properties") or () if each.get("name") and "label-value" in each)
    return {each["label-value"]: str(each["name"]) for each in named}


def _plain(array: Array, source: Source) -> Image:
    """An array's axes are told as those of a NumPy array are."""
    image = from_array(
        np.broadcast_to(np.zeros((), array.dtype), array.shape), source.channel_axis, source.name
    )
    given = source.channel_axis if isinstance(source.channel_axis, int) else -1
    channel_axis = None if len(image.shape) == array.ndim else given % array.ndim
    axes = [axis for axis in range(array.ndim) if axis != channel_axis]
    return replace(image, data=ZarrRaster.of(source.name, array, axes, channel_axis))


def _ome(group: Group) -> Metadata:
    attributes: Metadata = group.attrs.asdict()
    return attributes.get("ome", attributes)


def _images_in(group: Group) -> Iterator[Group]:
    """The group if it is an image, and else the images of its series or wells."""
    if "multiscales" in _ome(group):
        yield group
        return
    members = dict(group.groups())
    for name in by_number(list(members)) if members else ():
        yield from _images_in(members[name])


def _image(group: Group, name: str) -> Image:
    ome = _ome(group)
    pyramid = ome["multiscales"][0]
    if "coordinateSystems" in pyramid:
        raise FileError(f"{name} is OME-Zarr {ome.get('version')}, but versions up to 0.5 are read.")
    array: Any = group[pyramid["datasets"][0]["path"]]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in pyramid.get("axes", _TYPES)]
    types = [axis.get("type") or _TYPES.get(axis["name"]) for axis in axes]
    space = [index for index, kind in enumerate(types) if kind == "space"]
    space = [index for index in space if index in space[-2:] or array.shape[index] > 1]
    longer = [index for index in range(array.ndim) if index not in space and array.shape[index] > 1]
    time = [index for index in longer if types[index] == "time"]
    others = [index for index in longer if index not in time]
    if len(axes) != array.ndim or len(space) < 2 or len(time) > 1 or len(others) > 1:
        listed = ", ".join(axis["name"] for axis in axes)
        raise DataError(f"{name} has the axes {listed} and the shape {array.shape}, which is not an image.")
    from_array(np.broadcast_to(np.zeros((), array.dtype), array.shape), None, name)  # Checks type and size.

    raster = ZarrRaster.of(name, array, time + space, others[0] if others else None)
    scale, origin = _placement(pyramid, array.ndim)
    unit, factors = _common_unit([axes[index].get("unit") for index in space])
    spacing = tuple((scale[space] * factors).tolist())
    seconds = _SECONDS.get(axes[time[0]].get("unit", "")) if time else None
    channels = ome.get("omero", {}).get("channels", [])
    channels = channels if len(channels) == raster.shape[-1] else []
    names = [channel.get("label") or "" for channel in channels]
    is_rgb = [str(channel.get("color")).upper() for channel in channels] == RGB
    colors = ome.get("image-label", {}).get("colors") or ()
    hidden = [color["label-value"] for color in colors if tuple(color.get("rgba") or ())[3:] == (0,)]
    return Image(
        raster,
        picture=is_rgb and raster.dtype == np.uint8 and all(each.lower() in _RGB_NAMES for each in names),
        frames=bool(time),
        nodata=nodata_values(hidden * raster.shape[-1], raster.dtype) if len(hidden) == 1 else None,
        spacing=spacing if min(spacing) > 0 and (unit or set(spacing) != {1}) else None,
        unit=unit,
        place=ZarrStack(
            version="0.4" if group.metadata.zarr_format == 2 else "0.5",
            origin=tuple((origin[space] * factors).tolist()),
        ),
        name=name,
        band_names=band_names(names),
        frame_interval=float(scale[time[0]] * seconds) if seconds else None,
        omitted=("its label images",) if "labels" in group else (),
    )


def _placement(pyramid: Metadata, n_axes: int) -> tuple[np.ndarray, np.ndarray]:
    """The scale and translation of the full resolution: its own, and then those of the whole pyramid."""
    scale, origin = np.ones(n_axes), np.zeros(n_axes)
    for owner in (pyramid["datasets"][0], pyramid):
        for step in owner.get("coordinateTransformations") or ():
            factor = np.array(step.get("scale", 1))
            scale, origin = scale * factor, origin * factor + step.get("translation", 0)
    return scale, origin


def _common_unit(units: list[str | None]) -> tuple[str | None, np.ndarray]:
    """The unit of the last axis if every axis has one, and the factors that convert each axis to it."""
    known = [LENGTHS[unit] for unit in units if unit in LENGTHS]
    if len(known) < len(units):
        return None, np.ones(len(units))
    return known[-1], np.array([MICROMETERS[unit] / MICROMETERS[known[-1]] for unit in known])
