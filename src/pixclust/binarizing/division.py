"""Finding the real threshold where Otsu's splits off a few hot or dead pixels, or only halves the noise.

Values alone cannot tell hot pixels from a page number, so a split that looks wrong is checked in the image.
Ordinary images are settled by the figures of the fit, and are not read again.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pixclust.binarizing.thresholds import APART, BLANK_CONTRAST
from pixclust.cluster.algorithms.optimum import optimal_centers
from pixclust.image.image import Image
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.pipeline.fitting import Clustering, label_with
from pixclust.pipeline.labeling import Labeler
from pixclust.summary.points import Points

#: A class may be hot or dead pixels only if it has under this share of the image.
_FEW = 0.005

#: Hot pixels of very different values are split off in turn, at most this many times.
_MOST_ROUNDS = 8

#: Pixels of one value that lie this many standard deviations from all the rest are sensor defects even if
#: they touch, as in a dead column.
_STUCK_DEVIATIONS = 30

#: So are this many pixels of any values that lie as far, as in a cluster or a cosmic ray's track.
_LARGEST_CLUSTER = 16

#: A mark is a small feature on a plain background. Its pixels lie at least this many standard deviations from
#: the background, which noise does in one pixel of 300,000.
_MARK_DEVIATIONS = 4.5

#: The deviations that a mark needs where the background varies smoothly, and so may be a subject itself.
_CLEAR_DEVIATIONS = 10

#: A mark's flanks are the touching pixels that lie this many deviations from the background. Noise seldom
#: puts three of them together.
_FLANK_DEVIATIONS = 3

#: The largest ratio of a mark's area with its flanks to its area without them, which allows for blur.
_SOFT_FLANKS = 2

#: That ratio for faint marks that cover much of an image. Softer ones are shadows, as in sand or gravel.
_SHARP_FLANKS = 1.3

#: Fewer pixels than this are no mark.
_FEWEST_MARKED = 6

#: Values are noise if nearby pixels differ by at least this share of what unrelated pixels would.
_NOISE_SHARE = 0.8

#: The distance between those nearby pixels. JPEG and demosaicing correlate closer ones.
_LAG = 3

#: The side of the square, at the image's center, in which noise is measured.
_PROBE_SIDE = 512


class Division(NamedTuple):
    """A threshold, the mean of each class, the variance within them, and what was wrong with the first."""

    threshold: float
    means: tuple[float, float]
    error: float
    fault: str


class _Split(NamedTuple):
    """Two classes: their means, the light one's share, and the variance within them."""

    dark: float
    light: float
    share: float
    error: float

    @property
    def threshold(self) -> float:
        return (self.dark + self.light) / 2

    @property
    def mean(self) -> float:
        return self.dark + self.share * (self.light - self.dark)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.error + self.share * (1 - self.share) * (self.light - self.dark) ** 2)

    @property
    def is_lopsided(self) -> bool:
        return not _FEW < self.share < 1 - _FEW

    @property
    def is_apart(self) -> bool:
        return (self.light - self.dark) ** 2 > APART**2 * self.error

    @property
    def is_faint(self) -> bool:
        return self.light - self.dark < BLANK_CONTRAST * self.light


def real_division(clustering: Clustering, scenes: Sequence[Scene]) -> Division | None:
    """The real division of one band, or None if the fit is that, or if there is no other."""
    sample = clustering.summary.sample
    values, weights = sample.pixels[:, 0], sample.weights
    # Rounding to whole levels is noise too: two neighboring levels are not two classes.
    rounding = (values.dtype.kind != "f") / 12
    error = clustering.error + rounding
    dark, light = clustering.values[:, 0].tolist()
    split = _Split(dark, light, float(clustering.sample_counts[1] / clustering.sample_counts.sum()), error)
    found = None
    for _ in range(_MOST_ROUNDS):
        if not split.is_lopsided:
            break
        few = (values > split.threshold) == (split.share < 0.5)
        rest = _otsu(values[~few], weights[~few], rounding)
        if (
            rest is None
            or not few.any()
            or not _are_defects(values[few], weights[few].sum(), split, rest, scenes)
        ):
            return found
        values, weights, were_dark, split = values[~few], weights[~few], split.share > 0.5, rest
        # Specks on a blank page, or single stars in an empty sky, are all that there is to find.
        if split.is_apart or not ((were_dark and split.is_faint) or _is_noise(split, scenes)):
            fault = "splits off only a few hot or dead pixels"
            found = Division(split.threshold, (split.dark, split.light), split.error, fault)
    return found if split.is_apart else _marks(split, values, weights, rounding, scenes) or found


def without_hot_pixels(
    clustering: Clustering, scenes: Sequence[Scene], fit: Callable[[Sequence[Scene]], Clustering]
) -> Clustering | None:
    """For classes that no threshold describes: a new `fit`, if the light class is only single hot pixels."""
    found, rest = clustering, scenes
    for _ in range(_MOST_ROUNDS):
        if len(found.counts) < 2 or not 0 < found.counts[1] < _FEW * found.counts.sum():
            break
        labels = _label_scenes(found, rest)
        if 2 * len(_touching(labels, 1, 1)) >= found.counts[1]:
            break
        rest = [
            replace(scene, masks=(each.map(_is_dark, bool),))
            for scene, each in zip(rest, labels, strict=True)
        ]
        found = fit(rest)
    if found is clustering or len(found.counts) < 2:
        return None
    # Single stars in an empty sky are all that there is to find.
    if _is_noise(_Split(0, 1, found.counts[1] / found.counts.sum(), 0), _label_scenes(found, rest)):
        return None
    return label_with(scenes, found.summary, found.run)


def _label_scenes(clustering: Clustering, scenes: Sequence[Scene]) -> list[Scene]:
    """Scenes whose one band is the label: 0, 1, or a larger number for a pixel that is left out."""
    labeler = Labeler.of(clustering.summary.space, clustering.run.fit)
    rasters = (scene.map(partial(_label_band, labeler, scene.validity), np.uint8, (1,)) for scene in scenes)
    return [Scene.of(Image(raster, nodata=(np.iinfo(np.uint8).max,))) for raster in rasters]


def _label_band(labeler: Labeler, validity: Validity, piece: Piece) -> np.ndarray:
    return labeler.labels(piece, validity=validity)[..., None]


def _is_dark(piece: Piece) -> np.ndarray:
    return piece.pixels[..., 0] == 0


def _otsu(values: np.ndarray, weights: np.ndarray, rounding: float) -> _Split | None:
    if not len(values) or (low := float(values.min())) == (high := float(values.max())):
        return None
    # As many bins as 16 bits have levels, so that a large sample of floats needs no sorting.
    step = (high - low) / 0xFFFF
    counts = np.bincount(((values.astype(float) - low) / step).round().astype(np.intp), weights)
    levels = np.flatnonzero(counts)
    counts = counts[levels] / counts.sum()
    dark, light = optimal_centers(Points(levels[:, None].astype(np.float32), counts), 2)[:, 0].tolist()
    is_light = levels > (dark + light) / 2
    error = float(counts @ np.square(levels - np.where(is_light, light, dark))) * step**2
    return _Split(low + dark * step, low + light * step, float(counts @ is_light), error + rounding)


def _are_defects(few: np.ndarray, count: float, split: _Split, rest: _Split, scenes: Sequence[Scene]) -> bool:
    """Whether the small class is mostly single pixels, or is stuck or tiny and far from a real subject."""
    is_stuck, is_tiny = few.min() == few.max(), count <= _LARGEST_CLUSTER
    is_far = split.light - split.dark > _STUCK_DEVIATIONS * rest.deviation
    # A faint division beside ink is the paper's shading. A camera's offset makes real ones look faint.
    may_be_ink = split.share > 0.5 and split.dark >= 0
    is_subject = rest.is_apart and not (rest.is_lopsided or (rest.is_faint and may_be_ink))
    if (is_stuck or is_tiny) and is_far and is_subject and not _is_noise(rest, scenes):
        return True
    span = (split.threshold, float(few.max())) if split.share < 0.5 else (float(few.min()), split.threshold)
    return 2 * len(_touching(scenes, *span)) < count


def _marks(
    split: _Split, values: np.ndarray, weights: np.ndarray, rounding: float, scenes: Sequence[Scene]
) -> Division | None:
    """The division between a plain background and small marks far from it, if the image is that."""
    low, high = float(values.min()), float(values.max())
    if max(split.mean - low, high - split.mean) < _MARK_DEVIATIONS * split.deviation:
        return None
    near = abs(values - split.mean) < _MARK_DEVIATIONS * split.deviation
    level = float(np.average(values[near], weights=weights[near]))
    deviation = math.sqrt(np.average(np.square(values[near] - level), weights=weights[near]) + rounding)
    is_noise = _is_noise(_Split(level, level, 0, deviation**2), scenes)
    least = deviation * (_MARK_DEVIATIONS if is_noise else _CLEAR_DEVIATIONS)
    if not (is_noise or split.is_faint) or max(level - low, high - level) < least:
        return None
    reach = _MARK_DEVIATIONS * deviation
    spans = ((low, level - reach), (level + reach, high))
    sides = [_touching(scenes, *span).astype(float) - level for span in spans if span[0] <= span[1]]
    marked = max(sides, key=lambda side: abs(side.sum()))
    if len(marked) < _FEWEST_MARKED:
        return None
    # Soft edges make up much of a small mark, so its own level is found among the stronger half.
    contrast = float(np.quantile(abs(marked), 0.75))
    if contrast < least:
        return None
    # The highlights of a texture are only the tips of larger patches. A mark has an edge.
    flank = _FLANK_DEVIATIONS * deviation
    span = (level + flank, high) if marked[0] > 0 else (low, level - flank)
    is_sure = contrast > _CLEAR_DEVIATIONS * deviation or len(marked) < _FEW * weights.sum()
    if len(_touching(scenes, *span)) > (_SOFT_FLANKS if is_sure else _SHARP_FLANKS) * len(marked):
        return None
    # Halfway, but for faint marks far enough out that noise does not outnumber them (Bayes' rule).
    odds = max(1, weights.sum() / len(marked))
    offset = math.copysign(contrast / 2 + deviation**2 * math.log(odds) / contrast, marked[0])
    dark, light = sorted((level, level + float(marked.mean())))
    return Division(level + offset, (dark, light), deviation**2, "only divides the background")


def _is_noise(split: _Split, scenes: Sequence[Scene]) -> bool:
    """Whether nearby pixels differ about as much as all the split's pixels do."""
    scene = scenes[0]
    *outer, rows, columns = scene.image.shape
    window = [slice(length // 2, length // 2 + 1) for length in outer]
    for length in rows, columns:
        window.append(slice(max(0, (length - _PROBE_SIDE) // 2), min(length, (length + _PROBE_SIDE) // 2)))
    piece, reach = scene.piece(tuple(window)), _MARK_DEVIATIONS * split.deviation
    counted = _within(piece, scene.validity, split.mean - reach, split.mean + reach)
    gray = np.where(counted, piece.pixels[..., 0].astype(float), np.nan)
    steps = gray[..., _LAG:] - gray[..., :-_LAG]
    steps = steps[~np.isnan(steps)] / split.deviation
    return bool(len(steps) and np.square(steps).mean() / 2 > _NOISE_SHARE**2)


def _within(piece: Piece, validity: Validity, low: float, high: float) -> np.ndarray:
    """True for the pixels that count and lie from `low` to `high`."""
    gray = piece.pixels[..., 0]
    if gray.dtype.kind != "f":  # Whole limits spare NumPy from converting every pixel.
        low, high = math.ceil(low), math.floor(high)
    inside = (gray >= low) & (gray <= high)
    valid = validity.block(piece.pixels, piece.mask)[1]
    return inside & (valid.reshape(gray.shape) != 0) if len(valid) else inside


def _touching(scenes: Sequence[Scene], low: float, high: float) -> np.ndarray:
    """The values from `low` to `high` of the pixels that have at least two such neighbors."""
    found = []
    for scene in scenes:
        halo = (0,) * (len(scene.image.shape) - 2) + (1, 1)
        work = partial(_has_neighbors, validity=scene.validity, low=low, high=high)
        marked = replace(scene, masks=(scene.map(work, bool, halo=halo),))
        found.append(marked.fold(_masked_values, np.concatenate, "Reading"))
    return np.concatenate(found)


def _has_neighbors(piece: Piece, validity: Validity, low: float, high: float) -> np.ndarray:
    inside = _within(piece, validity, low, high)
    if not inside.any():
        return inside
    padded = np.pad(inside.view(np.uint8), [(0, 0)] * (inside.ndim - 2) + [(1, 1)] * 2)
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return inside & (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:] > 2)


def _masked_values(piece: Piece) -> np.ndarray:
    return piece.pixels[..., 0][piece.mask]
