"""From the classes that a rule found to a model that labels pixels by their values."""

import numpy as np

from pixclust.choose.classes import Classes, means_of, nearest_means, renumbered
from pixclust.choose.lens import RESOLUTION
from pixclust.choose.stages.pixels import Pixels
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Fit, Run, Step
from pixclust.summary.points import Summary

#: Gaussians label more slowly than nearest centers, so they must put this share more of the pixels right.
_WORTH = 0.02

#: With more dimensions than this, the pixels at hand do not settle a covariance.
_MOST_GAUSSIAN_DIMS = 16


def by_kmeans(summary: Summary, k: int, centers: np.ndarray) -> Run:
    """k-means on the summary, from the local `centers` if there are `k` of them."""
    method = KMeans(summary.space.scaling.working(centers)) if len(centers) == k else KMeans()
    blur = KMeans().cell_tolerance(summary.space.n_dims, summary.sample.stride == 1)
    return method.fit(summary.points(k, blur), k, 0)


def by_nearest(summary: Summary, pixels: Pixels, metric: np.ndarray | None) -> Run:
    """Label by the nearest of the classes' means, after multiplying by the symmetric `metric`, if any.

    Gaussians that share one weight and one covariance label in just that way.
    """
    scaling, k = summary.space.scaling, pixels.labels.max() + 1
    means = means_of(pixels.local, np.ones(len(pixels.labels)), pixels.labels).astype(np.float32)
    offsets = (pixels.local.T - means.take(pixels.labels, axis=0)).astype(float)
    fit = Fit(scaling.working(means))
    if metric is not None:
        from pixclust.cluster.algorithms.gaussians import Mixture

        variance = np.square(offsets @ metric).mean() + np.finfo(np.float32).eps
        covariance = np.linalg.inv(metric @ metric) * variance * scaling.unit**2
        kind = "diag" if np.count_nonzero(metric) == len(metric) else "tied"
        fit = Mixture(fit.centers, np.full(k, 1 / k), np.tile(covariance, (k, 1, 1)), kind)
    error = float(np.square(offsets).sum()) / len(offsets) * summary.weight * scaling.unit**2
    return Run((Step(fit, error),), converged=True)


def like_labels(summary: Summary, pixels: Pixels, unit: float) -> Run:
    """Nearest centers, or Gaussians if they agree better with the pixels' labels. `unit` is a judged one."""
    values, weights, scaling = pixels.local, pixels.weights, summary.space.scaling
    nearest, distances = nearest_means(values, means_of(values, weights, pixels.labels))
    wrong = weights @ (nearest != pixels.labels) / weights.sum()
    fit: Fit | None = None
    if wrong > _WORTH and len(values) <= _MOST_GAUSSIAN_DIMS:
        classes = Classes.of(values, weights, pixels.labels)
        covariances = classes.covariances + (RESOLUTION * unit) ** 2 * np.eye(len(values))
        likeliest = _likeliest(values, classes._replace(covariances=covariances))
        used = np.bincount(likeliest, minlength=len(covariances)).all()
        if used and wrong - weights @ (likeliest != pixels.labels) / weights.sum() > _WORTH:
            from pixclust.cluster.algorithms.gaussians import Mixture

            priors = classes.sizes / classes.sizes.sum()
            fit = Mixture(scaling.working(classes.means), priors, covariances * scaling.unit**2)
    if fit is None:
        # A cell on an edge holds pixels of both sides. Without them, a flat class gets exactly its color.
        fit = Fit(scaling.working(means_of(values, weights, renumbered(nearest)).astype(np.float32)))
    error = float(distances.mean(dtype=float)) * summary.weight * scaling.unit**2
    return Run((Step(fit, error),), converged=True)


def _likeliest(values: np.ndarray, classes: Classes) -> np.ndarray:
    roots = np.linalg.cholesky(classes.covariances)
    whitening = np.linalg.inv(roots)
    white = whitening.astype(np.float32) @ (values - classes.means.astype(np.float32)[:, :, None])
    costs = 2 * (np.log(np.einsum("kii->ki", roots)).sum(axis=1) - np.log(classes.sizes))
    return (np.einsum("kdn,kdn->kn", white, white) + costs.astype(np.float32)[:, None]).argmin(axis=0)
