"""One step of dithering, shared by mapping and fitting: choose entries for 64 pixels, given their errors."""

import itertools
from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import Codebook, nearest
from pixclust.color.transforms import mix
from pixclust.pipeline.pictures import OPAQUE, unpacked
from pixclust.quantizing.space import ALPHA_WEIGHT, Optics, PaletteSpace, from_light, to_light
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, bitmask, cast, fma, load, scratch, splat, store, take, where

#: Rows of the work space in which `choose` leaves each pixel's values, and the shift that its incoming error
#: makes in them.
VALUES, SHIFT = 0, 4
#: The row in which it is told the slope of any noiseless gradient at each pixel, in levels per pixel.
SLOPE = 8
WORK_ROWS = 9

#: An entry's slack is at most this fraction of the squared distance to its nearest other entry. With more, a
#: run would go on past the next entry's colors, and draw a streak.
_GAP_SLACK = 0.5

#: The bands of a steep, noiseless gradient, such as a shadow, are too narrow to see, and dithering would only
#: rule lines along them. So an error is dropped if it is below this distance times the slope.
_UNDITHERED_REACH = 0.007
#: Runs show as streaks there too, so slack fades where its root is below this distance times the slope.
_STREAK_REACH = 0.03

#: Added to a divisor that may be 0.
_TINY = 1e-12

#: The fraction of an error in hue that a pixel makes up for. At 1, colored speckle shows more than it helps.
_HUE_RESPONSE = 0.6

#: Carried errors are clipped here. One that the palette cannot make up for would bleed far into neighbors.
_MOST_BRIGHTNESS_ERROR = 1.0
_MOST_HUE_ERROR = 0.5

#: A few hundred colors fit a table of 2 ** 16 slots without a collision about every other try.
_SLOT_BITS = 16


class Entries(NamedTuple):
    """A palette as kernels take it.

    Attributes:
        opaque: the codebook with every entry that is not opaque moved out of reach.
        light: (4, K), each entry's light.
        carried: the shares of an error in brightness and in hue that are passed on.
        gain: the share of a new error that is added to the error carried in.
        response: for each dimension, the share of a shift that a pixel follows.
        slack: for each entry; empty if there is none. A pixel repeats the entry two or four to its left if
            that adds less than the slack of its nearest to its squared error. That lengthens both runs and
            checkers, which compress well, and diffusion makes up for the error.
    """

    optics: Optics
    codebook: Codebook
    opaque: Codebook
    light: np.ndarray
    carried: np.ndarray
    gain: np.float32
    response: np.ndarray
    slack: np.ndarray

    @classmethod
    def of(
        cls,
        colors: np.ndarray,
        space: PaletteSpace,
        strength: float,
        gain: float = 1,
        slack: float = 0,
        full_hue: bool = False,
    ) -> "Entries":
        """`full_hue` treats errors in hue like those in brightness, for a palette that lacks the hues."""
        values = space.values(colors)
        codebook = opaque = Codebook.of(values)
        if (colors < OPAQUE).any() and (colors >= OPAQUE).any():
            opaque = Codebook.of(np.where((colors < OPAQUE)[:, None], np.float32(1e3), values))
        has_hue = np.ptp(unpacked(colors)[:, :3], axis=1).any()
        carried = np.array([strength, strength ** (1 if full_hue else 2) * has_hue], np.float32)
        hue = 1 if full_hue else _HUE_RESPONSE
        response = np.array([1, hue, hue, 1], np.float32)
        return cls(
            space.optics,
            codebook,
            opaque,
            space.light(colors),
            carried,
            np.float32(gain),
            response,
            np.minimum(_GAP_SLACK * _gaps(values), np.float32(slack)) if slack else np.zeros(0, np.float32),
        )


def _gaps(values: np.ndarray) -> np.ndarray:
    """The squared distance from each row to the nearest other."""
    squares = sum(np.square(column[:, None] - column) for column in values.T.copy())
    return np.min(squares + np.eye(len(values), dtype=np.float32), axis=1)


class FixedColors(NamedTuple):
    """Colors that always get the same entry and are never dithered, in a hash table without collisions.

    Attributes:
        slots: for each hash, a row of `pairs`.
        pairs: int64, a packed color times 256 plus its entry.
    """

    multiplier: np.uint32
    slots: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, colors: np.ndarray, indices: np.ndarray) -> "FixedColors":
        """Of a color that is given twice, the first counts."""
        colors, first = np.unique(colors, return_index=True)
        for attempt in itertools.count(1):
            multiplier = np.uint32((attempt * 0x9E3779B1 ^ attempt**2 * 0x85EBCA6B) % 2**32 | 1)
            hashes = colors * multiplier >> 32 - _SLOT_BITS
            if len(set(hashes.tolist())) == len(colors):
                break
        slots = np.zeros(1 << _SLOT_BITS, np.uint16)
        slots[hashes] = np.arange(len(colors))
        return cls(multiplier, slots, colors.astype(np.int64) << 8 | indices[first])


@inline
def look_up(pixels: Lanes, fixed: FixedColors) -> tuple[Lanes, Lanes]:
    """Which lanes have a fixed color, and the int32 entries of those."""
    pair = take(fixed.pairs, take(fixed.slots, pixels * fixed.multiplier >> 32 - _SLOT_BITS))
    return cast(pair >> 8, np.uint32) == pixels, cast(pair & 255, np.int32)


@kernel
def choose(
    pixels: np.ndarray, errors: np.ndarray, entries: Entries, work: np.ndarray, labels: np.ndarray
) -> None:
    """Write the entry of each of `LANES` packed pixels, and replace their incoming errors by outgoing ones.

    An opaque pixel gets an opaque entry. `errors` is a group of light, and `work` has `WORK_ROWS`.
    With any `slack`, `labels` must hold the entries to repeat, and `work` each pixel's `SLOPE`.
    """
    values, shift = work[VALUES:], work[SHIFT:]
    light, aim = scratch((4, LANES), np.float32), scratch((4, LANES), np.float32)
    color = load(pixels, 0)
    for band in range(4):
        store(light, band, cast(cast(color >> 8 * band & 255, np.int32), np.float32) * (1 / 255))
    to_light(light, entries.optics)
    opaque = color >= OPAQUE
    store(errors, 3, where(opaque, 0, load(errors, 3)))
    dithers = entries.carried[0] > 0
    for band in range(4):
        store(values, band, load(light, band))
        store(shift, band, load(light, band) + load(errors, band))
    for part in range(1 + dithers):
        from_light(work[VALUES + 4 * part :], entries.optics)
    for dim in range(4):
        moved = load(shift, dim) - load(values, dim) if dithers else splat(np.float32(0))
        store(shift, dim, moved)
        store(aim, dim, fma(moved, entries.response[dim], load(values, dim)))
    label, least = splat(np.int32(0)), splat(np.float32(0))
    for is_opaque in range(2):
        theirs = opaque if is_opaque else ~opaque
        if bitmask(theirs):
            found, distance = nearest(aim, entries.opaque if is_opaque else entries.codebook)
            label, least = where(theirs, found, label), where(theirs, distance, least)
    kept = splat(np.float32(1))
    if len(entries.slack):
        last, slack, slope = load(labels, 0), take(entries.slack, label), load(work, SLOPE)
        slack *= slack / (slack + slope * slope * _STREAK_REACH**2 + _TINY)
        label = where(_distance(aim, last, opaque, entries) < least + slack, last, label)
        narrowness = slope * slope * _UNDITHERED_REACH**2 / (least + _TINY)
        kept = 1 / fma(narrowness, narrowness, 1)
    store(labels, 0, label)
    if dithers:
        _pass_on(light, label, kept, entries, errors)


@inline
def _distance(aim: np.ndarray, label: Lanes, opaque: Lanes, entries: Entries) -> Lanes:
    """The squared distance from each lane to one entry of its own; infinite if it may not have that."""
    centers = entries.codebook.rows
    distance = splat(np.float32(0))
    for dim in range(centers.shape[1]):
        gap = load(aim, dim) - take(centers, label * centers.shape[1] + dim)
        distance = fma(gap, gap, distance)
    if centers.shape[1] == 4:
        distance = where(opaque & (take(entries.light[3], label) < ALPHA_WEIGHT), np.inf, distance)
    return distance


@inline
def _pass_on(light: np.ndarray, label: Lanes, share: Lanes, entries: Entries, errors: np.ndarray) -> None:
    for band in range(len(entries.codebook.rows[0])):
        missed = load(light, band) - take(entries.light[band], label)
        store(errors, band, fma(missed, entries.gain, load(errors, band)) * share)
    # The middle cone sees very nearly luminance. A space without cones says itself what brightness is.
    brightness = load(errors, 1)
    if not entries.optics.linear:
        brightness = mix(entries.optics.opponent.axes, 0, load(errors, 0), brightness, load(errors, 2))
    kept = _within(brightness * entries.carried[0], _MOST_BRIGHTNESS_ERROR)
    for band in range(3):
        hue = (load(errors, band) - brightness) * entries.carried[1]
        store(errors, band, kept + _within(hue, _MOST_HUE_ERROR))
    store(errors, 3, _within(load(errors, 3) * entries.carried[0], _MOST_HUE_ERROR))


@inline
def _within(lanes: Lanes, most: float) -> Lanes:
    return min(max(lanes, -most), most)
