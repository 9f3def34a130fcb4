"""Mapping frames so that what stands still does not flicker."""

from collections.abc import Iterator

import numpy as np

from pixclust.image.changes import bounding_box
from pixclust.image.image import Image
from pixclust.quantizing.mapping import PATTERN_SIDE, Mapper
from pixclust.quantizing.pictures import count_frames, packed_frames
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, load, splat, store, where
from pixclust.runtime.progress import report

#: A dithered pixel keeps its entry until a channel has drifted more than this many levels, as video noise
#: would otherwise stir the pattern in every frame.
_STILL_LEVELS = 2


def mapped_frames(image: Image, mapper: Mapper) -> Iterator[np.ndarray]:
    """Yield the indices of each frame. Only the pixels that changed are mapped again."""
    frames = packed_frames(image)
    shown = next(frames)
    indices = mapper.indices(shown)
    yield indices
    tolerance = 0 if mapper.dither == "none" else _STILL_LEVELS
    for done, frame in enumerate(frames, 2):
        changed = np.empty(frame.shape, bool)
        _note_changes(frame.reshape(-1), tolerance, shown.reshape(-1), changed.reshape(-1).view(np.uint8))
        if box := bounding_box(changed):
            box = tuple(slice(side.start - side.start % PATTERN_SIDE, side.stop) for side in box)
            indices = indices.copy()
            np.copyto(indices[box], mapper.indices(frame[box]), where=changed[box])
        report("Quantizing", done, count_frames(image))
        yield indices


@kernel
def _note_changes(frame: np.ndarray, tolerance: int, shown: np.ndarray, changed: np.ndarray) -> None:
    """Flag the pixels that differ from those last mapped, and bring `shown` up to date there."""
    for start in range(0, len(frame), LANES):
        new, old = load(frame, start), load(shown, start)
        drift = splat(np.int32(0))
        for channel in range(3):
            gap = cast(new >> 8 * channel & 255, np.int32) - cast(old >> 8 * channel & 255, np.int32)
            drift = max(drift, max(gap, 0 - gap))
        moved = (drift > tolerance) | (new >> 24 != old >> 24)
        store(shown, start, where(moved, new, old))
        store(changed, start, moved)
