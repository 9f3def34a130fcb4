"""What the estimators share: scikit-learn's checks of input, and the passes over rows."""

import numbers
import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pixclust.checks import checked_seed
from pixclust.cluster.method import Fit, Run
from pixclust.color.spaces import LARGE_INTEGER, Scaling
from pixclust.errors import DataError
from pixclust.image.blocks import to_groups
from pixclust.limits import MAX_CLASSES
from pixclust.pipeline.labeling import Labeler, Labeling
from pixclust.pipeline.rare_values import corrected_sample
from pixclust.runtime.threads import parallel_map
from pixclust.summary.points import Summary
from pixclust.summary.rows import summarize_rows
from pixclust.summary.sample import Sample

#: Rows are labeled in blocks of about this many values.
_BLOCK_VALUES = 1 << 17

RandomState = int | np.random.RandomState | None


class Estimator(BaseEstimator):
    """A subclass says how many rows it needs, fits their summary, and adds its own attributes."""

    random_state: RandomState
    n_features_in_: int
    cluster_centers_: np.ndarray
    labels_: np.ndarray
    inertia_: float
    n_iter_: int
    converged_: bool

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of X. A `sample_weight` of 3 acts as three equal rows; `y` is not used."""
        rows = self._rows(X, reset=True)
        weights, state = checked_weights(sample_weight, len(rows)), self.random_state or 0
        is_seed = isinstance(state, numbers.Integral)
        seed = checked_seed(state if is_seed else check_random_state(state).randint(1 << 31), "random_state")
        size = self._sample_size(rows)
        summary = summarize_rows(rows, weights, size, seed)
        run, distances = self._fit_and_label(summary, rows, seed)
        if size and (sample := self._corrected(summary.sample, rows, weights, distances)):
            summary = summarize_rows(sample.pixels, sample.weights, None, seed)
            run, distances = self._fit_and_label(summary, rows, seed)
        self.inertia_ = self._inertia(distances, weights)
        self._warn_of(run)
        self.n_iter_, self.converged_ = max(1, len(run.history) - 1), run.converged
        return self

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The (n,) int32 cluster of each row."""
        return self._label(self._rows(X))[0]

    @property
    def _classes(self) -> Fit:
        """The fit as the public attributes now describe it: users may assign or edit them."""
        centers = self._working_centers("cluster_centers_")
        return self._fitted if centers is self._fitted.centers else self._moved_to(centers)

    def _working_centers(self, name: str) -> np.ndarray:
        """The centers in the attribute `name`, in the working space: the fit's own if they are unchanged."""
        centers, fitted = self._attribute(name, (None, self.n_features_in_)), self._fitted.centers
        return fitted if np.array_equal(centers, self._in_units_of_x(fitted)) else self._working(centers)

    def _in_units_of_x(self, centers: np.ndarray) -> np.ndarray:
        return np.array(self._space.to_image(centers))

    def _working(self, rows: np.ndarray) -> np.ndarray:
        """Rows in the working space, which differs from X only for values of extreme size."""
        return self._space.band_map.forward(rows) if self._space.band_map else rows

    def _moved_to(self, centers: np.ndarray) -> Fit:
        """The fit with other centers. Unless a subclass knows better, a row takes the nearest."""
        return Fit(centers)

    def _attribute(self, name: str, shape: tuple[int | None, ...]) -> np.ndarray:
        """A fitted attribute as finite floats of this shape, in which None is any number of clusters."""
        values = np.array(getattr(self, name), float)
        wanted = tuple(len(np.atleast_1d(values)) if length is None else length for length in shape)
        if values.shape != wanted or not 1 <= len(values) <= MAX_CLASSES or not np.isfinite(values).all():
            raise DataError(f"{name} must be finite numbers of the shape {wanted}, but has {values.shape}.")
        return values

    def _sample_size(self, rows: np.ndarray) -> int | None:
        """How many rows to fit on. None is all."""
        return None

    def _fit(self, summary: Summary, seed: int) -> Run:
        raise NotImplementedError

    def _fit_and_label(self, summary: Summary, rows: np.ndarray, seed: int) -> tuple[Run, np.ndarray]:
        """Set the centers and labels. Return the run, and the rows' local squared distances."""
        run = self._fit(summary, seed)
        self._space, self._fitted = summary.space, run.fit
        self.cluster_centers_ = self._in_units_of_x(run.fit.centers)
        self.labels_, distances = self._label(rows)
        return run, distances

    def _corrected(
        self, sample: Sample, rows: np.ndarray, weights: np.ndarray, distances: np.ndarray
    ) -> Sample | None:
        """See `corrected_sample`. The sample favors far rows, so outliers are those beyond all of it."""
        if len(sample.pixels) == len(rows):
            return None
        sample_labels, sample_distances = self._label(sample.pixels)
        labeler = Labeler.of(self._space, self._fitted, outlier_distance=float(sample_distances.max()))
        far = np.flatnonzero((distances > labeler.outlier_distance) & (weights > 0))
        if not len(far):
            return None
        scale = self._space.scaling.unit**2
        labeling = Labeling(
            self.labels_,
            np.bincount(self.labels_, weights, labeler.k),
            float(np.einsum("i,i", weights, distances)) * scale,
            Sample(rows[far], weights[far], far.astype(sample.keys.dtype)),
            float(weights[far] @ distances[far]) * scale,
        )
        return corrected_sample(
            sample, sample_labels, sample_distances, self._fitted, labeler, [labeling], None
        )

    def _warn_of(self, run: Run) -> None:
        if not run.converged:
            warnings.warn(f"{type(self).__name__} stopped before it converged.", ConvergenceWarning, 3)

    def _rows(self, X: ArrayLike, reset: bool = False) -> np.ndarray:
        if not reset:
            check_is_fitted(self, "labels_")
        dtypes = [np.float64, np.float32, np.int64, np.uint64]
        rows: np.ndarray = validate_data(self, X, reset=reset, dtype=dtypes, order="C")
        is_small = rows.dtype.kind != "f" and max(-int(rows.min()), int(rows.max())) <= LARGE_INTEGER
        return rows.astype(float) if is_small else rows

    def _blocks(self, rows: np.ndarray) -> list[slice]:
        size = max(1, _BLOCK_VALUES // rows.shape[1])
        return [slice(start, start + size) for start in range(0, len(rows), size)]

    def _label(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels, and the local squared distances to the centers."""
        labels, distances = Labeler.of(self._space, self._classes).classify(rows)
        return labels.astype(np.int32), distances

    def _inertia(self, distances: np.ndarray, weights: np.ndarray) -> float:
        unit = self._space.scaling.unit / self._space.gain
        return float(np.einsum("i,i", weights, distances)) * unit * unit

    def _memberships(self, X: ArrayLike) -> np.ndarray:
        rows, classes = self._rows(X), self._classes
        return self._per_row(rows, classes.memberships, len(classes.centers))

    def _per_row(
        self, rows: np.ndarray, write: Callable[[np.ndarray, Scaling, np.ndarray], None], *shape: int
    ) -> np.ndarray:
        """What `write(groups, scaling, out)` says of each row, as float64."""
        out, space = np.empty((len(rows), *shape), np.float32), self._space
        parallel_map(
            lambda part: write(to_groups(rows[part], space), space.scaling, out[part]), self._blocks(rows)
        )
        return out.astype(float)


def checked_weights(sample_weight: ArrayLike | None, size: int) -> np.ndarray:
    """(size,) float64 weights, from None, one number, or one for each row."""
    if sample_weight is None:
        return np.ones(size)
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(size, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, order="C", input_name="sample_weight")
    if weights.shape != (size,):
        raise DataError(f"sample_weight has the shape {weights.shape}, but X has {size} rows.")
    if weights.min() < 0 or not weights.any():
        raise DataError("sample_weight must not be negative, and needs at least one non-zero weight.")
    return weights
