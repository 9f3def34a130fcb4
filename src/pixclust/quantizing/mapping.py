"""From pixels to indices into a palette: the nearest entry, error diffusion, or ordered dithering."""

from dataclasses import dataclass

import numpy as np

from pixclust.cluster.nearest import Codebook
from pixclust.image.blocks import first_bits
from pixclust.pipeline.pictures import OPAQUE, hardened
from pixclust.quantizing.dithering.diffusion import NO_LEEWAY, Leeway, diffuse
from pixclust.quantizing.dithering.fixed import FixedColors, look_up
from pixclust.quantizing.dithering.ordered import PATTERN_SIDE, dither_ordered, pattern
from pixclust.quantizing.dithering.search import nearest_entries
from pixclust.quantizing.dithering.step import WORK_ROWS, Entries, choose
from pixclust.quantizing.space import Optics, PaletteSpace, from_light, light_of
from pixclust.quantizing.tones import Tones
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import (
    LANES,
    bitmask,
    fma,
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

#: The rows that one thread dithers in a pattern.
_STRIP_ROWS = 2 * PATTERN_SIDE

#: The fraction of a choice's error that is fed into the pixel's next choice. All of it would overshoot.
_MIXING_GAIN = 0.5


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
    leeway: Leeway = NO_LEEWAY
    tones: Tones | None = None

    @classmethod
    def of(
        cls,
        colors: np.ndarray,
        space: PaletteSpace,
        dither: str,
        strength: float,
        solids: np.ndarray,
        error: float,
        full_hue: bool = False,
        graphic: float = 0,
    ) -> "Mapper":
        """For the palette of these packed `colors`. They and the `solids` are never dithered.

        `error` is the root mean square error of a palette that was fitted freely, and otherwise 0.
        `full_hue` is for a palette that lacks the picture's hues. For `graphic`, see `Survey`.
        """
        hard = space.alpha and np.array_equal(hardened(colors), colors)
        order = np.arange(len(colors), dtype=np.int32)
        plain = cls("none", Entries.of(colors, space, 0), order, FixedColors.of(colors, order), hard)
        if dither == "none":
            return plain
        fixed = plain.fixed
        if len(solids):
            theirs = plain.indices(solids[None])[0]
            fixed = FixedColors.of(np.concatenate([colors, solids]), np.concatenate([order, theirs]))
        gain = 1.0
        if dither == "ordered":
            order = order[plain.entries.codebook.rows[:, 0].argsort(kind="stable")]
            # With a lower gain, more of the error must be carried for it to build up as far.
            gain, strength, error = _MIXING_GAIN, strength / (strength + _MIXING_GAIN * (1 - strength)), 0
        entries = Entries.of(colors[order], space, strength, gain, full_hue)
        return cls(
            dither, entries, order, fixed, hard, Leeway.of(entries, error, graphic) if error else NO_LEEWAY
        )

    def indices(self, frame: np.ndarray) -> np.ndarray:
        """The uint8 indices of (height, width) packed pixels."""
        frame = np.ascontiguousarray(self._hardened(frame) if self.hard else frame)
        frame = self.tones.applied(frame) if self.tones else frame
        out = np.empty(frame.shape, np.uint8)
        height = len(frame)

        def undithered(start: int) -> None:
            run = slice(start, start + _RUN_PIXELS)
            _nearest(frame.reshape(-1)[run], self.entries, self.fixed, out.reshape(-1)[run])

        def ordered(top: int) -> None:
            rows = slice(top, top + _STRIP_ROWS)
            dither_ordered(
                frame[rows], self.entries, self.fixed, self.order, pattern(len(self.order)), out[rows]
            )

        def diffused(top: int) -> None:
            rows = slice(top, top + _BAND_ROWS)
            diffuse(frame[rows], _LEAD_ROWS * (top > 0), self.entries, self.leeway, self.fixed, out[rows])

        if self.dither == "none":
            parallel_map(undithered, range(0, frame.size, _RUN_PIXELS))
        elif self.dither == "ordered":
            parallel_map(ordered, range(0, height, _STRIP_ROWS))
        else:
            parallel_map(diffused, range(0, max(1, height - _LEAD_ROWS), _BAND_ROWS - _LEAD_ROWS))
        return out

    def _hardened(self, frame: np.ndarray) -> np.ndarray:
        """Where nothing is transparent, a faint pixel is best drawn in its own color."""
        return hardened(frame) if self.entries.light[3].min() == 0 else frame | OPAQUE


def matches(colors: np.ndarray, entries: Entries) -> tuple[np.ndarray, np.ndarray]:
    """The nearest entry to each packed color, whatever its opacity, and the squared distance."""
    labels, squares = np.empty(len(colors), np.int32), np.empty(len(colors), np.float32)
    _match(colors, entries.optics, entries.codebook, entries.boxes[0], labels, squares)
    return labels, squares


@kernel
def _match(
    colors: np.ndarray,
    optics: Optics,
    codebook: Codebook,
    boxes: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
) -> None:
    group = scratch((4, LANES), np.float32)
    for start in range(0, len(colors), LANES):
        light_of(load(colors, start), optics, group)
        from_light(group, optics)
        label = nearest_entries(group, first_bits(len(colors) - start), codebook, boxes)
        distance = splat(np.float32(0))
        for dim in range(codebook.n_dims):
            gap = load(group, dim) - take(codebook.rows, label * codebook.n_dims + dim)
            distance = fma(gap, gap, distance)
        store(labels, start, label)
        store(squares, start, distance)


@kernel
def _nearest(pixels: np.ndarray, entries: Entries, fixed: FixedColors, out: np.ndarray) -> None:
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    labels = scratch(LANES, np.int32)
    for band in range(4):
        store(errors, band, splat(np.float32(0)))
    for start in range(0, len(pixels), LANES):
        known, label = look_up(load(pixels, start), fixed)
        unknown = bitmask(~known)
        if unknown:
            choose(pixels[start:], unknown, errors, entries, work, labels)
            label = where(known, label, load(labels, 0))
        store(out, start, label)
