"""Evening exposure and color cast between images, by a gain for each band of each.

A gain shifts a band's logarithms. Each image is shifted to where a mixture of the shared materials explains it
best, with shares of its own. So, unlike matching means or histograms, it holds when the images' cover differs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.lighting.least_squares import dot
from pixclust.lighting.mixture import Mixture, equal_slices, update_classes, update_members
from pixclust.lighting.survey import Survey
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, load, store

#: Classes in the shared mixture. More would follow one image's details, and fewer would lose a rare material.
_CLASSES = 6

#: Each image is matched on at most this many pixels, and the mixture is fitted to at most that many.
_MATCHED, _POOLED = 1024, 16_384

#: Rounds of fitting the mixture, and of shifting an image from each start.
_FIT_ROUNDS, _SHIFT_ROUNDS = 16, 10

#: Half of a class's share is the one that it has in all the images, so that alike classes do not trade places.
_POOLING = 0.5

#: No direction is taken to vary by less than this share of the largest variance, so noise is not magnified.
_LEAST_SPREAD = 0.003

#: The cost in log likelihood of a cast's mean square. It keeps a field of only plants from becoming soil.
_CAST_COST = 10.0

#: A shift must raise the mean log likelihood by this much. Images in the same light then stay as they are.
_LEAST_GAIN = 0.1


class Materials(NamedTuple):
    """The materials that images share, as a mixture of their whitened logarithms.

    Attributes:
        origin: (bands,), what is first subtracted from the logarithms.
        whitening, coloring: (bands, bands), into the mixture's coordinates and back.
    """

    origin: np.ndarray
    whitening: np.ndarray
    coloring: np.ndarray
    mixture: Mixture

    @classmethod
    def of(cls, surveys: Sequence[Survey], shifts: np.ndarray) -> "Materials":
        """Fit the frames' pixels, less (frames, bands) `shifts`."""
        size = min(_MATCHED, max(LANES, _POOLED // len(surveys)))
        parts = [
            _pixels(survey, size) - shift[:, None] for survey, shift in zip(surveys, shifts, strict=True)
        ]
        logs = np.concatenate([np.zeros((shifts.shape[1], 0)), *parts], axis=1)
        if logs.shape[1] < 2:
            logs = np.zeros((len(logs), 2))
        origin = logs.mean(axis=1)
        whitening, coloring = _whitening(logs, min(survey.least_variance for survey in surveys))
        points = _product(whitening, logs - origin[:, None]).astype(np.float32)
        return cls(origin, whitening, coloring, _fitted(points, _CLASSES))

    def shift(self, survey: Survey) -> np.ndarray:
        """(bands,), by how much the frame's logarithms lie above those of the same materials here."""
        logs = _pixels(survey, _MATCHED)
        if not logs.size:
            return np.zeros(len(logs))
        points = _product(self.whitening, logs - self.origin[:, None]).astype(np.float32)
        # The light may be the same as here; or any of the frame's own classes may be any of the materials.
        few = np.ascontiguousarray(points[:, :: -(-points.shape[1] // _SCREENED)])
        pairings = _fitted(few, _OWN_CLASSES).means[:, None] - self.mixture.means
        starts = np.vstack([np.zeros(len(points)), *pairings])
        best = starts[self._scores(few, starts, np.full(len(starts), _SCREEN_ROUNDS)).argmax()]
        finalists = np.array([0 * best, best])
        unmoved, moved = self._scores(points, finalists, np.array([0, _SHIFT_ROUNDS]))
        return _product(self.coloring, finalists.T)[:, int(moved > unmoved + _LEAST_GAIN)]

    def _scores(self, points: np.ndarray, shifts: np.ndarray, rounds: np.ndarray) -> np.ndarray:
        """Improve each of the (n, bands) shifts in place for its number of rounds, and score it."""
        weights = np.full(points.shape[1], 1 / points.shape[1], np.float32)
        members = np.empty((len(self.mixture.means), len(weights)), np.float32)
        densities = np.empty((len(shifts), len(weights)), np.float32)
        _slide(points, weights, self.mixture, rounds, shifts, np.empty_like(points), members, densities)
        return np.log(densities).mean(axis=1) - _CAST_COST * _product(self.coloring, shifts.T).var(axis=0)


_LV = .25
_SCREENED, _OWN_CLASSES, _SCREEN_ROUNDS = 256, 3, 3


def _fitted(points: np.ndarray, k: int) -> Mixture:
    """A mixture of `k` classes for (bands, n) whitened points."""
    weights = np.full(points.shape[1], 1 / points.shape[1], np.float32)
    centered = points - points.mean(axis=1, keepdims=True)
    widest = np.linalg.eigh(np.einsum("in,jn->ij", centered, centered))[1][:, -1]
    members = equal_slices(np.einsum("i,in->n", widest, points), weights, k)
    mixture = Mixture.empty(k, len(points))
    _fit(points, weights, members, mixture, np.empty_like(weights))
    return mixture


def shared_materials(surveys: Sequence[Survey]) -> Materials:
    """The materials of all the frames, in the light of the median one."""
    none = np.zeros((1, len(surveys[0].black)))
    # The frame with the most distinct materials is the one that the others can best be matched to.
    materials = Materials.of([max(surveys, key=_variety) if len(surveys) > 1 else surveys[0]], none)
    if len(surveys) == 1:
        return materials
    some = [survey for survey in surveys if survey.logs.size] or surveys
    some = some[:: -(-len(some) * LANES // _POOLED)]
    shifts = np.array([materials.shift(survey) for survey in some])
    return Materials.of(some, shifts - np.median(shifts, axis=0))


def _pixels(survey: Survey, size: int) -> np.ndarray:
    """At most `size` of the frame's logarithms: those that are not clipped, unless nearly all are."""
    kept = np.flatnonzero(~survey.is_clipped)
    kept = kept if len(kept) >= LANES else np.arange(len(survey.is_clipped))
    count = min(size, len(kept))
    return survey.logs.take(kept[np.arange(count) * len(kept) // max(count, 1)], axis=1)


def _variety(survey: Survey) -> float:
    """How much more the frame's pixels vary than neighbors do."""
    logs = _pixels(survey, _MATCHED)
    if logs.shape[1] < 2:
        return -1.0
    noise = np.median(np.square(np.diff(logs)).mean(axis=0)) + survey.least_variance
    return float(logs.var(axis=1).mean() / noise)


def _whitening(logs: np.ndarray, least_variance: float) -> tuple[np.ndarray, np.ndarray]:
    """The matrix under which neighbors of one material differ alike in all directions, and its inverse."""
    gaps = np.diff(logs)
    squares = np.square(gaps).sum(axis=0)
    # The largest differences are across edges.
    gaps = gaps[:, squares <= np.sort(squares)[len(squares) * 3 // 4]]
    variances, axes = np.linalg.eigh(np.einsum("in,jn->ij", gaps, gaps) / gaps.shape[1])
    deviations = np.sqrt(variances + _LEAST_SPREAD * variances[-1] + least_variance)
    return axes.T / deviations[:, None], axes * deviations


def _product(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # einsum, because the last digits of a BLAS matrix product depend on the number of threads.
    return np.einsum("ij,jn->in", matrix, columns, order="C")


@kernel
def _fit(
    points: np.ndarray, weights: np.ndarray, members: np.ndarray, mixture: Mixture, work: np.ndarray
) -> None:
    for _ in range(_FIT_ROUNDS):
        # No class is much narrower than the differences between neighbors, whose variance is 1.
        update_classes(points, members, _LV, mixture, work)
        update_members(points, weights, mixture, _POOLING, members, work)


@kernel
def _slide(
    points: np.ndarray,
    weights: np.ndarray,
    mixture: Mixture,
    rounds: np.ndarray,
    shifts: np.ndarray,
    moved: np.ndarray,
    members: np.ndarray,
    densities: np.ndarray,
) -> None:
    """Improve each of the shifts for its number of rounds, and give the points' densities after it."""
    for trial in range(len(shifts)):
        for turn in range(-1, rounds[trial] + 1):
            for dim in range(len(points)):
                if turn > 0:
                    pull, precision = 0.0, 1e-20
                    for index in range(len(members)):
                        share = dot(members[index], weights) * len(weights)
                        gap = dot(members[index], moved[dim]) - share * mixture.means[index, dim]
                        pull += gap / mixture.variances[index, dim]
                        precision += share / mixture.variances[index, dim]
                    shifts[trial, dim] += pull / precision
                for start in range(0, len(weights), LANES):
                    store(moved[dim], start, load(points[dim], start) - shifts[trial, dim])
            for index in range(len(members) * (turn < 0)):
                for start in range(0, len(weights), LANES):
                    store(members[index], start, load(weights, start) * mixture.shares[index])
            update_members(moved, weights, mixture, _POOLING, members, densities[trial])
