"""The frames of an animated GIF, read back from its file.

The result's own indices do not show that file: a filmed clip gets a palette for each scene, and the frames
that are too short for GIF are left out.
"""

import functools
from typing import NamedTuple, cast

import numpy as np

from pixclust.image.image import Timing
from pixclust.image.rasters import load, take_plane
from pixclust.io.reading import read
from pixclust.pipeline.pictures import among, count_frames, distinct, packed, unpacked
from pixclust.quantizing.result import Quantized

#: Frames are kept for what is on the screen and for what is about to replace it.
_KEPT_FRAMES = 2


class Frame(NamedTuple):
    """(height, width) `indices` into an (n, 3) or (n, 4) `palette`."""

    indices: np.ndarray
    palette: np.ndarray


class Playback:
    """`frame(number)` is what the GIF shows while that frame of the original would."""

    def __init__(self, result: Quantized, gif: bytes) -> None:
        self._result, self._gif = result, read(gif)
        self.frame = functools.lru_cache(_KEPT_FRAMES)(self._frame)

    def _frame(self, number: int) -> Frame:
        gif, palette = self._gif, self._result.palette
        pixels = load(take_plane(gif.data, self._in_gif(number), 3) if gif.frames else gif.data, 2)
        colors = packed(pixels.reshape(-1, pixels.shape[-1])).reshape(pixels.shape[:2])
        entries, used = packed(palette), distinct(colors.ravel())
        if not among(used, entries).all():
            entries, palette = used, unpacked(used)
        order = entries.argsort().astype(np.min_scalar_type(len(entries) - 1))
        return Frame(order[entries.searchsorted(colors, sorter=order)], palette)

    def _in_gif(self, number: int) -> int:
        if count_frames(self._gif) == count_frames(self._result.image):
            return number
        durations = cast(Timing, self._result.timing).durations
        middle = sum(durations[:number]) + durations[number] / 2
        return int(np.cumsum(cast(Timing, self._gif.timing).durations[:-1]).searchsorted(middle))
