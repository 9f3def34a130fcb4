"""Wide areas of one gray get one label. The network sees only so far, and can leave holes or blotches."""

import numpy as np

from pixclust.documents.pyramid import REACH, Pyramid, extended, extremes
from pixclust.spatial.components import components

#: Areas are found on the page halved this many times. The network needs no help with narrower ones.
_DEPTH = 2
_BLOCK = 1 << _DEPTH

#: A block is flat if it and its neighbors differ, in gray and in chroma, by at most this share of the
#: paper's gray.
_FLAT = 0.08

#: A solid is outlined by a step of this share of the paper's gray, except for this share of its rim.
_LEAST_STEP, _MOST_GAPS = 0.2, 0.05

#: An area's rim, where blocks are no longer flat, is this many blocks wide.
_RIM = 3

#: An area is ink if the network found this share of it to be,
_INK_SHARE = 0.2
#: or if it is under this share of the paper's gray and, unlike a margin, does not reach the page's edge.
_DARK = 0.45

#: Wide patches of ink in an area that is written on are errors, if they are under this share of it.
_MOST_BLOTCHES = 0.97

#: An area of fewer flat blocks than this is more likely a stroke than the ground of writing.
_LEAST_GROUND = 100

#: An area is never filled if this many pixels of other ink are in its rim: it is then their ground.
_LEAST_WRITING = 16

#: Other ink is darker than the area, or differs by this share of the step at its rim. Its edges do not.
_OTHER_INK = 0.85

#: A pixel is like an area if it differs by less than this share of the step at the rim.
_LIKE = 0.25


def mend_areas(ink: np.ndarray, pyramid: Pyramid) -> None:
    """In `ink`, complete large letters and solid shapes, and clear blotches from the ground of writing."""
    page, blocks = pyramid.levels[0].gray, pyramid.levels[_DEPTH].gray
    sampled = ink[::_BLOCK, ::_BLOCK]
    blocks = blocks[: sampled.shape[0], : sampled.shape[1]]
    low, high = extremes(pyramid.levels[1], _DEPTH - 1)  # That level has half the noise of the page.
    spread = _highest(high) - ~_highest(~low)
    flat = spread <= int(_FLAT * pyramid.paper)
    is_dark = blocks < int(_DARK * pyramid.paper)
    if not np.any(flat & (sampled | is_dark)):
        return
    chromas = pyramid.levels[_DEPTH - 1].cells[2:, REACH:-REACH, REACH:-REACH]
    for chroma in chromas:
        flat &= _highest(chroma) - ~_highest(~chroma) <= int(_FLAT * pyramid.paper)
    areas, count = components(flat.view(np.uint8) - np.uint8(1))  # Less one, the other blocks are nodata.
    sizes, inked, dark = (
        np.bincount(areas[flat & part], minlength=count) for part in (True, sampled, is_dark)
    )
    is_enclosed = ~np.isin(np.arange(count), np.r_[areas[0], areas[-1], areas[:, 0], areas[:, -1]])
    is_solid = (inked >= _INK_SHARE * sizes) | (is_enclosed & (2 * dark > sizes))
    is_blotched = np.bincount(areas[flat & ~_highest(~sampled)], minlength=count) > 0
    # An area as light as the paper may be a letter in a banner, and must never be cleared.
    is_shaded = (
        np.bincount(areas[flat & (blocks < int((1 - _FLAT) * pyramid.paper))], minlength=count) == sizes
    )
    is_blotched &= is_shaded & (inked < _MOST_BLOTCHES * sizes) & (sizes >= _LEAST_GROUND)
    if not (chosen := is_solid | is_blotched).any():
        return
    # Each block of a chosen area or its rim gets the position of a flat block of that area nearby.
    positions = np.arange(flat.size, dtype=areas.dtype).reshape(flat.shape)
    own = nearby = np.where(flat & chosen.take(areas), positions, -1)
    for _ in range(_RIM):
        nearby = np.where(nearby < 0, _highest(nearby), nearby)
    down, across = np.nonzero((nearby >= 0) & (~flat | (own >= 0)))
    source = nearby[down, across]
    rows = (down[:, None, None] * _BLOCK + np.arange(_BLOCK)[:, None]).clip(max=len(page) - 1)
    columns = (across[:, None, None] * _BLOCK + np.arange(_BLOCK)).clip(max=page.shape[1] - 1)
    lighter = page[rows, columns].astype(np.int16) - blocks.flat[source][:, None, None]
    distances = abs(lighter)
    steps, least = _highest(spread)[down, across], _LEAST_STEP * pyramid.paper
    edge, area, in_rim = np.maximum(steps, least)[:, None, None], areas.flat[source], ~flat[down, across]
    is_outlined = np.bincount(area, in_rim * ((steps < least) - _MOST_GAPS), count) < 0
    found = ink[rows, columns]
    writing = np.count_nonzero(found & ((lighter < -least) | (distances > _OTHER_INK * edge)), axis=(1, 2))
    is_bare = np.bincount(area, writing, count) < _LEAST_WRITING
    # The empty end of a dark row is no solid. What was found around it is unlike it, being blurred writing;
    # or its gray goes on past the rim, as paper between the letters.
    is_like = distances < _LIKE * edge
    unlike = np.sum(found & ~is_like, axis=(1, 2)) - np.sum(found & is_like, axis=(1, 2))
    going_on = _highest(nearby < 0)[down, across] * np.sum(~found & is_like, axis=(1, 2))
    is_solid &= is_bare & is_outlined & (np.bincount(area, unlike, count) < _LEAST_WRITING)
    is_solid &= np.bincount(area, going_on, count) < _LEAST_WRITING
    added = ~found & (distances < edge / 2) & is_solid[area, None, None]
    cleared = found & (distances < _FLAT * pyramid.paper) & (is_blotched & ~is_bare)[area, None, None]
    for chroma in chromas:  # Writing may differ from its ground in color alone.
        cleared[abs(chroma[down, across].astype(np.int16) - chroma.flat[source]) > _FLAT * pyramid.paper] = (
            False
        )
    block, row, column = np.nonzero(added | cleared)
    ink[rows[block, row, 0], columns[block, 0, column]] = added[block, row, column]


def _highest(plane: np.ndarray) -> np.ndarray:
    """The highest of each 3 x 3 values."""
    padded = extended(plane, 1, 1, 1)
    tall = np.maximum(np.maximum(padded[:-2], padded[2:]), padded[1:-1])
    return np.maximum(np.maximum(tall[:, :-2], tall[:, 2:]), tall[:, 1:-1])
