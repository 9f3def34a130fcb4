"""Dithering a frame and compressing it for GIF in one pass, so that each choice can favor a short file.

LZW stores the longest string of indices that it has seen before as one code. So a pixel takes whichever entry
continues the present string, if that is nearly as close as its nearest. Error diffusion makes up for the
difference. The transparent entry counts as the color that the frame before left there.
"""

from typing import NamedTuple

import numpy as np

from pixclust.quantizing.dithering.fixed import FixedColors, look_up
from pixclust.quantizing.dithering.search import nearest_entry
from pixclust.quantizing.space import Optics, from_light, light_of
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    cast,
    fma,
    lane_numbers,
    load,
    scratch,
    store,
    where,
)

#: GIF's codes have at most 12 bits.
_N_CODES = 4096

#: The rows that `_prepare_row` writes after three of values: the tolerance, and any entry that is required.
_TOLERANCE, _ENTRY, ROW_ITEMS = 3, 4, 5

#: In place of an entry: the pixel may have any, or must stay as it is showing.
_FREE, _HELD = -1, -2

#: Texture hides error. The tolerance grows by this fraction for each level that a pixel differs from four
#: neighbors in all, up to this multiple.
_MASKING, _MOST_MASKING = 0.05, 4.0

#: A pixel that stands still in the next frame may show for long, and gets this fraction of the tolerance.
_LASTING = 0.3

#: A string starts with the transparent entry if that adds less than this fraction of the tolerance.
_STAYING = np.float32(0.5)

#: An error in hue is passed on this much as strongly as one in lightness. More adds colored speckle.
_HUE_SHARE = np.float32(0.8)

#: Errors are clipped here. One that the palette cannot make up for would bleed far into neighbors.
_MOST_ERROR = np.float32(0.05)


class Coding(NamedTuple):
    """A palette, and how freely its entries are chosen.

    Attributes:
        values, groups: the entries in the working space, as in the `Codebook` of `Entries`.
        clear: the transparent index, which follows the last entry.
        depth: the bits of an index, from 2 to 8.
        solids: the colors that always get the same entry.
        tolerance: the squared error that a pixel in a smooth area may add to continue a string.
        strength: the share of an error that is passed on.
    """

    optics: Optics
    values: np.ndarray
    groups: np.ndarray
    clear: int
    depth: int
    solids: FixedColors
    tolerance: np.float32
    strength: np.float32


class Step(NamedTuple):
    """A frame's packed pixels; and as bytes, which have `changed` since the last, and which are `changing`
    in the next."""

    pixels: np.ndarray
    changed: np.ndarray
    changing: np.ndarray


class Screen(NamedTuple):
    """What is showing: (height, width, 3) float32 working values, and the indices that drew them."""

    values: np.ndarray
    indices: np.ndarray


@inline
def _green(row: np.ndarray, start: int) -> Lanes:
    return cast(cast(load(row, start) >> 8 & 255, np.int32), np.float32)


@kernel
def _prepare_row(step: Step, y: int, left: int, right: int, coding: Coding, row: np.ndarray) -> None:
    """Fill (`ROW_ITEMS`, right - left) `row` for the pixels of row `y`."""
    group = scratch((4, LANES), np.float32)
    pixels, width = step.pixels[y], step.pixels.shape[1]
    above, below = step.pixels[max(y - 1, 0)], step.pixels[min(y + 1, len(step.pixels) - 1)]
    for x in range(left, right, LANES):
        color = load(pixels, x)
        light_of(color, coding.optics, group)
        from_light(group, coding.optics)
        for dim in range(3):
            store(row[dim], x - left, load(group, dim))
        green = _green(pixels, x)
        across = where(lane_numbers() + x + 2 < width, abs(_green(pixels, min(x + 2, width - 1)) - green), 0)
        across += abs(_green(pixels, max(x - 2, 0)) - green)
        down = abs(_green(above, x) - green) + abs(_green(below, x) - green)
        tolerance = min(fma(across + down, _MASKING, 1), _MOST_MASKING) * coding.tolerance
        tolerance = where(load(step.changing[y], x) != 0, tolerance, tolerance * _LASTING)
        store(row[_TOLERANCE], x - left, tolerance)
        known, entry = look_up(color, coding.solids)
        store(row[_ENTRY], x - left, where(load(step.changed[y], x) != 0, where(known, entry, _FREE), _HELD))


@inline
def _distance(values: np.ndarray, entry: int, a: float, b: float, c: float) -> float:
    at = np.uint64(entry)
    x, y, z = values[at, 0] - a, values[at, 1] - b, values[at, 2] - c
    return x * x + y * y + z * z


@inline
def _clipped(error: np.float32) -> np.float32:
    above = error if error > -_MOST_ERROR else -_MOST_ERROR
    return above if above < _MOST_ERROR else _MOST_ERROR


@kernel
def draw(
    step: Step,
    box: tuple[int, int, int, int],
    coding: Coding,
    screen: Screen,
    row: np.ndarray,
    errors: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Draw the (top, bottom, left, right) `box` of a frame on the `screen`, and return the number of `codes`.

    They start with an empty dictionary. `errors` is (3, right - left + 2) zeros.
    """
    top, bottom, left, right = box
    values, clear = coding.values, coding.clear
    # The dictionary is a tree: a string's extensions are its first `child` and that one's `sibling`s.
    child, sibling = scratch(_N_CODES, np.uint16), scratch(_N_CODES, np.uint16)
    last = scratch(_N_CODES, np.uint8)
    reset = 1 << coding.depth
    child[:reset] = 0
    n_strings, n_codes, string = reset + 2, 0, -1
    zero, far = np.float32(0), np.float32(1e30)
    strength, hue = coding.strength, coding.strength * _HUE_SHARE
    for y in range(top, bottom):
        _prepare_row(step, y, left, right, coding, row)
        shown, indices = screen.values[y, left:], screen.indices[y, left:]
        # Floyd-Steinberg: the errors of the pixel to the left, and of the one before it.
        ea = eb = ec = pa = pb = pc = zero
        for column in range(right - left):
            x, x1 = np.uint64(column), np.uint64(column + 1)
            a = row[0, x] + errors[0, x1] + ea * np.float32(7 / 16)
            b = row[1, x] + errors[1, x1] + eb * np.float32(7 / 16)
            c = row[2, x] + errors[2, x1] + ec * np.float32(7 / 16)
            sa, sb, sc = shown[x, 0] - a, shown[x, 1] - b, shown[x, 2] - c
            staying = sa * sa + sb * sb + sc * sc
            tolerance, entry = row[_TOLERANCE, x], int(row[_ENTRY, x])
            is_solid = entry >= 0
            if is_solid:
                is_showing = _distance(values, entry, shown[x, 0], shown[x, 1], shown[x, 2]) == 0
                entry = clear if is_showing else entry
            elif entry == _HELD:
                entry = clear
            # Find the closest way to make the string longer.
            longer, least = 0, far
            node = child[np.uint64(string)] if string >= 0 else 0
            while node:
                index = last[np.uint64(node)]
                if entry == _FREE:
                    distance = staying if index == clear else _distance(values, index, a, b, c)
                else:
                    distance = zero if index == entry else far
                if distance < least:
                    longer, least = node, distance
                node = sibling[np.uint64(node)]
            if least > tolerance and entry == _FREE:
                entry = nearest_entry(coding.groups, a, b, c)
                best = _distance(values, entry, a, b, c)
                if least <= best + tolerance:
                    least = zero
                elif staying <= best + tolerance * _STAYING:
                    entry = clear
            if least <= tolerance:
                string, entry = longer, int(last[np.uint64(longer)])
            else:
                if string >= 0:
                    codes[n_codes] = string
                    n_codes += 1
                    if n_strings < _N_CODES:
                        last[n_strings], child[n_strings], sibling[n_strings] = entry, 0, child[string]
                        child[string] = n_strings
                        n_strings += 1
                    else:
                        codes[n_codes] = reset
                        n_codes += 1
                        child[:reset] = 0
                        n_strings = reset + 2
                string = entry
            if entry != clear:
                at = np.uint64(entry)
                shown[x, 0], shown[x, 1], shown[x, 2] = values[at, 0], values[at, 1], values[at, 2]
                indices[x] = entry
            na, nb, nc = zero, zero, zero
            if not is_solid:
                na = _clipped((a - shown[x, 0]) * strength)
                nb = _clipped((b - shown[x, 1]) * hue)
                nc = _clipped((c - shown[x, 2]) * hue)
            errors[0, x] = na * np.float32(3 / 16) + ea * np.float32(5 / 16) + pa * np.float32(1 / 16)
            errors[1, x] = nb * np.float32(3 / 16) + eb * np.float32(5 / 16) + pb * np.float32(1 / 16)
            errors[2, x] = nc * np.float32(3 / 16) + ec * np.float32(5 / 16) + pc * np.float32(1 / 16)
            pa, pb, pc, ea, eb, ec = ea, eb, ec, na, nb, nc
        for dim, error in enumerate((ea, eb, ec)):
            errors[dim, right - left] = error * np.float32(5 / 16)
    codes[n_codes] = string
    return n_codes + 1
