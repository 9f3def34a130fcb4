"""NumPy's own format."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pixclust.image.image import Image, Window
from pixclust.image.rasters import IN_MEMORY_BYTES, Lazy, slabs
from pixclust.io.arrays import channels_last, from_array
from pixclust.io.formats.table import Data
from pixclust.io.source import ChannelAxis, Source


def read_npy(source: Source) -> Image:
    """A small file is read whole: touching the map of a file that was since rewritten kills the process.

    A large one is mapped anew for each window, so that neither the process nor a pickle comes to hold it.
    """
    channel_axis = source.channel_axis
    if isinstance(source.file, bytes):
        return from_array(np.load(source.open()), channel_axis, source.name)
    mapped = np.load(source.file, mmap_mode="r")  # Fails if the file is shorter than it declares.
    if mapped.nbytes <= IN_MEMORY_BYTES:
        return from_array(np.load(source.file), channel_axis, source.name)
    image = from_array(mapped, channel_axis, source.name)
    fetch = partial(_copy_window, source.file, channel_axis)
    return replace(image, data=Lazy(image.data.shape, image.dtype, None, fetch))


def _copy_window(path: Path, channel_axis: ChannelAxis, window: Window) -> np.ndarray:
    return np.array(channels_last(np.load(path, mmap_mode="r"), channel_axis, path.name)[window])


def write_npy(stream: BinaryIO, data: Data) -> None:
    """A rendering in gray gets no channel axis."""
    raster = data.raster
    shape = raster.shape[:-1] if data.rendered and raster.shape[-1] == 1 else raster.shape
    header = {"descr": raster.dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(stream, header)
    for slab in slabs(raster, len(data.like.shape)):
        stream.write(np.ascontiguousarray(slab).data)
