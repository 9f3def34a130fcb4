"""Scoring signatures by how much a picture looks the color that one everyday word names.

People name a surface by its lit and vivid parts: the shadows of a yellow rose have orange and brown pixels,
but nobody calls it orange or brown. So a color counts only as far as the picture's lighter and more vivid
colors of like hue belong to the family too. People also look at the subject, which is mostly in the middle.
"""

import functools
from typing import NamedTuple

import numpy as np

from pixclust.color.families import typicality
from pixclust.color.oklch import to_oklch
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, load, splat, take, total
from pixclust.search.codebook import N_COLORS, codebook, graphic_color, nearest_table, table_place
from pixclust.search.scanning import scan
from pixclust.search.signature import GRID, LAYOUT_START, SHARES_START, SIGNATURE_BYTES

#: How much darker and how much lighter another part of the same surface may be, in the log of lightness.
_DARKER, _LIGHTER = 0.1, 0.7

#: How much duller and how much more vivid it may be, in the root of saturation.
_DULLER, _MORE_VIVID = 0.12, 0.25

#: How far its hue may differ, as an arc at the root of saturation: about 20 degrees for a brown.
_HUE_ARC = 0.155

#: Added to lightness before dividing chroma by it, as nearly black colors do not look saturated.
_FLARE = 0.1

#: Less typical colors do not count, so that a whole picture of one does not beat a speck of the true color.
_LEAST_TYPICAL = 0.1

#: A color is taken for the flat fill of a graphic if it has this many times the area of those around it.
_FLAT_LEAD = 4
#: The weight of such a fill. It is under 1 because it may be of the other family.
_FLAT_WEIGHT = 0.5

#: The standard deviation of the weights that pick out the middle of a picture, in squares of the layout.
_MIDDLE = 1.5

#: Added to a family's share of the middle and of the whole before dividing them, so that specks gain little.
_SPECK = 0.05


class _Family(NamedTuple):
    """A word's `LANES` most typical colors, and how they relate to the codebook.

    Attributes:
        members, weights: (LANES,), their places in the codebook, and how much their area counts.
        related: (N_COLORS, LANES), how likely each color is to be part of the same surface as a member.
        agreeing: the same, times how well that color fits the word, relative to the member.
        typical: (N_COLORS,), how well each color fits the word.
    """

    members: np.ndarray
    weights: np.ndarray
    related: np.ndarray
    agreeing: np.ndarray
    typical: np.ndarray


def scores_by_word(signatures: np.ndarray, name: str) -> np.ndarray:
    """(n,) scores from 0 to 1, for a name from `everyday_name`."""
    offsets = np.indices((GRID, GRID)).reshape(2, -1) - (GRID - 1) / 2
    middle = np.exp((offsets**2).sum(axis=0) / (-2 * _MIDDLE**2), dtype=np.float32)
    share, in_middle, in_whole = scan(
        _measure, signatures, 3, _family(name), nearest_table(), middle / middle.sum()
    )
    # A family that gathers in the middle is the subject's, so its pixels outweigh the others.
    weighted = share * np.maximum((in_middle + _SPECK) / (in_whole + _SPECK), 1) ** 2
    return (weighted / (weighted + np.maximum(1 - share, 0))) ** 0.25


@functools.cache
def _family(name: str) -> _Family:
    typical = typicality(codebook(), name)
    members = np.argsort(-typical, kind="stable")[:LANES]
    weights = np.where(typical > _LEAST_TYPICAL, typical**2, 0)[members]
    related = _same_surface()[:, members]
    agreeing = related * typical[:, None] / np.maximum(typical[members], 1e-3)
    # The index has one color for CSS orange and golden yellow. With no shading, it is taken for the first.
    if (fill := graphic_color(name)) is not None:
        members[-1], weights[-1] = fill, max(_FLAT_WEIGHT - typical[fill] ** 2, 0)
        related[:, -1] = _FLAT_LEAD * np.maximum(_same_surface()[fill], _same_surface()[:, fill])
        agreeing[:, -1] = 0
        related[fill, -1] = agreeing[fill, -1] = 1
    # Subnormal floats are slow.
    tables = (
        (each * (each > 1e-6)).astype(np.float32, "C") for each in (weights, related, agreeing, typical)
    )
    return _Family(members.astype(np.int32), *tables)


@functools.cache
def _same_surface() -> np.ndarray:
    """(N_COLORS, N_COLORS): how likely the row's color is to be the true color of the column's surface."""
    lightness, chroma, hue = to_oklch(codebook())
    vividness = np.sqrt(chroma / (lightness + _FLARE))
    lighter, more_vivid = np.log(lightness[:, None] / lightness), vividness[:, None] - vividness
    arcs = 2 * np.sqrt(vividness[:, None] * vividness) * np.sin(np.radians(hue[:, None] - hue) / 2)
    distances = (
        (lighter / np.where(lighter > 0, _LIGHTER, _DARKER)) ** 2
        + (more_vivid / np.where(more_vivid > 0, _MORE_VIVID, _DULLER)) ** 2
        + (arcs / _HUE_ARC) ** 2
    )
    return np.exp(-distances / 2)


@kernel
def _measure(
    flat: np.ndarray, family: _Family, table: np.ndarray, middle: np.ndarray, out: np.ndarray
) -> None:
    """For each signature: the share that counts, and the family's share of the layout's middle and whole."""
    for row in range(len(out) // 3):
        signature = flat[row * SIGNATURE_BYTES :]
        agreeing = related = splat(np.float32(1e-12))
        for color in range(N_COLORS):
            root = np.float32(signature[SHARES_START + color]) * np.float32(1 / 255)
            if root > 0:
                share = root * root * root * root
                agreeing = fma(load(family.agreeing, color), share, agreeing)
                related = fma(load(family.related, color), share, related)
        roots = cast(take(signature[SHARES_START:], load(family.members, 0)), np.float32) * (1 / 255)
        # The fourth power both undoes the root and makes a color count little unless most of its kin agree.
        kept = roots * (min(agreeing, related) / related)
        out[3 * row] = total(kept * kept * kept * kept * load(family.weights, 0))
        in_middle = in_whole = np.float32(0)
        for square in range(GRID**2):
            at = LAYOUT_START + 3 * square
            fit = family.typical[table[table_place(signature[at], signature[at + 1], signature[at + 2])]]
            in_middle += fit * middle[square]
            in_whole += fit
        out[3 * row + 1], out[3 * row + 2] = in_middle, in_whole / GRID**2
