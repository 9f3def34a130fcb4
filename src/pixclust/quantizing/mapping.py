"""From pixels to indices into a palette: the nearest entry, error diffusion, or ordered dithering."""

from dataclasses import dataclass

import numpy as np

from pixclust.pipeline.pictures import OPAQUE, hardened
from pixclust.quantizing.dithering import SLOPE, WORK_ROWS, Entries, FixedColors, choose, look_up
from pixclust.quantizing.options import FEW_COLORS
from pixclust.quantizing.space import PaletteSpace
from pixclust.quantizing.tones import Tones
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    fma,
    highest,
    lane_numbers,
    load,
    scratch,
    splat,
    store,
    take,
    where,
)
from pixclust.runtime.threads import parallel_map

#: The rows that one thread diffuses.
_BAND_ROWS = 768
#: The first of those overlap the band above and are not written. They build up error, so that no seam shows.
_LEAD_ROWS = 128

#: The pixels that one thread maps without dithering.
_RUN_PIXELS = 1 << 17

#: Room for the errors that each lane passes to the next, after the one that the first lane receives.
_HANDED = LANES + 1

#: A gradient is noiseless while the mean second difference along its row is below this many levels, which
#: rounding alone can cause. At twice as many it is noisy.
_NOISE_LEVELS = 0.65
#: One pixel counts in that mean for this many levels at most, so that a shadow is known soon after an edge.
_MOST_BEND = 3
#: The weight of the newest pixel in the running means of the second difference and of the slope.
_BEND_RATE, _SLOPE_RATE = 0.25, 0.5

#: The side of the ordered pattern, and the rows that a thread takes.
PATTERN_SIDE = 8
_STRIP_ROWS = 2 * PATTERN_SIDE

#: The fewest and the most entries that ordered dithering chooses for one pixel, and then picks from.
_SHORTEST_MIXTURE, _LONGEST_MIXTURE = 8, 64
#: That number times the palette's size is about this: fewer entries need more steps between them.
_MIXING_WORK = 512

#: The fraction of a choice's error that is fed into the pixel's next choice. All of it would overshoot.
_MIXING_GAIN = 0.5


def _pattern(k: int) -> np.ndarray:
    """Bayer's matrix as ranks in the mixture for `k` entries, each row repeated to fill the lanes."""
    ranks = np.zeros((1, 1), int)
    while len(ranks) < PATTERN_SIDE:
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    length = np.clip(_MIXING_WORK >> (k - 1).bit_length(), _SHORTEST_MIXTURE, _LONGEST_MIXTURE)
    return np.tile(ranks * length // ranks.size, LANES // PATTERN_SIDE).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Mapper:
    """A palette and the way that pixels are mapped to it.

    Attributes:
        order: int32, the place in the palette of each of `entries`.
        hard: the palette has no partial opacity, so pixels are first made opaque or transparent.
        tones: a curve that pixels go through before they are mapped.
    """

    dither: str
    entries: Entries
    order: np.ndarray
    fixed: FixedColors
    hard: bool
    tones: Tones | None = None

    @classmethod
    def of(
        cls,
        colors: np.ndarray,
        space: PaletteSpace,
        dither: str,
        strength: float,
        solids: np.ndarray,
        slack: float,
        full_hue: bool = False,
    ) -> "Mapper":
        """For the palette of these packed `colors`. They and the `solids` are never dithered."""
        hard = space.alpha and np.array_equal(hardened(colors), colors)
        order = np.arange(len(colors), dtype=np.int32)
        nearest = cls("none", Entries.of(colors, space, 0), order, FixedColors.of(colors, order), hard)
        if dither == "none":
            return nearest
        theirs = nearest.indices(solids[None])[0]
        fixed = FixedColors.of(np.concatenate([colors, solids]), np.concatenate([order, theirs]))
        gain = 1.0
        if dither == "ordered":
            order = order[nearest.entries.codebook.rows[:, 0].argsort(kind="stable")]
            # With a lower gain, more of the error must be carried for it to build up as far.
            gain, strength, slack = _MIXING_GAIN, strength / (strength + _MIXING_GAIN * (1 - strength)), 0
        return cls(
            dither, Entries.of(colors[order], space, strength, gain, slack, full_hue), order, fixed, hard
        )

    def indices(self, frame: np.ndarray) -> np.ndarray:
        """The uint8 indices of (height, width) packed pixels."""
        frame = np.ascontiguousarray(self._hardened(frame) if self.hard else frame)
        frame = self.tones.applied(frame) if self.tones else frame
        out = np.empty(frame.shape, np.uint8)
        height, width = frame.shape

        def nearest(start: int) -> None:
            run = slice(start, start + _RUN_PIXELS)
            _nearest(frame.reshape(-1)[run], self.entries, self.fixed, out.reshape(-1)[run])

        def ordered(top: int) -> None:
            rows = slice(top, top + _STRIP_ROWS)
            _ordered(frame[rows], self.entries, self.fixed, self.order, _pattern(len(self.order)), out[rows])

        def diffuse(top: int) -> None:
            rows, below = slice(top, top + _BAND_ROWS), np.zeros((4, width), np.float32)
            _diffuse(
                frame[rows].reshape(-1), _LEAD_ROWS * (top > 0), self.entries, self.fixed, below, out[rows]
            )

        if self.dither == "none":
            parallel_map(nearest, range(0, frame.size, _RUN_PIXELS))
        elif self.dither == "ordered":
            parallel_map(ordered, range(0, height, _STRIP_ROWS))
        else:
            parallel_map(diffuse, range(0, max(1, height - _LEAD_ROWS), _BAND_ROWS - _LEAD_ROWS))
        return out

    def _hardened(self, frame: np.ndarray) -> np.ndarray:
        """Where nothing is transparent, a faint pixel is best drawn in its own color."""
        return hardened(frame) if self.entries.light[3].min() == 0 else frame | OPAQUE


@kernel
def _nearest(pixels: np.ndarray, entries: Entries, fixed: FixedColors, out: np.ndarray) -> None:
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    labels = scratch(LANES, np.int32)
    for band in range(4):
        store(errors, band, splat(np.float32(0)))
    for start in range(0, len(pixels), LANES):
        known, label = look_up(load(pixels, start), fixed)
        if bitmask(~known):
            choose(pixels[start:], errors, entries, work, labels)
            label = where(known, label, load(labels, 0))
        store(out, start, label)


@kernel
def _diffuse(
    pixels: np.ndarray, lead: int, entries: Entries, fixed: FixedColors, below: np.ndarray, out: np.ndarray
) -> None:
    """Floyd-Steinberg, with a row in each lane. Each trails the one above by the two pixels it waits for.

    The first `lead` rows are not written. `below` takes the error from each strip of rows to the next.
    """
    height, width = out.shape
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    colors, labels = scratch(LANES, np.uint32), scratch(LANES, np.int32)
    # For each band of light, what is gathered so far for the pixels below and below right.
    pending, handed = scratch((8, LANES), np.float32), scratch(_HANDED, np.float32)
    level = left_level = bend = slope = splat(np.float32(0))
    left = two_left = three_left = four_left = splat(np.int32(0))
    for top in range(0, height, LANES):
        n_rows = min(LANES, height - top)
        starts = cast(min(lane_numbers(), n_rows - 1) + top, np.int64) * width
        for band in range(4):
            store(errors, band, where(lane_numbers() == 0, splat(below[band, 0]), 0))
            store(pending, band, splat(np.float32(0)))
            store(pending, 4 + band, splat(np.float32(0)))
        for step in range(width + 2 * n_rows - 1):
            column = step - 2 * lane_numbers()
            inside = min(max(column, 0), width - 1)
            color = take(pixels, starts + cast(inside, np.int64))
            known, label = look_up(color, fixed)
            level, left_level, two_left_level = _level(color), level, left_level
            # The pixel above is the one that the lane before had two steps ago.
            store(handed, 0, _level(splat(pixels[max(top - 1, 0) * width + min(step, width - 1)])))
            store(handed, 1, two_left_level)
            slope += (abs(level - left_level) + abs(level - load(handed, 0)) - slope) * _SLOPE_RATE
            bend += (min(abs(level - 2 * left_level + two_left_level), _MOST_BEND) - bend) * _BEND_RATE
            free = ~known & (column == inside)
            if bitmask(free):
                store(colors, 0, color)
                # Few entries lie far apart, and a dot repeated at every other pixel would show as a dash.
                store(labels, 0, four_left if len(entries.slack) <= FEW_COLORS else two_left)
                store(work, SLOPE, slope * min(max(2 - bend * (1 / _NOISE_LEVELS), 0), 1))
                choose(colors, errors, entries, work, labels)
                label = where(known, label, load(labels, 0))
            left, two_left, three_left, four_left = label, left, two_left, three_left
            store(labels, 0, label)
            for lane in range(max(0, (step - width + 2) // 2, lead - top), min(n_rows, step // 2 + 1)):
                out[np.uint64(top + lane), np.uint64(step - 2 * lane)] = labels[np.uint64(lane)]
            for band in range(4):
                error = where(free, load(errors, band), 0)
                handed[0] = below[band, min(step + 1, width - 1)]
                store(handed, 1, fma(error, 3 / 16, load(pending, band)))
                store(pending, band, fma(error, 5 / 16, load(pending, 4 + band)))
                store(pending, 4 + band, error * (1 / 16))
                store(errors, band, fma(error, 7 / 16, load(handed, 0)))
                if step >= 2 * LANES - 1:
                    below[band, step - (2 * LANES - 1)] = handed[LANES]


@inline
def _level(color: Lanes) -> Lanes:
    """The mean of red, green and blue, plus the opacity."""
    total = (color & 255) + (color >> 8 & 255) + (color >> 16 & 255) + 3 * (color >> 24)
    return cast(cast(total, np.int32), np.float32) * (1 / 3)


@kernel
def _ordered(
    frame: np.ndarray,
    entries: Entries,
    fixed: FixedColors,
    order: np.ndarray,
    ranks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Knoll's pattern dithering: choose for a pixel many times, each time carrying the error of the last, and
    of those entries take the one whose rank in brightness is the pattern's.

    `entries` are the palette's in this `order`, darkest first. `ranks` is what `_pattern` makes.
    """
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    labels, mixture = scratch(LANES, np.int32), scratch((_LONGEST_MIXTURE, LANES), np.uint8)
    length = highest(load(ranks, PATTERN_SIDE - 1)) + 1
    for row in range(len(frame)):
        for start in range(0, frame.shape[1], LANES):
            known, label = look_up(load(frame[row], start), fixed)
            if bitmask(~known):
                for band in range(4):
                    store(errors, band, splat(np.float32(0)))
                for turn in range(length):
                    choose(frame[row][start:], errors, entries, work, labels)
                    store(mixture, turn, load(labels, 0))
                label = where(
                    known, label, take(order, _ranked(mixture[:length], load(ranks, row % PATTERN_SIDE)))
                )
            store(out[row], start, label)


@inline
def _ranked(rows: np.ndarray, rank: Lanes) -> Lanes:
    """For each lane, the byte that would stand at `rank` if the rows were sorted. It is found bit by bit."""
    found = splat(np.uint8(0))
    for bit in range(8):
        trial, n_below = found | 128 >> bit, splat(np.uint8(0))
        for row in range(len(rows)):
            n_below += cast(load(rows, row) < trial, np.uint8)
        found = where(n_below <= rank, trial, found)
    return found
