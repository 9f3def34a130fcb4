"""Bare arrays as images: which axis holds the bands, and whether they are a picture."""

import numbers
import operator
from functools import reduce
from typing import cast

import numpy as np

from pixclust.errors import DataError, OptionError
from pixclust.image.backends.arrays import Arrays
from pixclust.image.image import Image
from pixclust.image.rasters import backend_of
from pixclust.io.source import ChannelAxis

#: A last axis up to this long is taken for channels: gray or RGB, with or without alpha.
_MOST_CHANNELS = 4


def from_array(array: np.ndarray, channel_axis: ChannelAxis, name: str = "the image") -> Image:
    """View a NumPy or Dask array as an image."""
    if array.dtype.kind not in "biuf":
        raise DataError(
            f"{name} holds {array.dtype} values, but pixels must be integers, floats or booleans."
        )
    if 0 in array.shape:
        raise DataError(f"{name} is empty: its shape is {array.shape}.")
    data = channels_last(array, channel_axis, name)
    data, masked = cast(Arrays, backend_of(data)).unmasked(data)
    valid = None if masked is None else ~_in_any_band(masked)
    n_channels = data.shape[-1]
    picture = (n_channels in (1, 3) and data.dtype == np.uint8) or (n_channels == 1 and data.dtype == bool)
    return Image(data, picture=picture, valid=valid, name=name)


def _in_any_band(flags: np.ndarray) -> np.ndarray:
    if flags.shape[-1] > _MOST_CHANNELS:
        return cast(np.ndarray, flags.any(axis=-1))
    # NumPy reduces a short last axis many times more slowly than this.
    return reduce(operator.or_, (flags[..., band] for band in range(flags.shape[-1])))


def channels_last(array: np.ndarray, channel_axis: ChannelAxis, name: str) -> np.ndarray:
    shape = array.shape
    if isinstance(channel_axis, str) and channel_axis == "auto":
        if len(shape) > 3 or (len(shape) == 3 and shape[-1] > _MOST_CHANNELS):
            raise DataError(
                f"Cannot tell which axis of {name}, of shape {shape}, holds the bands. Pass channel_axis=-1 "
                "(--channel-axis -1) if the last, 0 if the first, or None if it is a volume with one band."
            )
        channel_axis = -1 if len(shape) == 3 else None
    if len(shape) - (channel_axis is not None) < 2:
        raise DataError(f"{name} has shape {shape}, but an image needs two axes besides that of its bands.")
    if channel_axis is None:
        return array[..., None]
    if not isinstance(channel_axis, numbers.Integral) or not -len(shape) <= int(channel_axis) < len(shape):
        raise OptionError(
            f'channel_axis must be "auto", None or an axis of the shape {shape}, not {channel_axis!r}.'
        )
    return array if channel_axis in (-1, len(shape) - 1) else np.moveaxis(array, int(channel_axis), -1)


def refuse_channel_axis(channel_axis: ChannelAxis, name: str) -> None:
    if channel_axis != "auto":
        raise OptionError(f"channel_axis is for arrays and .npy files: {name} says what its axes are.")
