"""Animations, decoded a frame at a time so that memory does not grow with their length."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError
from pixclust.image.image import Image, Timing, Window, whole
from pixclust.io.source import Source, decoding
from pixclust.runtime.process import fork_safe_lock
from pixclust.runtime.threads import thread_count

#: Starts from the beginning, and yields each frame as shown, with alpha, and its milliseconds.
Player = Callable[[], Iterator[tuple[np.ndarray, float]]]

#: Yields the content of each of the files that follow one another in a source.
Splitter = Callable[[Source], Iterator[bytes]]

#: Recent frames are kept up to this size, so that a short animation is decoded only once.
_KEPT_BYTES = 16 << 20


def read_animation(source: Source, play: Player, plays: int) -> Image:
    """Play the animation once, to check it and learn its timing and whether it is ever transparent."""
    durations: list[float] = []
    kept: dict[int, np.ndarray] = {}
    alpha = False
    for index, (frame, duration) in enumerate(play()):
        if source.min_side:
            return Image(frame, picture=True, alpha=True, name=source.name)
        durations.append(duration)
        alpha = alpha or bool(frame[..., -1].min() < white_level(frame.dtype))
        _keep(kept, index, frame)
    if len(durations) == 1:
        return Image(frame, picture=True, alpha=True, name=source.name)
    shape = (len(durations), *frame.shape[:-1], frame.shape[-1] - (not alpha))
    data = Frames(source.name, play, shape, frame.dtype, kept)
    timing = Timing(tuple(durations), plays)
    return Image(data, picture=True, alpha=alpha, frames=True, timing=timing, name=source.name)


def read_sequence(source: Source, kind: str, split: Splitter, read: Callable[[Source], Image]) -> Image:
    """Files of a `kind` that follow one another, as through a pipe, are frames with no timing."""
    play = partial(_play_sequence, source.held(), kind, split, read)
    return replace(read_animation(source, play, 0), timing=None)


def _play_sequence(
    source: Source, kind: str, split: Splitter, read: Callable[[Source], Image]
) -> Iterator[tuple[np.ndarray, float]]:
    first = None
    for content in split(source):
        image = read(replace(source, file=content))
        first = first or image
        is_still = image.picture and len(image.shape) == 2 and not image.place
        if not is_still or (image.shape, image.dtype) != (first.shape, first.dtype):
            raise DataError(
                f"{source.name} holds several {kind} files, which are not still pictures of one size and "
                "depth. Give them as separate files."
            )
        pixels = np.asarray(image.data[whole(image.shape)])
        frame = np.full((*image.shape, 4), white_level(image.dtype), image.dtype)
        frame[..., :3] = pixels[..., : image.n_bands]
        if image.alpha:
            frame[..., 3] = pixels[..., -1]
        yield frame, 0


class Frames:
    """A raster of frames that each depend on the one before. Fast if they are asked for nearly in order."""

    def __init__(
        self, name: str, play: Player, shape: tuple[int, ...], dtype: np.dtype, kept: dict[int, np.ndarray]
    ) -> None:
        self.shape, self.dtype, self.tile_shape = shape, dtype, (1, *shape[1:-1])
        self._name, self._play, self._kept = name, play, kept
        self._lock = fork_safe_lock()
        self._player: Iterator[tuple[np.ndarray, float]] = iter(())
        self._next = shape[0]

    def __reduce__(self) -> tuple[object, ...]:
        return Frames, (self._name, self._play, self.shape, self.dtype, {})

    def __getitem__(self, window: Window) -> np.ndarray:
        part = (*(window[1:] or whole(self.shape[1:-1])), slice(self.shape[-1]))
        with self._lock, decoding(self._name):
            frames = [self._frame(index)[part] for index in range(window[0].start, window[0].stop)]
        return frames[0][None] if len(frames) == 1 else np.stack(frames)

    def _frame(self, index: int) -> np.ndarray:
        if index not in self._kept:
            # If decoding is interrupted, the next call starts afresh.
            start, self._next = self._next, self.shape[0]
            if index < start:
                self._player, start = self._play(), 0
            for position in range(start, index + 1):
                _keep(self._kept, position, next(self._player)[0])
            self._next = index + 1
        return self._kept[index]


def _keep(kept: dict[int, np.ndarray], index: int, frame: np.ndarray) -> None:
    kept.pop(index, None)
    kept[index] = frame
    while len(kept) > max(2 * thread_count(), _KEPT_BYTES // frame.nbytes):
        del kept[next(iter(kept))]
