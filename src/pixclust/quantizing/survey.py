"""What a palette is fitted to: a sample of the pixels, the rare colors that it missed, and the flat colors.

Surveys of frames and of files merge, and stay about the same size however many there are.
"""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.pipeline.pictures import (
    BLACK,
    CLEAR,
    OPAQUE,
    WHITE,
    count_frames,
    hardened,
    packed_frames,
    unpacked,
)
from pixclust.quantizing.census import (
    Census,
    Counts,
    joined,
    merge_censuses,
    places_among,
    take_census,
    tallied,
    unseen,
)
from pixclust.quantizing.fidelity import loss_of
from pixclust.quantizing.relief import emphasis, on_edges, relief
from pixclust.runtime.progress import report
from pixclust.runtime.properties import cached_property
from pixclust.runtime.threads import parallel_stream
from pixclust.summary.sample import sample

#: The pixels sampled from one image.
SAMPLE_SIZE = 48_000
#: Any number of images together are sampled no more than this number would be.
_MOST_SAMPLES = 4
#: The fewest pixels sampled from a frame.
_FEWEST_SAMPLED = 64

#: Surveys are merged in batches of this size, which bounds memory.
_MOST_WAITING = 16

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

#: A picture is treated wholly as a graphic if solid colors cover the first fraction, or translucent ones the
#: second.
_GRAPHIC_SOLID, _GRAPHIC_TRANSLUCENT = 0.3, 0.1
#: Above this `Survey.graphic`, a picture is more a graphic than a photo.
MOSTLY_GRAPHIC = 0.5

#: A graphic with no more visible pixels than this is an icon.
_ICON_PIXELS = 20_000


@dataclass(frozen=True, eq=False)
class Survey:
    """Some pixels: all of them counted, a sample that was `drawn`, and those of it that are `flat`.

    Attributes:
        relief: that of the sample; see `relief`.
        extremes: which of pure black and pure white occur.
        loss: the root mean square error of the surveyed pixels against their files; 0 if none differs.
    """

    census: Census
    drawn: Counts
    relief: np.ndarray
    flat: Counts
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

    @cached_property
    def graphic(self) -> float:
        """From 0 for a photo to 1 for a screenshot or an icon, by its solid and its translucent colors."""
        translucent = self._cover(self.drawn.colors < OPAQUE)
        return min(1, self.solid_cover / _GRAPHIC_SOLID + translucent / _GRAPHIC_TRANSLUCENT)

    @cached_property
    def is_icon(self) -> bool:
        return self.graphic > MOSTLY_GRAPHIC and bool(self.drawn.weights.sum() <= _ICON_PIXELS)

    @cached_property
    def solid_cover(self) -> float:
        """The fraction of the visible pixels that have a solid color."""
        return self._cover(self._is_solid) if len(self.solids) else 0.0

    @cached_property
    def solids(self) -> np.ndarray:
        """The colors of flat areas, such as the panels of a screenshot, commonest first."""
        if not len(self.flat.colors):
            return self.flat.colors
        common = self.flat.take(np.argsort(-self.flat.weights, kind="stable")[: 8 * _MOST_SOLIDS])
        large = common.take(common.weights >= _SOLID_SHARE * self.drawn.weights.sum())
        gaps = np.abs(unpacked(large.colors)[:, None].astype(np.int16) - unpacked(common.colors))
        around = (gaps.max(axis=2, initial=0) <= _SOLID_LEVELS) @ common.weights - large.weights
        return large.colors[large.weights >= _SOLID_LEAD * around][:_MOST_SOLIDS]

    @cached_property
    def visible(self) -> Counts:
        """Colors that stand for all but the transparent pixels, with one at least from every coarse cell.

        Unless the census is exact, they start with the sample.
        """
        counted = self.census.counts.take(slice(int(self.has_clear), None))
        if self.census.exact:
            return counted
        return joined([self.drawn, unseen(counted, self.drawn.colors)])

    @cached_property
    def edges(self) -> Counts:
        """The blended pixels on edges, among the sample."""
        return self.drawn.take(np.flatnonzero(self._is_blended))

    def emphasized(self, smooth_boost: float) -> Counts:
        """`visible`, with more weight where errors show most."""
        drawn, (colors, weights) = self.drawn, self.visible
        if not len(drawn.colors):
            return self.visible
        factor, extra = emphasis(self.relief, drawn.weights, self._is_blended, self.graphic, smooth_boost)
        weights = weights * factor
        if self.census.exact:
            return Counts(
                colors, weights + np.bincount(places_among(drawn.colors, colors), extra, len(colors))
            )
        weights[: len(extra)] += extra
        return Counts(colors, weights)

    def hardened(self) -> "Survey":
        """The survey of the same pixels, with each made opaque or transparent."""
        counts = Counts(hardened(self.census.counts.colors), self.census.counts.weights)
        return replace(
            self,
            census=Census(tallied(counts), self.census.exact),
            drawn=self.drawn.hardened(),
            relief=self.relief[:, hardened(self.drawn.colors) != CLEAR],
            flat=tallied(self.flat.hardened()),
        )

    def thinned(self) -> "Survey":
        """The survey with a sample no larger than one image has, whose pixels then have equal weight."""
        colors, weights = self.drawn
        if len(colors) <= SAMPLE_SIZE:
            return self
        each = weights.sum() / SAMPLE_SIZE
        kept = weights.cumsum().searchsorted((np.arange(SAMPLE_SIZE) + 0.5) * each)
        drawn = Counts(colors[kept], np.full(SAMPLE_SIZE, each))
        return replace(self, drawn=drawn, relief=self.relief.take(kept, axis=1))

    @cached_property
    def _is_solid(self) -> np.ndarray:
        return places_among(self.drawn.colors, self.solids) >= 0

    @cached_property
    def _is_blended(self) -> np.ndarray:
        return on_edges(self.relief) & ~self._is_solid

    def _cover(self, which: np.ndarray) -> float:
        return float((self.drawn.weights * which).sum() / max(1, self.drawn.weights.sum()))


def survey_image(image: Image, n_images: int = 1) -> Survey:
    """Survey every frame of an image, which is one of `n_images` that are to share a palette."""
    n_frames = count_frames(image)
    size = max(_FEWEST_SAMPLED, SAMPLE_SIZE * min(n_images, _MOST_SAMPLES) // n_images // n_frames)

    def surveys() -> Iterator[Survey]:
        frames, n_pixels = enumerate(packed_frames(image)), image.size // n_frames
        made = parallel_stream(lambda each: survey_frame(each[1], size, each[0]), frames, n_pixels)
        for done, survey in enumerate(made, 1):
            yield survey
            report("Reading", done, n_frames)

    return replace(merge_surveys(surveys()), animated=image.frames, loss=loss_of(image))


def survey_still(image: Image, frame: np.ndarray) -> Survey:
    """The same for a still picture whose pixels are packed already."""
    return replace(survey_frame(frame, SAMPLE_SIZE, 0), loss=loss_of(image))


def merge_surveys(surveys: Iterable[Survey]) -> Survey:
    """Merge one or more surveys as they come."""
    parts: list[Survey] = []
    for survey in surveys:
        parts = [*(parts if len(parts) < _MOST_WAITING else [_merged(parts)]), survey]
    return _merged(parts)


def _merged(parts: list[Survey]) -> Survey:
    if len(parts) == 1:
        return parts[0]
    return Survey(
        merge_censuses([part.census for part in parts]),
        joined([part.drawn for part in parts]),
        np.hstack([part.relief for part in parts]),
        tallied(joined([part.flat for part in parts])),
        frozenset().union(*(part.extremes for part in parts)),
        any(part.animated for part in parts),
        max(part.loss for part in parts),
    )


def survey_frame(frame: np.ndarray, size: int, seed: int) -> Survey:
    pixels = frame.reshape(-1)
    census = take_census(pixels)
    colors = census.counts.colors
    if not colors[-1]:
        nothing = Counts(colors[:0], np.zeros(0))
        return Survey(census, nothing, np.zeros((2, 0), np.uint8), nothing)
    if len(pixels) <= size:
        keys = np.flatnonzero(pixels)
        weights = np.ones(len(keys))
    else:
        _, weights, keys, _ = sample(
            [Scene.of(Image(unpacked(frame), alpha=bool(colors[0] < OPAQUE)))], size, seed
        )
    drawn = Counts(pixels.take(keys), weights)
    places = keys[::_FLAT_EVERY]
    steps = _FLAT_REACH * np.array([1, -1, frame.shape[1], -frame.shape[1]])
    same = (pixels.take(places + step, mode="clip") == drawn.colors[::_FLAT_EVERY] for step in steps)
    flat = drawn.take(np.flatnonzero(functools.reduce(np.logical_and, same)) * _FLAT_EVERY)
    # White is the largest color of its cell, so even a coarse census names it. Black must be looked for.
    has_black = bool(((colors if census.exact else pixels) == BLACK).any())
    extremes = frozenset([int(BLACK)] * has_black + [int(WHITE)] * bool(colors[-1] == WHITE))
    flat = tallied(Counts(flat.colors, flat.weights * _FLAT_EVERY))
    return Survey(census, drawn, relief(frame, keys), flat, extremes)
