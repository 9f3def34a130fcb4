"""Which frames of a clip to read, and how large: the `fps`, `start`, `end` and `width` of `read`."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.checks import number, whole_number
from pixclust.errors import DataError, OptionError

#: Times this close, in seconds, are the same moment. Matroska rounds its times to milliseconds.
SAME_TIME = 0.00075

#: No format of animation plays this many frames a second.
_FPS_BOUND = 1000


class Excerpt(NamedTuple):
    """Frames a second, the seconds from the clip's beginning to start and end at, and a width in pixels."""

    fps: float | None = None
    start: float | None = None
    end: float | None = None
    width: int | None = None

    @classmethod
    def of(cls, fps: object, start: object, end: object, width: object) -> "Excerpt":
        """Check the options."""
        excerpt = cls(
            None if fps is None else number("fps", fps, 0, _FPS_BOUND, above=True),
            None if start is None else number("start", start),
            None if end is None else number("end", end, above=True),
            None if width is None else whole_number("width", width, 1),
        )
        if excerpt.start and excerpt.end and excerpt.end <= excerpt.start:
            raise OptionError(f"end must come after start, but they are {end} and {start} seconds.")
        return excerpt

    @property
    def is_timed(self) -> bool:
        return (self.fps, self.start, self.end) != (None, None, None)

    def shape(self, height: float, width: float) -> tuple[int, int]:
        """The rows and columns that a picture of these proportions gets."""
        scale = self.width / width if self.width else 1
        return max(1, round(height * scale)), max(1, round(width * scale))

    def frames(self, times: np.ndarray, length: float, name: str) -> tuple[np.ndarray, tuple[float, ...]]:
        """Which frames to show, and for how many milliseconds each.

        `times` are the rising seconds at which the frames appear, and `length` is when the last one ends.
        """
        start, end = self.start or 0.0, min(self.end or length, length)
        if start and start >= length - SAME_TIME:
            raise DataError(f"{name} lasts {length:g} seconds, so it cannot start at {start:g}.")
        if self.fps:
            moments = start + np.arange(max(1, math.floor((end - start) * self.fps + 0.5))) / self.fps
        else:
            moments = np.append(start, times[(times > start + SAME_TIME) & (times < end - SAME_TIME)])
        shown = np.maximum(times.searchsorted(moments + SAME_TIME) - 1, 0)
        return shown, tuple((1000 * np.diff(moments, append=end)).round(6).tolist())
