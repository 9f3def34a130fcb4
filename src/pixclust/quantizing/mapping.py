"""From pixels to indices into a palette: the nearest entry, error diffusion, or ordered dithering."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixclust.quantizing.choosing import LIGHT, VALUES, WORK_ROWS, Entries, Settled, choose, look_up
from pixclust.quantizing.pictures import OPAQUE, hardened
from pixclust.quantizing.space import PaletteSpace
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    bitmask,
    cast,
    fma,
    lane_numbers,
    load,
    scratch,
    splat,
    store,
    take,
    where,
)
from pixclust.runtime.threads import parallel_map

#: Threads take bands of this many rows. Diffusion starts some rows above its band, so that no seam shows.
_BAND_ROWS = 512
_LEAD_ROWS = 16

#: Where no error travels, threads take runs of this many pixels.
_RUN_PIXELS = 1 << 17

#: The errors that each lane hands to the next, after the one that the first lane is handed.
_HANDED = LANES + 1

#: The side of the ordered pattern.
PATTERN_SIDE = 8

#: Even at full strength, this share of its variance counts against a pair, so that a near one wins.
_PAIR_COST = 0.03


def _bayer() -> np.ndarray:
    """The thresholds of ordered dithering, each row repeated to fill the lanes."""
    ranks = np.zeros((1, 1))
    while len(ranks) < PATTERN_SIDE:
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    return np.tile((ranks + 0.5) / ranks.size, LANES // PATTERN_SIDE).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Mapper:
    """A palette and the way that pixels are mapped to it.

    Attributes:
        colors: (K,) packed.
        hard: the palette has no partial opacity, so pixels are first made opaque or transparent.
    """

    colors: np.ndarray
    dither: str
    strength: float
    entries: Entries
    settled: Settled
    hard: bool

    @classmethod
    def of(
        cls, colors: np.ndarray, space: PaletteSpace, dither: str, strength: float, solids: np.ndarray
    ) -> "Mapper":
        """`solids` are colors to leave undithered, besides those of the palette."""
        hard = space.alpha and np.array_equal(hardened(colors), colors)
        plain, own = Entries.of(colors, space, 0), np.arange(len(colors))
        nearest = cls(colors, "none", 0, plain, Settled.of(colors, own), hard)
        if dither == "none":
            return nearest
        theirs = nearest.indices(solids[None])[0]
        settled = Settled.of(np.concatenate([colors, solids]), np.concatenate([own, theirs]))
        entries = Entries.of(colors, space, strength) if dither == "diffusion" else plain
        return cls(colors, dither, strength, entries, settled, hard)

    def indices(self, frame: np.ndarray) -> np.ndarray:
        """The uint8 indices of (height, width) packed pixels."""
        frame = np.ascontiguousarray(hardened(frame) if self.hard else frame)
        out = np.empty(frame.shape, np.uint8)
        height, width = frame.shape

        def nearest(start: int) -> None:
            run = slice(start, start + _RUN_PIXELS)
            _nearest(frame.reshape(-1)[run], self.entries, self.settled, out.reshape(-1)[run])

        def ordered(top: int) -> None:
            rows, grain = slice(top, top + LANES), min((1 - self.strength) ** 2, 0.99)
            _ordered(frame[rows], self.entries, self.settled, _bayer(), np.float32(grain), out[rows])

        def diffuse(top: int) -> None:
            rows, below = slice(top, top + _BAND_ROWS), np.zeros((4, width), np.float32)
            _diffuse(
                frame[rows].reshape(-1), _LEAD_ROWS * (top > 0), self.entries, self.settled, below, out[rows]
            )

        if self.dither == "none":
            parallel_map(nearest, range(0, frame.size, _RUN_PIXELS))
        elif self.dither == "ordered":
            parallel_map(ordered, range(0, height, LANES))
        else:
            parallel_map(diffuse, range(0, max(1, height - _LEAD_ROWS), _BAND_ROWS - _LEAD_ROWS))
        return out


@kernel
def _nearest(pixels: np.ndarray, entries: Entries, settled: Settled, out: np.ndarray) -> None:
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    labels = scratch(LANES, np.int32)
    for band in range(4):
        store(errors, band, splat(np.float32(0)))
    for start in range(0, len(pixels), LANES):
        known, label = look_up(load(pixels, start), settled)
        if bitmask(~known):
            choose(pixels[start:], errors, entries, work, labels)
            label = where(known, label, load(labels, 0))
        store(out, start, label)


@kernel
def _diffuse(
    pixels: np.ndarray, lead: int, entries: Entries, settled: Settled, below: np.ndarray, out: np.ndarray
) -> None:
    """Floyd-Steinberg, with a row in each lane. Each trails the one above by the two pixels it waits for.

    The first `lead` rows are not written. `below` takes the error from each strip of rows to the next.
    """
    height, width = out.shape
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    colors, labels = scratch(LANES, np.uint32), scratch(LANES, np.int32)
    # For each band of light, what is gathered so far for the pixels below and below right.
    pending, handed = scratch((8, LANES), np.float32), scratch(_HANDED, np.float32)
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
            known, label = look_up(color, settled)
            free = ~known & (column == inside)
            if bitmask(free):
                store(colors, 0, color)
                choose(colors, errors, entries, work, labels)
                label = where(known, label, load(labels, 0))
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


@kernel
def _ordered(
    frame: np.ndarray,
    entries: Entries,
    settled: Settled,
    thresholds: np.ndarray,
    grain: np.float32,
    out: np.ndarray,
) -> None:
    """Mix each pixel's nearest entry with its best partner, in the shares that match its light.

    `grain` is the share of a mixture's variance that counts as error: at 1, nothing is mixed.
    """
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    labels = scratch(LANES, np.int32)
    for band in range(4):
        store(errors, band, splat(np.float32(0)))
    for row in range(len(frame)):
        for start in range(0, frame.shape[1], LANES):
            color = load(frame[row], start)
            known, label = look_up(color, settled)
            if bitmask(~known):
                choose(frame[row][start:], errors, entries, work, labels)
                first = load(labels, 0)
                second = _partner(work[VALUES:], first, color >= OPAQUE, entries, grain + np.float32(_PAIR_COST))
                share = _share(work[LIGHT:], first, second, entries.light)
                share = where(share < 0.5, (share - grain / 2) / (1 - grain), share)
                # Counting from the same one of the two keeps the pattern whole where they swap roles.
                threshold = load(thresholds, row % PATTERN_SIDE)
                threshold = where(second > first, threshold, 1 - threshold)
                label = where(known, label, where(share > threshold, second, first))
            store(out[row], start, label)


@inline
def _partner(values: np.ndarray, first: Any, opaque: Any, entries: Entries, grain: np.float32) -> Any:
    """The entry whose mixture with `first` gains most, if `grain` times its variance counts as error."""
    centers = entries.codebook.rows
    n_dims = centers.shape[1]
    own = scratch((4, LANES), np.float32)
    for dim in range(n_dims):
        store(own, dim, take(centers[0], first * n_dims + dim))
    best, partner = splat(np.float32(0)), first
    for entry in range(len(centers)):
        along, length = splat(np.float32(0)), splat(np.float32(1e-12))
        for dim in range(n_dims):
            gap = centers[entry, dim] - load(own, dim)
            along, length = fma(load(values, dim) - load(own, dim), gap, along), fma(gap, gap, length)
        lead = max(along - length * (grain * np.float32(0.5)), 0)
        gain = (lead * lead + along * abs(along) * 1e-3) / length
        if entries.opaque.rows[entry, 0] != centers[entry, 0]:
            gain = where(opaque, 0, gain)
        best, partner = max(gain, best), where(gain > best, entry, partner)
    return partner


@inline
def _share(light: np.ndarray, first: Any, second: Any, entry_light: np.ndarray) -> Any:
    """How much of `second`, mixed into `first`, comes nearest to the light."""
    along, length = splat(np.float32(0)), splat(np.float32(1e-12))
    for band in range(4):
        start = take(entry_light[band], first)
        gap = take(entry_light[band], second) - start
        along, length = fma(load(light, band) - start, gap, along), fma(gap, gap, length)
    return along / length
