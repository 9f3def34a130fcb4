"""Noticing that the array behind a result has changed since the result was made, without copying it."""

import zlib

import numpy as np

from pixclust.image.blocks import as_block, pick
from pixclust.image.image import Window, windows
from pixclust.image.rasters import WINDOW_PIXELS
from pixclust.image.scene import Scene
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, load, splat, store
from pixclust.runtime.threads import parallel_map

#: A spot check looks at this many pixels, which takes a few microseconds.
_SPOTS = 509


def checksum(scene: Scene, complete: bool) -> int:
    """Of the pixels and masks that are arrays in memory: all of their values if `complete`, or else a few."""
    arrays = [mask[..., None] for mask in scene.masks if isinstance(mask, np.ndarray)]
    arrays += [scene.image.data] if isinstance(scene.image.data, np.ndarray) else []
    if not arrays:
        return 0
    if not complete:
        spots = np.arange(_SPOTS) * scene.image.size // _SPOTS
        return zlib.crc32(b"".join(pick(array, spots).tobytes() for array in arrays))

    def sums_of(window: Window) -> bytes:
        sums = np.empty((len(arrays), 2, LANES), np.uint32)
        for array, own in zip(arrays, sums, strict=True):
            _fletcher(as_block(array[window]).flat.view(np.uint8), own)
        return sums.tobytes()

    return zlib.crc32(b"".join(parallel_map(sums_of, windows(scene.image.shape, WINDOW_PIXELS))))


@kernel
def _fletcher(data: np.ndarray, sums: np.ndarray) -> None:
    """Fletcher's checksum in each lane: the sum of the bytes, and the sum of those sums, which sees order."""
    plain = weighted = splat(np.uint32(0))
    for start in range(0, len(data), LANES):
        plain += cast(load(data, start), np.uint32)
        weighted += plain
    store(sums, 0, plain)
    store(sums, 1, weighted)
