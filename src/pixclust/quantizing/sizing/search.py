"""Finding the finest of some ever coarser results whose file is within a number of bytes."""

import math
import os
import tempfile
from collections.abc import Callable
from typing import BinaryIO, Generic, TypeVar, cast

from pixclust.errors import DataError
from pixclust.image.image import Image

T = TypeVar("T")

#: A narrower picture than this is not worth suggesting.
_NARROWEST = 16

#: A file that takes this fraction of the bytes allowed looks no worse than one that takes them all.
_CLOSE_ENOUGH = 0.97


class Trials(Generic[T]):
    """Writes candidates to learn their sizes, and keeps the last file that has at most `size` bytes."""

    def __init__(self, size: int, write: Callable[[T, BinaryIO], None]) -> None:
        self._size, self._write = size, write
        self._best: tuple[T, bytes] | None = None
        self._smallest = math.inf

    def measure(self, candidate: T) -> int:
        with tempfile.SpooledTemporaryFile(self._size) as stream:
            self._write(candidate, cast(BinaryIO, stream))
            n_bytes = stream.seek(0, os.SEEK_END)
            # The search tries only finer steps after one that fits.
            if n_bytes <= self._size:
                stream.seek(0)
                self._best = candidate, stream.read()
        self._smallest = min(self._smallest, n_bytes)
        return n_bytes

    def best(self, image: Image, format: str) -> tuple[T, bytes]:
        """The candidate and its file. If none fits, raise an error that says what to change in `image`."""
        if self._best:
            return self._best
        # Bytes go about with the number of pixels, but a smaller picture has more detail in each.
        width = int(image.shape[-1] * (self._size / self._smallest) ** 0.6)
        remedies = [
            f"a width of {width} or less (--width {width})" if width >= _NARROWEST else "a larger size"
        ]
        if image.frames:
            remedies += ["fewer frames a second (--fps)", "a shorter part (--start, --end)"]
        elif format != "png":
            remedies += ["PNG"]
        raise DataError(
            f"{image.name} cannot fit in {self._size:,} bytes: its smallest {format.upper()} takes "
            f"{self._smallest:,}. Try {', or '.join(remedies)}."
        )


def search(measure: Callable[[int], int], n_steps: int, first: int, size: int) -> None:
    """Call `measure`, which gives a step's bytes, until it has had about the finest step within `size`, or
    the last. Step 0 takes `first` bytes, which is too many.

    The logarithm of the bytes falls about evenly with the step, so the next step is found by interpolation.
    """
    aim = math.log(size * (1 + _CLOSE_ENOUGH) / 2)
    low, high = 0, n_steps + 1
    # Until a step fits, the last is taken to give a fifth of the bytes.
    above, below = math.log(first) - aim, min(math.log(first / 5) - aim, -1e-3)
    has_fitted = None
    while high - low > 1:
        number = min(max(round(low + (high - low) * above / (above - below)), low + 1), high - 1)
        n_bytes = measure(number)
        fits = n_bytes <= size
        if fits and n_bytes >= _CLOSE_ENOUGH * size:
            return
        # An end that stays twice counts for half, or the other would creep up on the answer.
        weight = 0.5 if fits == has_fitted else 1
        if fits:
            high, above, below = number, above * weight, math.log(n_bytes) - aim
        else:
            low, above, below = number, math.log(n_bytes) - aim, below * weight
        has_fitted = fits
