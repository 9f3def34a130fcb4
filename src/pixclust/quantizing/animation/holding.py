"""Mapping frames so that what stands still does not flicker."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image, Window, whole
from pixclust.io.formats.changes import bounding_box
from pixclust.pipeline.pictures import BLACK, WHITE, count_frames, packed_frames
from pixclust.quantizing.dithering.ordered import PATTERN_SIDE
from pixclust.quantizing.mapping import Mapper
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, load, splat, store, where
from pixclust.runtime.progress import report
from pixclust.runtime.threads import parallel_stream

#: A dithered pixel keeps its entry until a channel has drifted more than this many levels, as video noise
#: would otherwise stir the pattern in every frame. One that turns pure black or white is always mapped again.
STILL_LEVELS = 2


class _Change(NamedTuple):
    """The packed pixels of a window of a frame, and which of them are to be mapped again."""

    box: Window
    pixels: np.ndarray
    changed: np.ndarray | bool


def mapped_frames(image: Image, mapper: Mapper) -> Iterator[np.ndarray]:
    """Yield the indices of each frame. Only the pixels that changed are mapped again."""
    changes = _changes(packed_frames(image), 0 if mapper.dither == "none" else STILL_LEVELS)
    indices = np.empty(image.shape[-2:], np.uint8)
    mapped = parallel_stream(lambda change: (change, mapper.indices(change.pixels)), changes, indices.size)
    for done, (change, fresh) in enumerate(mapped, 1):
        indices = indices.copy()
        np.copyto(indices[change.box], fresh, where=change.changed)
        report("Quantizing", done, count_frames(image))
        yield indices


def _changes(frames: Iterator[np.ndarray], tolerance: int) -> Iterator[_Change]:
    shown = next(frames)
    yield _Change(whole(shown.shape), shown.copy(), True)
    for frame in frames:
        changed = changed_pixels(frame, shown, tolerance)
        sides = bounding_box(changed) or whole((1, 1))
        box = tuple(slice(side.start - side.start % PATTERN_SIDE, side.stop) for side in sides)
        yield _Change(box, np.ascontiguousarray(frame[box]), changed[box].copy())


def changed_pixels(frame: np.ndarray, shown: np.ndarray, tolerance: int) -> np.ndarray:
    """Flag the pixels that differ from those last mapped, and bring `shown` up to date there."""
    changed = np.empty(frame.shape, bool)
    _note_changes(frame.reshape(-1), tolerance, shown.reshape(-1), changed.reshape(-1).view(np.uint8))
    return changed


@kernel
def _note_changes(frame: np.ndarray, tolerance: int, shown: np.ndarray, changed: np.ndarray) -> None:
    for start in range(0, len(frame), LANES):
        new, old = load(frame, start), load(shown, start)
        drift = splat(np.int32(0))
        for channel in range(3):
            gap = cast(new >> 8 * channel & 255, np.int32) - cast(old >> 8 * channel & 255, np.int32)
            drift = max(drift, max(gap, 0 - gap))
        moved = (drift > tolerance) | (new >> 24 != old >> 24)
        moved |= (new != old) & ((new == BLACK) | (new == WHITE))
        store(shown, start, where(moved, new, old))
        store(changed, start, moved)
