"""The part of each frame that differs from the one before, which is all that GIF and APNG need to store."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Window, whole
from pixclust.limits import MAX_COLORS


class Patch(NamedTuple):
    """A rectangle of a frame's indices.

    Attributes:
        changed: which of them differ from what is showing; None if all must be stored.
        erased: the rectangle becomes transparent before the next frame.
    """

    indices: np.ndarray
    left: int = 0
    top: int = 0
    changed: np.ndarray | None = None
    erased: bool = False

    def with_holes(self, transparent: int | None) -> np.ndarray | None:
        """The indices with the unchanged ones made `transparent`; None if that gains nothing."""
        if transparent is None or self.changed is None or self.changed.all():
            return None
        return np.where(self.changed, self.indices, np.uint8(transparent))


def transparent_entry(palette: np.ndarray) -> int | None:
    """The first entry of an RGBA palette whose alpha is 0."""
    return None if palette[:, 3].all() else int(palette[:, 3].argmin())


def with_spare_entry(palette: np.ndarray) -> np.ndarray:
    """Add a transparent entry for the pixels that do not change, if there is none and there is room."""
    if palette[:, 3].all() and len(palette) < MAX_COLORS:
        return np.concatenate([palette, np.zeros((1, 4), np.uint8)])
    return palette


def bounding_box(flags: np.ndarray) -> Window | None:
    """The smallest window that holds every true flag; None if there is none."""
    rows = np.flatnonzero(flags.any(axis=1))
    if not len(rows):
        return None
    height = slice(int(rows[0]), int(rows[-1]) + 1)
    columns = np.flatnonzero(flags[height].any(axis=0))
    return height, slice(int(columns[0]), int(columns[-1]) + 1)


def patches(frames: Iterable[np.ndarray], see_through: int | None = None) -> Iterator[Patch]:
    """Yield a patch for each frame: the first whole, and one pixel for a frame that repeats the last.

    In GIF, drawing the index `see_through` leaves what is there. So where a pixel turns to it, the patch
    before grows to cover that pixel and is erased.
    """
    frames = iter(frames)
    frame = next(frames)
    changed, box = np.ones(frame.shape, bool), whole(frame.shape)
    for following in frames:
        showing, vanishing = frame, None
        if see_through is not None:
            vanishing = bounding_box((following == see_through) & (frame != see_through))
        if vanishing:
            sides = zip(box, vanishing, strict=True)
            box = tuple(slice(min(a.start, b.start), max(a.stop, b.stop)) for a, b in sides)
            showing = frame.copy()
            showing[box] = see_through
        yield Patch(frame[box], box[1].start, box[0].start, changed[box], bool(vanishing))
        frame, changed = following, following != showing
        box = bounding_box(changed) or whole((1, 1))
    yield Patch(frame[box], box[1].start, box[0].start, changed[box])
