"""The part of a raster that a screen shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.checks import whole_number
from pixclust.errors import OptionError
from pixclust.explorer.messages import Request
from pixclust.explorer.slicing import Slicing
from pixclust.image.image import Raster, Window
from pixclust.image.rasters import cropped, load
from pixclust.image.reducing import reduced
from pixclust.limits import MAX_SHOWN_PIXELS
from pixclust.runtime.progress import without_stages


class Patch(NamedTuple):
    """Every `step`-th row and column of a window of one plane."""

    slicing: Slicing
    window: Window
    step: int

    @classmethod
    def of(cls, slicings: Sequence[Slicing], asked: Request) -> "Patch":
        """From the numbers of a slicing and a plane, and a corner, a size and a step on the screen."""
        slicing, step = chosen(slicings, asked), whole_number("step", asked.get("step", 1), 1)
        first, last, n_pixels = [], [], 1
        for corner, size, length in zip("xy", ("width", "height"), slicing.size, strict=True):
            start = whole_number(corner, asked.get(corner), 0, length - 1)
            taken = range(start, start + whole_number(size, asked.get(size, 1), 1, length - start), step)
            first.append(taken[0])
            last.append(taken[-1])
            n_pixels *= len(taken)
        if n_pixels > MAX_SHOWN_PIXELS:
            raise OptionError(f"The explorer shows at most {MAX_SHOWN_PIXELS:,} pixels at once.")
        ends = zip(*(slicing.position(asked.get("plane"), *end) for end in (first, last)), strict=True)
        return cls(slicing, tuple(slice(int(min(pair)), int(max(pair)) + 1) for pair in ends), step)

    def cut(self, raster: Raster) -> np.ndarray:
        """The patch of a raster, as (rows, columns, ...) on the screen."""
        n_axes, down, across = len(self.window), self.slicing.down, self.slicing.across
        with without_stages():  # Or the terminal would say that a file is being written.
            if min(shown := self.slicing.numbers) == n_axes - 2:
                plane = reduced(cropped(raster, self.window), (0,) * (n_axes - 2), self.step)
            else:
                steps = tuple(slice(None, None, self.step) if axis in shown else 0 for axis in range(n_axes))
                plane = load(raster, n_axes, self.window)[steps]
        plane = plane.swapaxes(0, 1) if across.number < down.number else plane
        return np.ascontiguousarray(
            plane[:: -1 if down.is_reversed else 1, :: -1 if across.is_reversed else 1]
        )


def chosen(slicings: Sequence[Slicing], asked: Request) -> Slicing:
    """The slicing that a patch or a stroke names."""
    return slicings[whole_number("slicing", asked.get("slicing", 0), 0, len(slicings) - 1)]
