"""What a palette is fitted to: a sample of the pixels, the rare colors that it missed, and the flat colors.

Surveys of frames and of files merge, and stay about the same size however many there are.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.pipeline.pictures import (
    BLACK,
    CLEAR,
    OPAQUE,
    WHITE,
    among,
    count_frames,
    hardened,
    packed_frames,
    unpacked,
)
from pixclust.quantizing.fidelity import loss_of
from pixclust.quantizing.relief import relief
from pixclust.runtime.hashing import find_slot
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.progress import report
from pixclust.runtime.threads import parallel_map, parallel_stream
from pixclust.summary.sample import sample

#: The pixels sampled from one image.
_SAMPLE_SIZE = 48_000
#: Any number of images together are sampled no more than this number would be.
_MOST_SAMPLES = 4
#: The fewest pixels sampled from a frame.
_FEWEST_SAMPLED = 64

#: Surveys are merged in batches of this size, which bounds memory.
_MOST_WAITING = 16

#: A census counts up to this many colors. Beyond that it counts the cells of `_COARSE`, which are as many.
_MOST_COUNTED = 8192
_EXACT, _COARSE = np.uint32(0xFFFF_FFFF), np.uint32(0x80F0_F0F0)
_CENSUS_PIXELS = 1 << 20

#: A pixel is flat if the four pixels at this distance above, below and beside it have its color.
_FLAT_REACH = 3
#: Only every fourth pixel of the sample is tested for that.
_FLAT_EVERY = 4

#: A color is solid if it is flat over this fraction of the picture.
_SOLID_SHARE = 0.0005
#: It must also be `_SOLID_LEAD` times as common as all other flat colors within `_SOLID_LEVELS` of it, which
#: rules out the steps of a gradient.
_SOLID_LEVELS = 3
_SOLID_LEAD = 4
_MOST_SOLIDS = 64

#: A picture with this many colors or fewer is a drawing, a chart or pixel art.
_MOST_DRAWN_COLORS = 64
#: So is one in which solid colors cover more than this fraction.
_MOST_SOLID_COVER = 0.5


class Counts(NamedTuple):
    """Packed colors, and how many pixels each stands for."""

    colors: np.ndarray
    weights: np.ndarray

    def hardened(self) -> "Counts":
        """Those that are at least half opaque, made wholly so."""
        colors = hardened(self.colors)
        return Counts(colors, self.weights).take(colors != CLEAR)

    def take(self, which: np.ndarray) -> "Counts":
        return Counts(self.colors[which], self.weights[which])


class Census(NamedTuple):
    """Every pixel counted: by color if `exact`, else by coarse cell, under the largest color in the cell."""

    counts: Counts
    exact: bool


class Survey(NamedTuple):
    """Some pixels: all of them counted, a sample that was `drawn`, and those of it that are `flat`.

    Attributes:
        smooth: those of the sample that lie in smooth areas, with the weight that they get in addition.
        edges: those of it that lie on edges.
        extremes: which of pure black and pure white occur.
        loss: the root mean square error of the surveyed pixels against their files; 0 if none differs.
    """

    census: Census
    drawn: Counts
    flat: Counts
    smooth: Counts
    edges: Counts
    extremes: frozenset[int] = frozenset()
    animated: bool = False
    loss: float = 0.0

    @property
    def has_clear(self) -> bool:
        return bool(self.census.counts.colors[0] == CLEAR)

    @property
    def is_continuous(self) -> bool:
        """Whether the pixels have continuous tones, as those of a photo do."""
        if self.census.exact and len(self.census.counts.colors) <= _MOST_DRAWN_COLORS:
            return False
        return self.solid_cover <= _MOST_SOLID_COVER

    @property
    def solid_cover(self) -> float:
        """The fraction of the visible pixels that have a solid color."""
        solid = self.drawn.weights[among(self.drawn.colors, self.solids())].sum()
        return float(solid / max(1, self.drawn.weights.sum()))

    def hardened(self) -> "Survey":
        """The survey of the same pixels, with each made opaque or transparent."""
        counts = Counts(hardened(self.census.counts.colors), self.census.counts.weights)
        return self._replace(
            census=Census(_tallied(counts), self.census.exact),
            drawn=self.drawn.hardened(),
            flat=_tallied(self.flat.hardened()),
            smooth=self.smooth.hardened(),
            edges=self.edges.hardened(),
        )

    def visible(self) -> Counts:
        """Colors that stand for all but the transparent pixels, with one at least from every coarse cell."""
        counted = self.census.counts.take(self.census.counts.colors != CLEAR)
        if self.census.exact:
            return counted
        seen = np.zeros(1 << 16, bool)
        seen[_cell_numbers(self.drawn.colors)] = True
        return joined([self.drawn, counted.take(~seen[_cell_numbers(counted.colors)])])

    def solids(self) -> np.ndarray:
        """The colors of flat areas, such as the panels of a screenshot, commonest first."""
        common = self.flat.take(np.argsort(-self.flat.weights, kind="stable")[: 8 * _MOST_SOLIDS])
        large = common.take(common.weights >= _SOLID_SHARE * self.drawn.weights.sum())
        gaps = np.abs(unpacked(large.colors)[:, None].astype(np.int16) - unpacked(common.colors))
        around = (gaps.max(axis=2, initial=0) <= _SOLID_LEVELS) @ common.weights - large.weights
        return large.colors[large.weights >= _SOLID_LEAD * around][:_MOST_SOLIDS]


def survey_image(image: Image, n_images: int = 1) -> Survey:
    """Survey every frame of an image, which is one of `n_images` that are to share a palette."""
    n_frames = count_frames(image)
    size = max(_FEWEST_SAMPLED, _SAMPLE_SIZE * min(n_images, _MOST_SAMPLES) // n_images // n_frames)

    def surveys() -> Iterator[Survey]:
        frames, n_pixels = enumerate(packed_frames(image)), image.size // n_frames
        made = parallel_stream(lambda each: survey_frame(each[1], size, each[0]), frames, n_pixels)
        for done, survey in enumerate(made, 1):
            yield survey
            report("Reading", done, n_frames)

    return merge_surveys(surveys())._replace(animated=image.frames, loss=loss_of(image))


def merge_surveys(surveys: Iterable[Survey]) -> Survey:
    """Merge one or more surveys as they come."""
    parts: list[Survey] = []
    for survey in surveys:
        parts = [*(parts if len(parts) < _MOST_WAITING else [_merged(parts)]), survey]
    return _merged(parts)


def _merged(parts: list[Survey]) -> Survey:
    if len(parts) == 1:
        return parts[0]
    censuses, drawn, flat, smooth, edges, extremes, animated, losses = zip(*parts, strict=True)
    return Survey(
        _merge_censuses(censuses),
        joined(drawn),
        _tallied(joined(flat)),
        joined(smooth),
        joined(edges),
        frozenset().union(*extremes),
        any(animated),
        max(losses),
    )


def joined(parts: Sequence[Counts]) -> Counts:
    return Counts(*map(np.concatenate, zip(*parts, strict=True)))


def survey_frame(frame: np.ndarray, size: int, seed: int) -> Survey:
    pixels = frame.reshape(-1)
    blocks = [pixels[start : start + _CENSUS_PIXELS] for start in range(0, len(pixels), _CENSUS_PIXELS)]
    census = _merge_censuses(parallel_map(_census, blocks))
    colors = census.counts.colors
    if not colors[-1]:
        nothing = Counts(colors[:0], np.zeros(0))
        return Survey(census, nothing, nothing, nothing, nothing)
    found = sample([Scene.of(Image(unpacked(frame), alpha=bool(colors[0] < OPAQUE)))], size, seed)
    drawn = Counts(pixels.take(found.keys), found.weights)
    places = found.keys[::_FLAT_EVERY]
    steps = _FLAT_REACH * np.array([1, -1, frame.shape[1], -frame.shape[1]])
    same = (pixels.take(places + step, mode="clip") == drawn.colors[::_FLAT_EVERY] for step in steps)
    flat = drawn.take(np.flatnonzero(functools.reduce(np.logical_and, same)) * _FLAT_EVERY)
    # White is the largest color of its cell, so even a coarse census names it. Black must be looked for.
    has_black = any((block == BLACK).any() for block in ([colors] if census.exact else blocks))
    extremes = frozenset([int(BLACK)] * has_black + [int(WHITE)] * bool(colors[-1] == WHITE))
    boosts, is_edge = relief(frame, found.keys)
    smooth = Counts(drawn.colors, drawn.weights * boosts).take(np.flatnonzero(boosts))
    flat = _tallied(Counts(flat.colors, flat.weights * _FLAT_EVERY))
    return Survey(census, drawn, flat, smooth, drawn.take(np.flatnonzero(is_edge)), extremes)


def _cell_numbers(colors: np.ndarray) -> np.ndarray:
    """Fold the bits of `_COARSE` into 16."""
    cells = colors & _COARSE
    return (cells | cells >> 20) & 0xFFFF


def _tallied(counts: Counts, mask: np.uint32 = _EXACT) -> Counts:
    """Add up the colors that agree under `mask`, and sort them. Transparency stays apart."""
    keys, inverse = np.unique(np.where(counts.colors, (counts.colors & mask) + 1.0, 0), return_inverse=True)
    colors = np.zeros(len(keys), np.uint32)
    np.maximum.at(colors, inverse, counts.colors)
    order = colors.argsort()
    return Counts(colors, np.bincount(inverse, counts.weights, len(keys))).take(order)


def _merge_censuses(parts: Sequence[Census]) -> Census:
    counts = _tallied(joined([part.counts for part in parts]))
    if all(part.exact for part in parts) and len(counts.colors) <= _MOST_COUNTED:
        return Census(counts, True)
    return Census(_tallied(counts, _COARSE), False)


def _census(pixels: np.ndarray) -> Census:
    for mask in (_EXACT, _COARSE):
        table = np.zeros((4 << min(len(pixels), _MOST_COUNTED).bit_length(), 2), np.uint32)
        if _count(pixels, mask, table):
            break
    colors, counts = table[table[:, 1] > 0].T
    clear = [Counts(np.array([CLEAR]), np.array([n]))] if (n := len(pixels) - counts.sum(dtype=float)) else []
    return Census(joined([*clear, Counts(colors, counts.astype(float))]), bool(mask == _EXACT))


@kernel
def _count(pixels: np.ndarray, mask: np.uint32, table: np.ndarray) -> bool:
    """Fill a hash table with each cell's largest visible color and count. False if there are too many."""
    n_cells = index = 0
    while index < len(pixels):
        color, start = pixels[np.uint64(index)], index
        index += 1
        if mask == _EXACT:  # Flat art is mostly runs. In a photo, looking for them would only cost time.
            while index < len(pixels) and pixels[np.uint64(index)] == color:
                index += 1
        if color:
            slot = find_slot(color & mask, len(table), _holds_other_cell, (table, mask))
            n_cells += table[slot, 1] == 0
            if n_cells > _MOST_COUNTED:
                return False
            table[slot, 0] = max(table[slot, 0], color)
            table[slot, 1] += index - start
    return True


@inline
def _holds_other_cell(table: tuple[np.ndarray, np.uint32], slot: int, cell: np.uint32) -> bool:
    rows, mask = table
    return rows[slot, 1] != 0 and rows[slot, 0] & mask != cell
