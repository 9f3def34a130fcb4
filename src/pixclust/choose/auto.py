"""The default rule: as many classes as a person would see.

On a thumbnail, count the peaks of color; join those that no edge parts; and cut the classes that are still
wide. Then look among the pixels for what the thumbnail is too coarse to show.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pixclust.choose.classes import Classes, means_of, renumbered, ward_errors
from pixclust.choose.finishing import by_kmeans, like_labels
from pixclust.choose.rule import Choice, Rule
from pixclust.choose.stages.contours import Contours, surfaces, without_slight
from pixclust.choose.stages.modes import modes
from pixclust.choose.stages.pixels import Pixels
from pixclust.choose.stages.scattered import scattered
from pixclust.choose.stages.shading import without_shading
from pixclust.choose.stages.splitting import Cuts
from pixclust.choose.stages.spots import with_spots
from pixclust.choose.stages.strokes import with_strokes
from pixclust.choose.view import View
from pixclust.cluster.method import Run
from pixclust.image.image import Image
from pixclust.summary.points import Summary

#: The density's cells are this wide, or this share of the grain. A peak needs this strength.
_WIDTH = 2.0
_WIDTH_IN_GRAINS = 0.5
_STRENGTH = 0.008

#: Gray has no chroma for JPEG to shift, and its classes lie closer together.
_GRAY_WIDTH = 1.6

#: Above this grain, the strength that a color needs grows with it: texture makes peaks that come and go.
_ROUGH = 2.0

#: A cut must lower the mean squared error by this much, and by this share of the noise squared.
_GAIN = 40.0
_GAIN_IN_NOISE = 0.08

#: That mean leaves out a plain background, but covers no less than this share of the image.
_LEAST_SHARE = 0.25

#: The first cut needs less: this much, and this share of the noise squared.
_FIRST_GAIN = 4.0
_FIRST_GAIN_IN_NOISE = 0.5

#: If the first cut gains this many times the variance that is not shading, it only cuts the shading.
_GAIN_IN_TEXTURES = 2.5

#: Each half of a later cut needs this share of its class's weight, or it holds only the blends on edges.
_LEAST_HALF = 0.03

#: A class is not cut if its inside deviates by less than this, or if this share of the cut is no edge.
_NARROW = 3.5
_SOFT_CUT = 0.5

_MEASURE = "distance of pixels from their centers (white to black is about 100)"


@dataclass(frozen=True, kw_only=True)
class Auto(Rule):
    """As many classes as a person would see, whatever the image's size. The default of `segment`."""

    name: ClassVar[str] = "auto"

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        view = View(summary, images)
        peaks = joined = cut = np.zeros(len(view.weights), np.int32)
        if view.coherent:
            peaks = _peaks(view)
            unshaded, texture = without_shading(view, surfaces(view, peaks))
            joined = without_slight(view, unshaded, texture)
            cut = _narrowed(view, joined, texture)
        why = _story(*(int(labels.max()) + 1 for labels in (peaks, joined, cut)))
        pixels = coarse = Pixels.of(summary, view, cut)
        if view.coherent and (labels := with_strokes(pixels, view, cut)) is not None:
            pixels = pixels._replace(labels=labels)
            why = "that many colors stand apart, counting thin strokes"
        if (labels := scattered(pixels, summary, view)) is not None:
            pixels = pixels._replace(labels=labels)
            why = "that many colors stand apart, though not as regions"
        if pixels is coarse and view.coherent and (spotted := with_spots(view, cut)).max() > cut.max():
            pixels = coarse = Pixels.of(summary, view, spotted)
            why = "that many colors stand apart, counting small spots"
        regional = pixels is coarse and joined.any()
        pixels = pixels._replace(labels=renumbered(pixels.labels))
        wanted = int(pixels.labels.max()) + 1
        k = min(max(wanted, self.k_min), self.most)
        outcome = like_labels(summary, pixels, view.lens.unit) if regional and k == wanted else None
        if outcome is None or len(outcome.fit.centers) < self.k_min:
            means = means_of(pixels.local, np.ones(len(pixels.labels)), pixels.labels)
            outcome = by_kmeans(summary, k, means)
        k = len(outcome.fit.centers)
        return outcome, self.choice(k, why, wanted, _MEASURE, _evidence(pixels))


def _peaks(view: View) -> np.ndarray:
    gray = view.lens.gray
    width = max(_GRAY_WIDTH if gray else _WIDTH, _WIDTH_IN_GRAINS * view.grain)
    strength = _STRENGTH if gray else _STRENGTH * max(1, view.grain / _ROUGH)
    return modes(view.thumbnail.values, view.weights, width, strength)


def _narrowed(view: View, labels: np.ndarray, texture: float) -> np.ndarray:
    """Cut wide classes in two, and their halves in turn."""
    values, noise = view.thumbnail.values, view.noise**2
    least = _GAIN_IN_NOISE * noise
    while True:
        cuts = Cuts.of(values, labels)
        k = len(cuts.gains)
        if k == 1:
            chosen = cuts.gains >= max(least, min(_GAIN, max(_FIRST_GAIN, _FIRST_GAIN_IN_NOISE * noise)))
            chosen &= cuts.gains < _GAIN_IN_TEXTURES * texture
        else:
            classes = Classes.of(values, view.weights, labels)
            wide = classes.variances >= _NARROW**2
            share = max(1 - np.bincount(labels)[~wide].max(initial=0) / len(labels), _LEAST_SHARE)
            chosen = wide & (cuts.gains >= max(least, _GAIN * share))
            halves = np.bincount(cuts.halves, view.weights, 2 * k).reshape(k, 2)
            chosen &= halves.min(axis=1) >= _LEAST_HALF * halves.sum(axis=1)
        if chosen.any():
            softness = Contours.of(view, cuts.halves, 2 * k).softness()[::2, 1::2].diagonal()
            chosen &= (softness >= 0) & (softness < _SOFT_CUT)
        if not chosen.any():
            return labels
        labels = cuts.made(chosen)


def _story(peaks: int, joined: int, cut: int) -> str:
    if cut == 1:
        return "nothing stands apart from noise or shading"
    steps = [f"the colors have {peaks} clear peak{'s' * (peaks > 1)}"]
    if joined < peaks:
        steps.append(f"{peaks - joined} fewer without shading and fringes")
    if cut > joined:
        steps.append(f"and cutting wide classes adds {cut - joined}")
    return ", ".join(steps)


def _evidence(pixels: Pixels) -> dict[int, float]:
    """The root mean square error with these classes, with fewer by joining the closest, and with one more."""
    errors = ward_errors(Classes.of(pixels.judged, np.ones(len(pixels.labels)), pixels.labels))
    k = max(errors)
    errors[k + 1] = errors[k] - Cuts.of(pixels.judged, pixels.labels).gains.max()
    return {n: math.sqrt(max(error, 0)) for n, error in errors.items()}
