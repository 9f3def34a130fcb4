"""The inks of artwork: the colors that it was drawn in, without the blends on its soft edges.

A picture is artwork if nearly every pixel is an ink, or a blend of two inks next to one. Inks are the colors
of flat areas, and for strokes too thin to have any, the far end of their blends with the background.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.image.scene import Scene
from pixclust.pipeline.pictures import OPAQUE, count_frames, packed, packed_frames, unpacked

#: Artwork has at most this many inks. With more, their blends would explain the colors of any photo.
_MOST_INKS = 16

#: This many pixels that differ from the background are examined, and at least this many in each frame.
_EXAMINED, _LEAST_EXAMINED = 6000, 200

#: Colors within this many 8-bit levels in each channel are one ink, as JPEG ripples by about this much.
_SAME = 12

#: A pixel is flat if its four neighbors are within this many levels. So are most pixels of a solid ink.
_FLAT = 4

#: Away from edges, artwork stays within this number of levels of its inks. A sky or a wall in a photo does
#: not.
_ROUNDING = 2
#: The fraction of pixels that may break that rule, since JPEG disturbs some.
_MOST_SHADED = 0.3

#: Beside an edge, some nearby pixel differs by this many levels.
_EDGE = 36

#: The fewest examined pixels that make an ink.
_FEWEST = 4
#: A thin ink also needs this fraction of the examined pixels, or it is taken for JPEG's fringe.
_LEAST_SHARE = 0.03

#: A blend may lie off the line between its two inks by `_SAME`, plus this fraction of its distance from the
#: nearer one, since JPEG blurs hue more than lightness.
_OFF_LINE = 0.3

#: Blends of one thin ink with the background point the same way from it, within the angle of this cosine.
_SAME_WAY = 0.97

#: At most this share of the examined pixels of artwork is neither an ink nor next to one.
_MOST_UNEXPLAINED = 0.15

#: The rows and columns from a pixel to itself, its eight neighbors, and eight pixels beyond a soft edge.
_AROUND = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_OFFSETS = np.concatenate([[(0, 0)], _AROUND, 3 * _AROUND])

#: JPEG keeps this mixture of red, green and blue sharp.
_LUMA = np.array([0.299, 0.587, 0.114])


class Unblended(NamedTuple):
    """Examined pixels: their (n, 3) uint8 colors, the ink of each, and how many pixels each stands for."""

    colors: np.ndarray
    inks: np.ndarray
    weights: np.ndarray


def unblended(scenes: Sequence[Scene], seed: int) -> Unblended | None:
    """The counted pixels with their inks, or None unless the pictures are artwork with soft edges."""
    size = max(_LEAST_EXAMINED, _EXAMINED // sum(count_frames(scene.image) for scene in scenes))
    rng = np.random.default_rng(seed)
    parts = [part for scene in scenes for part in _examined(scene, size, rng)]
    if not parts:
        return None
    around, areas, weights = map(np.concatenate, zip(*parts, strict=True))
    # NumPy is fast along the axis that is contiguous, so that is made the pixels'.
    around = np.asfortranarray(around)
    clear = around < OPAQUE
    shown = np.where(clear, around[:, :1], around).T
    patches = np.array([shown >> shift & 255 for shift in (0, 8, 16)], np.int16).T
    colors, flat = patches[:, 0], _gaps(patches[:, 1:5], patches[:, :1]).max(axis=1) <= _FLAT
    inks = _solid_inks(colors[flat], areas[flat])
    if not len(inks) or not (is_blend := _to_nearest(colors, inks) > _SAME).any():
        return None
    # In a photo or a gradient, the other colors fill areas of their own.
    to_ink = _to_nearest(patches, inks)
    stray = is_blend & (flat | ((to_ink > _SAME) & ~clear).all(axis=1))
    drawn = _gaps(colors, inks[0]) > _SAME
    contrast = _gaps(patches, patches[:, :1]).max(axis=1)
    calm = contrast <= _SAME
    if areas[calm & (to_ink[:, 0] > _ROUNDING)].sum() > _MOST_SHADED * areas[calm].sum():
        return None
    # Shading passes through many colors in small steps, and so has chance inks that explain the rest.
    stray |= drawn & (to_ink[:, 0] > _FLAT) & (contrast < _EDGE)
    if stray.sum() > _MOST_UNEXPLAINED * drawn.sum():
        return None
    while len(inks) < _MOST_INKS:
        left = ~_nearest_blends(colors, inks)[1]
        ink = _thin_ink(patches, left, inks[0], max(_FEWEST, _LEAST_SHARE * drawn.sum()))
        if ink is None or _gaps(inks, ink).min() <= _SAME:
            break
        inks = np.vstack([inks, ink])
    else:
        return None
    (nearer, farther), _ = _nearest_blends(colors, inks)
    # The blends of a background that is left out count for the ink that they surround.
    named = ~_counts_as_value(inks, scenes[0])
    left_out, is_paper = named.copy(), ~is_blend & (nearer == 0)
    left_out[0] |= 2 * weights[is_paper].sum() < areas[is_paper].sum()
    owners = np.where(is_blend & left_out[nearer], farther, nearer)
    ignored = named[owners] | (left_out[owners] & ~flat)
    if not (kept := (weights > 0) & ~ignored).any():
        return None
    return Unblended(colors[kept].astype(np.uint8), inks[owners[kept]].astype(np.uint8), weights[kept])


def _examined(
    scene: Scene, size: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each frame, packed pixels at `_OFFSETS`, the area that each stands for, and how much of it counts.

    The most common color is given once, so that a small logo on a large background is examined closely.
    """
    image = scene.image
    for index, frame in enumerate(packed_frames(image)):
        leading = (slice(index, index + 1),) if image.frames else ()
        piece = scene.piece(leading + tuple(slice(0, length) for length in frame.shape))
        valid = scene.validity.block(piece.pixels, piece.mask)[1]
        pixels = frame.reshape(-1)
        counts = valid != 0 if len(valid) else np.ones(frame.size, bool)
        shown = counts | (pixels >= OPAQUE)
        if not shown.any():
            continue
        colors, sizes = np.unique(pixels[_some_of(shown, _LEAST_EXAMINED, rng)], return_counts=True)
        common = colors[sizes.argmax()]
        is_common = shown & (pixels == common)
        areas = np.array([np.count_nonzero(is_common & counts), np.count_nonzero(is_common & ~counts)], float)
        yield np.full((2, len(_OFFSETS)), common), areas, areas * (1, 0)
        places = _some_of(others := shown & ~is_common, size, rng)
        rows, columns = (
            (along + offsets[:, None]).clip(0, length - 1)
            for along, offsets, length in zip(
                divmod(places, frame.shape[1]), _OFFSETS.T, frame.shape, strict=True
            )
        )
        areas = np.full(len(places), np.count_nonzero(others) / max(1, len(places)))
        yield pixels.take(rows * frame.shape[1] + columns).T, areas, areas * counts[places]


def _some_of(flags: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The places of about `size` true flags, or of all if there are no more, without listing them all."""
    count = int(np.count_nonzero(flags))
    draws = size * len(flags) // max(1, count)
    if count > size and draws < count:
        places = rng.integers(0, len(flags), 2 * draws)
        return places[flags[places]][:size]
    return rng.choice(np.flatnonzero(flags), min(size, count), replace=False)


def _counts_as_value(inks: np.ndarray, scene: Scene) -> np.ndarray:
    """False for the inks that `ignore` names."""
    image = scene.image
    white = white_level(image.dtype)
    pixels = np.column_stack(
        [inks[:, : image.n_bands] * (white / 255), np.full((len(inks), int(image.alpha)), white)]
    )
    valid = scene.validity.block(pixels.astype(image.dtype))[1]
    return valid != 0 if len(valid) else np.ones(len(inks), bool)


def _gaps(colors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The largest difference in any channel."""
    gaps = abs(colors - others)
    return np.maximum(np.maximum(gaps[..., 0], gaps[..., 1]), gaps[..., 2])


def _to_nearest(colors: np.ndarray, inks: np.ndarray) -> np.ndarray:
    return functools.reduce(np.minimum, (_gaps(colors, ink) for ink in inks))


def _most_common(colors: np.ndarray) -> np.ndarray:
    _, first, counts = np.unique(packed(colors), return_index=True, return_counts=True)
    return colors[first[counts.argmax()]]


def _solid_inks(colors: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The (n, 3) colors at which flat pixels pile up, the most common first."""
    inks: list[np.ndarray] = []
    keys, inverse = np.unique(packed(colors), return_inverse=True)
    colors, areas = unpacked(keys)[:, :3].astype(np.int16), np.bincount(inverse, areas)
    for _ in range(_MOST_INKS):
        if not areas.any():
            break
        gaps = _gaps(colors, ink := colors[areas.argmax()])
        area = areas[gaps <= _FLAT].sum()
        if area >= _FEWEST and 2 * area > areas[gaps <= 2 * _SAME].sum():
            inks.append(ink)
        areas[gaps <= _SAME] = 0
    return np.array(inks, np.int16)


def _nearest_blends(colors: np.ndarray, inks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (2, n) nearer and farther ink of the blend most like each color, and whether it is like it."""
    values = colors.astype(np.float32)
    to_inks = np.array([_gaps(colors, ink) for ink in inks])
    ends = np.tile(to_inks.argmin(axis=0), (2, 1))
    least = np.where(to_inks.min(axis=0) <= _SAME, -1, np.inf)
    for first, second in itertools.combinations(range(len(inks)), 2):
        line, offsets = (inks[second] - inks[first]).astype(np.float32), values - inks[first]
        along = (offsets @ line / (line @ line)).clip(0, 1)
        # Most blends are with the background, so another pair has to fit clearly better.
        off = _gaps(offsets, along[:, None] * line) + (first > 0) * _FLAT
        better = off < least
        least[better] = off[better]
        ends[:, better] = np.where(along[better] < 0.5, [[first], [second]], [[second], [first]])
    return ends, least <= _SAME + _OFF_LINE * np.take_along_axis(to_inks, ends, 0).min(axis=0)


def _thin_ink(patches: np.ndarray, left: np.ndarray, paper: np.ndarray, fewest: float) -> np.ndarray | None:
    """The ink whose blends with the background explain most of the pixels that are `left`."""
    if left.sum() < fewest:
        return None
    around = (patches - paper).astype(np.float32)
    reaches = np.sqrt(np.einsum("ijk,ijk->ij", around, around))
    offsets, strongest, lengths = around[:, 0], reaches[:, :9].max(axis=1), reaches[:, 0]
    ways = offsets / np.maximum(lengths, 1)[:, None]
    # The middle of a stroke is farther from the background than all its neighbors.
    peaks = left & (lengths >= strongest)
    if not peaks.any():
        return None
    tried = ways[peaks][:: 1 + peaks.sum() // _LEAST_EXAMINED]
    way = tried[((tried @ ways[left].T > _SAME_WAY) @ lengths[left]).argmax()]
    alike = ways @ way > _SAME_WAY
    if (alike & left).sum() < fewest:
        return None
    peaks &= alike
    # Sharpening overshoots in a few pixels, and thin places fall short in many.
    length = np.quantile(lengths[peaks], 0.9)
    full = patches[peaks & (lengths > 0.9 * length), 0]
    ink = _most_common(full)
    if (full == ink).all(axis=1).sum() >= max(_FEWEST, len(full) / 5):
        return ink
    # JPEG spreads a stroke's hue over its surroundings, so they are summed too. Its luma stays in place.
    nearby = around[np.arange(len(around)), reaches.argmax(axis=1)]
    way = offsets[nearby @ way > _SAME_WAY * reaches.max(axis=1)].sum(axis=0) + way
    way /= np.linalg.norm(way)
    if abs(way @ _LUMA) > _OFF_LINE:
        length = np.median(((full - paper) @ _LUMA) / (way @ _LUMA))
    return (paper + way * length).round().clip(0, 255).astype(np.int16)
