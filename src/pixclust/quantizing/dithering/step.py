"""One step of dithering, shared by mapping and fitting: choose entries for 64 pixels, given their errors."""

from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import Codebook
from pixclust.color.transforms import mix
from pixclust.pipeline.pictures import OPAQUE
from pixclust.quantizing.dithering.search import nearest_entries
from pixclust.quantizing.space import Optics, PaletteSpace, from_light, light_of
from pixclust.runtime.kernel import Const, in_strips, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    fma,
    highest,
    lane_numbers,
    load,
    lowest,
    scratch,
    splat,
    store,
    take,
    where,
)

#: The first of four rows each in a work space: the values that the pixels' entries should have, given their
#: incoming errors, and the pixels' own light.
AIM, _LIGHT = 0, 4
WORK_ROWS = 8

#: A value that is far from every color.
FAR = 1e3

#: The fraction of an error in hue that a pixel makes up for. At 1, colored speckle shows more than it helps.
_HUE_RESPONSE = 0.6

#: Carried errors are clipped here. One that the palette cannot make up for would bleed far into neighbors.
_MOST_BRIGHTNESS_ERROR = 1.0
_MOST_HUE_ERROR = 0.5


class Entries(NamedTuple):
    """A palette as kernels take it.

    Attributes:
        codebook: its spare lanes are far from every color.
        opaque: the codebook with every entry that is not opaque moved out of reach, unless none is opaque.
        boxes: for each of those two, what `nearest_entries` takes.
        light: (4, K), each entry's light.
        carried: the shares of an error in brightness and in hue that are passed on.
        gain: the share of a new error that is added to the error carried in.
        hue: the share of an error in hue that a pixel makes up for.
    """

    optics: Optics
    codebook: Codebook
    opaque: Codebook
    boxes: np.ndarray
    light: np.ndarray
    carried: np.ndarray
    gain: np.float32
    hue: np.float32

    @classmethod
    def of(
        cls,
        colors: np.ndarray,
        space: PaletteSpace,
        strength: float,
        gain: float = 1,
        full_hue: bool = False,
    ) -> "Entries":
        """`full_hue` treats errors in hue like those in brightness, for a palette that lacks the hues."""
        k, n_dims = len(colors), space.n_dims
        rows = np.empty((2, k, n_dims), np.float32)
        groups = np.empty((2, -(-k // LANES), n_dims, LANES), np.float32)
        codebook, opaque = (Codebook(*each, Const(n_dims)) for each in zip(rows, groups, strict=True))
        light, boxes = np.empty((4, k), np.float32), np.empty((2, groups.shape[1], 2, n_dims), np.float32)
        has_hue = _describe(colors, space.optics, codebook, opaque, boxes, light)
        carried = np.array([strength, strength ** (1 if full_hue else 2) * has_hue], np.float32)
        hue = 1 if full_hue else _HUE_RESPONSE
        return cls(space.optics, codebook, opaque, boxes, light, carried, np.float32(gain), np.float32(hue))


@kernel
def _describe(
    colors: np.ndarray,
    optics: Optics,
    codebook: Codebook,
    opaque: Codebook,
    boxes: np.ndarray,
    light: np.ndarray,
) -> bool:
    """Fill the tables of `Entries` for packed colors, and return whether any is not gray."""
    k, n_dims = codebook.rows.shape
    group = scratch((4, LANES), np.float32)
    any_opaque = any_hue = False
    for color in colors:
        any_opaque |= color >= OPAQUE
        any_hue |= (color ^ color >> 8) & 0xFFFF != 0
    for part in range(len(codebook.groups)):
        start = part * LANES
        light_of(load(colors, start), optics, group)
        for band in range(4):
            store(light[band], start, load(group, band))
        from_light(group, optics)
        least = OPAQUE if any_opaque else np.uint32(0)
        for dim in range(n_dims):
            value = where(lane_numbers() < k - start, load(group, dim), FAR)
            store(codebook.groups[part], dim, value)
            store(opaque.groups[part], dim, where(load(colors, start) >= least, value, FAR))
            for which, each in enumerate((value, load(opaque.groups[part], dim))):
                boxes[which, part, 0, dim] = lowest(each)
                boxes[which, part, 1, dim] = max(highest(where(each < FAR, each, -FAR)), lowest(each))
            for lane in range(min(LANES, k - start)):
                codebook.rows[start + lane, dim] = codebook.groups[part, dim, lane]
                opaque.rows[start + lane, dim] = opaque.groups[part, dim, lane]
    return any_hue


@kernel
def choose(
    pixels: np.ndarray,
    wanted: int,
    errors: np.ndarray,
    entries: Entries,
    work: np.ndarray,
    labels: np.ndarray,
) -> None:
    """Write the entry of each of `LANES` packed pixels, and replace their incoming errors by outgoing ones.

    An opaque pixel gets an opaque entry. One whose bit is not set in `wanted` may get any. `errors` is a
    group of light, and `work` has `WORK_ROWS`.
    """
    color = load(pixels, 0)
    take_aim((errors, work), color, entries)
    label = splat(np.int32(0))
    for is_opaque in range(2):
        theirs = color >= OPAQUE if is_opaque else color < OPAQUE
        lanes = wanted & bitmask(theirs)
        if lanes:
            codebook = entries.opaque if is_opaque else entries.codebook
            label = where(
                theirs, nearest_entries(work[AIM:], lanes, codebook, entries.boxes[is_opaque]), label
            )
    store(labels, 0, label)
    if entries.carried[0] > 0:
        pass_on(work, label, splat(np.float32(1)), entries, errors)


@in_strips
def take_aim(groups: tuple[np.ndarray, np.ndarray], color: Lanes, entries: Entries) -> None:
    """Given the errors, fill the work space for packed pixels. An opaque one drops any error in opacity."""
    errors, work = groups
    light_of(color, entries.optics, work[_LIGHT:])
    brightness = _brightness(errors, entries.optics)
    for band in range(3):
        made_up = fma(load(errors, band) - brightness, entries.hue, brightness)
        store(work, AIM + band, load(work, _LIGHT + band) + made_up)
    store(errors, 3, where(color >= OPAQUE, 0, load(errors, 3)))
    store(work, AIM + 3, load(work, _LIGHT + 3) + load(errors, 3))
    from_light(work[AIM:], entries.optics)


@inline
def pass_on(work: np.ndarray, label: Lanes, share: Lanes, entries: Entries, errors: np.ndarray) -> None:
    """Add what these entries miss to the errors, and keep what is carried of this `share` of them."""
    for band in range(entries.codebook.n_dims):
        missed = load(work, _LIGHT + band) - take(entries.light[band], label)
        store(errors, band, fma(missed, entries.gain, load(errors, band)) * share)
    brightness = _brightness(errors, entries.optics)
    kept = _within(brightness * entries.carried[0], _MOST_BRIGHTNESS_ERROR)
    for band in range(3):
        hue = (load(errors, band) - brightness) * entries.carried[1]
        store(errors, band, kept + _within(hue, _MOST_HUE_ERROR))
    store(errors, 3, _within(load(errors, 3) * entries.carried[0], _MOST_HUE_ERROR))


@inline
def _brightness(errors: np.ndarray, optics: Optics) -> Lanes:
    """The middle cone sees very nearly luminance. A space without cones says itself what brightness is."""
    middle = load(errors, 1)
    return middle if optics.linear else mix(optics.opponent.axes, 0, load(errors, 0), middle, load(errors, 2))


@inline
def _within(lanes: Lanes, most: float) -> Lanes:
    return min(max(lanes, -most), most)
