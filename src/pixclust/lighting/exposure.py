"""Evening exposure and color cast between images, by a gain and perhaps an offset for each band of each.

A gain shifts a band's logarithms. Each image is shifted to where a mixture of the shared materials explains
it best, with shares of its own. Unlike matching means or histograms, that holds when their cover differs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pixclust.lighting.least_squares import dot
from pixclust.lighting.mixture import MOST_INDEPENDENT, Mixture, equal_slices, update_classes, update_members
from pixclust.lighting.survey import PEDESTAL, Survey, ends, trust
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, load, store

#: Classes in the shared mixture. More would follow one image's details, and fewer would lose a rare material.
_CLASSES = 4

#: An image is first divided into this many classes of its own, to find starts for its shift.
_OWN_CLASSES = 3

#: No class is much narrower than the differences between neighbors, whose whitened variance is 1.
_LEAST_VARIANCE = 0.25

#: The most pixels for comparing an image's starts, for refining the best, and for fitting all the images.
_SCREENED, _MATCHED, _POOLED = 192, 1024, 16_384

#: Rounds of fitting the mixture, of shifting an image from each start, and of refining the best shift.
_FIT_ROUNDS, _SCREEN_ROUNDS, _SHIFT_ROUNDS = 16, 3, 10

#: Half of a class's share is its share in all the images, so that alike classes do not trade places.
_POOLING = 0.5

#: No direction is taken to vary by less than this share of the largest variance, so noise is not magnified.
_LEAST_SPREAD = 0.003

#: The cost in log likelihood of a cast's mean square. It keeps a field of only plants from becoming soil.
_CAST_COST = 10.0

#: A shift must raise the mean log likelihood by this much more than it leaves unexplained.
_LEAST_GAIN = 0.2

#: The cost of an offset: a fixed part, and one for the squared logarithm of how much it stretches the
#: contrast. They keep the noise in an empty field from being stretched into classes.
_OFFSET_COST, _STRETCH_COST = 0.1, 0.2

#: A band whose bright and dark differ by less than this share says nothing about an offset.
_LEAST_CONTRAST = 0.01


class Exposure(NamedTuple):
    """How a frame's values above black become the shared ones: `(value + lift) / exp(shift)`, by band."""

    shift: np.ndarray
    lift: np.ndarray

    @classmethod
    def same(cls, n_bands: int) -> "Exposure":
        return cls(np.zeros(n_bands), np.zeros(n_bands))

    def evened(self, logs: np.ndarray) -> np.ndarray:
        """The shared logarithms for a frame's (bands, n) own."""
        if self.lift.any():
            values = np.exp(logs, dtype=float) + self.lift[:, None]
            logs = np.log(np.maximum(values, PEDESTAL * ends(values)[1][:, None].clip(1e-300)))
        return logs - self.shift[:, None]


class Materials(NamedTuple):
    """The materials that images share, as a mixture of their whitened logarithms.

    Attributes:
        origin: (bands,), what is first subtracted from the logarithms.
        contrast: (bands,), the logarithm of the ratio of bright to dark.
        whitening, coloring: (bands, bands), into the mixture's coordinates and back.
    """

    origin: np.ndarray
    contrast: np.ndarray
    whitening: np.ndarray
    coloring: np.ndarray
    mixture: Mixture

    @classmethod
    def of(cls, logs: np.ndarray, least_variance: float) -> "Materials":
        """Fit (bands, n) logarithms, in which neighbors are adjacent."""
        logs = logs.astype(float) if logs.shape[1] > 1 else np.zeros((len(logs), 2))
        origin, (low, high) = logs.mean(axis=1), ends(logs)
        whitening, coloring = _whitening(logs, least_variance)
        points = _product(whitening, logs - origin[:, None]).astype(np.float32)
        return cls(origin, high - low, whitening, coloring, _fitted(points, _CLASSES))

    def exposure(self, survey: Survey, size: int = _MATCHED) -> Exposure:
        """The exposure under which these materials explain `size` of the frame's pixels best.

        It is kept only if it explains most of how the frame differs from them. Other cover in the same light
        can be shifted a little closer too, but classes of the frame's own then still fit far better.
        """
        logs, same = _pixels(survey, size), Exposure.same(len(self.origin))
        if not logs.size:
            return same
        low, high = ends(logs.astype(float))
        shift, moved, unmoved, own = self._shift(logs)
        trials = [(same._replace(shift=shift), moved, own)]
        if survey.may_have_offset and min((high - low).min(), self.contrast.min()) > _LEAST_CONTRAST:
            # Haze, or a detector's offset, changes the ratio of bright to dark. This lift restores it.
            lifted = same._replace(
                lift=(np.exp(high) - np.exp(low + self.contrast)) / np.expm1(self.contrast)
            )
            new_logs = lifted.evened(logs)
            shift, moved, _, own = self._shift(new_logs)
            # A density in the new logarithms is stretched by their slope, which is old value over new.
            slope = min(len(logs), MOST_INDEPENDENT) * np.median(logs - new_logs, axis=1).mean()
            cost = _OFFSET_COST + _STRETCH_COST * np.square(np.log(self.contrast / (high - low))).mean()
            trials.append((lifted._replace(shift=shift), moved + slope - cost, own + slope))
        exposure, moved, own = max(trials, key=lambda trial: trial[1].sum())
        # A dark ground varies with haze and noise, so the evidence must come from the brighter pixels.
        weights = trust(np.exp(logs - high[:, None]).mean(axis=0))
        explained, left = (np.array([moved - unmoved, own - moved]) * weights).sum(axis=1) / weights.sum()
        return exposure if explained > _LEAST_GAIN + max(left, 0) else same

    def _shift(self, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The best (bands,) shift of the logarithms, and three (n,) log likelihoods of the pixels.

        They are with that shift, with no shift, and under classes of their own.
        """
        points = _product(self.whitening, logs - self.origin[:, None]).astype(np.float32)
        # The light may be the same as here; or any of the frame's own classes may be any of the materials.
        few = np.ascontiguousarray(points[:, :: -(-points.shape[1] // _SCREENED)])
        own, no_shift = _fitted(few, _OWN_CLASSES), np.zeros((1, len(points)))
        starts = np.concatenate([no_shift, *(own.means[:, None] - self.mixture.means)])
        screened = _scores(few, self.mixture, starts, [_SCREEN_ROUNDS] * len(starts)).mean(axis=1)
        finalists = np.array([starts[(screened - self._cast_costs(starts)).argmax()], *no_shift])
        moved, unmoved = _scores(points, self.mixture, finalists, [_SHIFT_ROUNDS, 0])
        moved -= self._cast_costs(finalists)[0]
        return (
            _product(self.coloring, finalists.T)[:, 0],
            moved,
            unmoved,
            _scores(points, own, no_shift, [0])[0],
        )

    def _cast_costs(self, shifts: np.ndarray) -> np.ndarray:
        return _CAST_COST * _product(self.coloring, shifts.T).var(axis=0)


def _scores(points: np.ndarray, mixture: Mixture, shifts: np.ndarray, rounds: list[int]) -> np.ndarray:
    """Improve each of the shifts in place for its number of rounds. Returns (shifts, n) log likelihoods."""
    weights = np.full(points.shape[1], 1 / points.shape[1], np.float32)
    members = np.empty((len(mixture.means), len(weights)), np.float32)
    densities = np.empty((len(shifts), len(weights)), np.float32)
    _slide(points, weights, mixture, np.array(rounds), shifts, np.empty_like(points), members, densities)
    return np.log(densities)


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
    some = [survey for survey in surveys if survey.logs.size] or surveys[:1]
    some = some[:: -(-len(some) * LANES // _POOLED)]
    least_variance = min(survey.least_variance for survey in some)
    # The frame with the most distinct materials is the one that the others can best be matched to.
    first = max(some, key=_variety) if len(some) > 1 else some[0]
    materials = Materials.of(_pixels(first, _MATCHED), least_variance)
    if len(some) == 1:
        return materials
    same = Exposure.same(len(first.black))
    exposures = [same if survey is first else materials.exposure(survey, _SCREENED) for survey in some]
    size = min(_MATCHED, _POOLED // len(some))
    parts = [each.evened(_pixels(survey, size)) for survey, each in zip(some, exposures, strict=True)]
    median = np.median([each.shift for each in exposures], axis=0)
    return Materials.of(np.concatenate(parts, axis=1) + median[:, None], least_variance)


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
        update_classes(points, members, _LEAST_VARIANCE, mixture, work)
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
