"""The part of a raster that a screen shows."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.checks import whole_number
from pixclust.errors import OptionError
from pixclust.explorer.messages import Request
from pixclust.image.image import Raster, Window
from pixclust.image.rasters import cropped
from pixclust.image.reducing import reduced
from pixclust.limits import MAX_SHOWN_PIXELS
from pixclust.runtime.progress import without_stages


class Patch(NamedTuple):
    """Every `step`-th row and column of a window of one plane."""

    window: Window
    step: int

    @classmethod
    def of(cls, shape: tuple[int, ...], asked: Request) -> "Patch":
        """From a plane's number, a corner, a size and a step."""
        *leading, height, width = shape
        plane = whole_number("plane", asked.get("plane"), 0, math.prod(leading) - 1)
        window = [slice(int(index), int(index) + 1) for index in np.unravel_index(plane, leading or [1])]
        for corner, size, length in (("y", "height", height), ("x", "width", width)):
            start = whole_number(corner, asked.get(corner), 0, length - 1)
            window.append(slice(start, start + whole_number(size, asked.get(size, 1), 1, length - start)))
        step = whole_number("step", asked.get("step", 1), 1)
        if math.prod(-((part.start - part.stop) // step) for part in window) > MAX_SHOWN_PIXELS:
            raise OptionError(f"The explorer shows at most {MAX_SHOWN_PIXELS:,} pixels at once.")
        return cls(tuple(window[-len(shape) :]), step)

    def cut(self, raster: Raster) -> np.ndarray:
        """The patch of a raster, as (rows, columns, ...)."""
        with without_stages():  # Or the terminal would say that a file is being written.
            return reduced(cropped(raster, self.window), (0,) * (len(self.window) - 2), self.step)
