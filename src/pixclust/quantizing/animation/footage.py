"""Opaque frames to GIF's codes, with a palette for each scene and some error traded for bytes."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image, whole
from pixclust.io.formats.changes import bounding_box
from pixclust.io.formats.gif import CodedFrame
from pixclust.pipeline.pictures import BLACK, WHITE, among, packed_frames
from pixclust.quantizing.animation.holding import STILL_LEVELS, changed_pixels
from pixclust.quantizing.animation.lzw import ROW_ITEMS, Coding, Screen, Step, draw
from pixclust.quantizing.animation.scenes import Scene
from pixclust.quantizing.dithering.fixed import FixedColors
from pixclust.quantizing.dithering.step import FAR, Entries
from pixclust.quantizing.space import PaletteSpace
from pixclust.runtime.progress import report
from pixclust.runtime.threads import parallel_map

#: See `Coding.tolerance`. Black and white are 1 apart.
DEFAULT_TOLERANCE = 2e-4

#: A thread draws about this many pixels of a frame. Each part starts a new dictionary, which costs bytes.
_PART_PIXELS = 80_000


class Footage(NamedTuple):
    """How the frames of a clip are drawn: with the palettes of its `scenes`, or the one for the `whole`.

    `tolerance` and `strength` are those of `Coding`.
    """

    whole: Scene
    scenes: Sequence[Scene]
    space: str
    strength: float
    tolerance: float = DEFAULT_TOLERANCE

    def indices(self, image: Image) -> Iterator[np.ndarray]:
        """Yield what each frame shows, as indices into the palette for the whole."""
        drawn = self._replace(scenes=[self.whole])._drawn(image, [True] * image.shape[0])
        return (screen.indices.copy() for _, screen in drawn)

    def coded(self, image: Image, kept: Sequence[bool]) -> Iterator[CodedFrame]:
        """Yield the frames that are `kept`."""
        return (frame for frame, _ in self._drawn(image, kept))

    def _drawn(self, image: Image, kept: Sequence[bool]) -> Iterator[tuple[CodedFrame, Screen]]:
        shape, starts = image.shape[1:], [scene.start for scene in self.scenes]
        screen = Screen(np.full((*shape, 3), FAR, np.float32), np.zeros(shape, np.uint8))
        steps = _steps(compress(packed_frames(image), kept))
        step, scene = next(steps), None
        for number in np.flatnonzero(kept).tolist():
            if scene is not (due := self.scenes[bisect_right(starts, number) - 1]):
                scene, coding = due, self._coding(due)
            rows, columns = bounding_box(step.changed) or whole((1, 1))
            n_rows = rows.stop - rows.start
            n_parts = np.clip(n_rows * (columns.stop - columns.start) // _PART_PIXELS, 1, n_rows)
            tops = np.linspace(rows.start, rows.stop, n_parts + 1).astype(int).tolist()
            boxes = zip(tops, tops[1:], repeat(columns.start), repeat(columns.stop))
            tasks: list[Callable] = [partial(_codes, step, box, coding, screen) for box in boxes]
            # The next frame is decoded while this one is drawn.
            tasks.append(partial(next, steps, None))
            *parts, step = parallel_map(lambda task: task(), tasks)
            yield CodedFrame(parts, (rows, columns), due.shown), screen
            report("Quantizing", number + 1, len(kept))

    def _coding(self, scene: Scene) -> Coding:
        space, k = PaletteSpace.named(self.space, False), len(scene.colors)
        values, groups, _ = Entries.of(scene.colors, space, 0).codebook
        solids = np.concatenate([scene.solids, scene.colors[among(scene.colors, np.array([BLACK, WHITE]))]])
        # No pixel is transparent, so that color only keeps the table from being empty.
        solids = np.append(solids, np.uint32(0))
        nearest = np.square(space.values(solids)[:, None] - values).sum(axis=2).argmin(axis=1)
        tolerance, strength = np.float32(self.tolerance), np.float32(self.strength)
        depth = max(2, k.bit_length())
        return Coding(
            space.optics, values, groups, k, depth, FixedColors.of(solids, nearest), tolerance, strength
        )


def _steps(frames: Iterator[np.ndarray]) -> Iterator[Step]:
    frame = next(frames)
    mapped, changed = frame.copy(), np.ones(frame.shape, np.uint8)
    for following in frames:
        changing = changed_pixels(following, mapped, STILL_LEVELS).view(np.uint8)
        yield Step(frame, changed, changing)
        frame, changed = following, changing
    yield Step(frame, changed, changed)


def _codes(step: Step, box: tuple[int, int, int, int], coding: Coding, screen: Screen) -> np.ndarray:
    top, bottom, left, right = box
    row, errors = np.empty((ROW_ITEMS, right - left), np.float32), np.zeros((3, right - left + 2), np.float32)
    # At worst each pixel takes a code, and the dictionary's resets a few more.
    codes = np.empty(2 * (bottom - top) * (right - left), np.uint16)
    return codes[: draw(step, box, coding, screen, row, errors, codes)]
