"""Correcting a sample that missed rare values, or gave them the wrong weight.

Labeling visits every pixel, so it can collect the outliers: the pixels farthest from their centers. If they
weigh otherwise than the sample predicted, the model is fitted again on a sample that includes them all.
"""

from collections.abc import Sequence

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.pipeline.labeling import Labeler, Labeling
from pixclust.summary.sample import Sample, merge_samples

#: The share of the pixels that count as outliers.
_OUTLIER_SHARE = 0.001

#: About the most outliers to collect, which bounds their memory in a large image.
_MOST_OUTLIERS = 16_384

#: A sample is corrected if it mispredicts the squared error by more than this share of the whole.
_ERROR_TOLERANCE = 0.02

#: The size of a class with fewer sampled pixels than this may be far too large by chance.
_FEW_SAMPLED = 64


def outlier_distance(sample: Sample, distances: np.ndarray) -> float:
    """The squared distance from its center beyond which a pixel is an outlier, given those of a sample."""
    beyond = int(min(len(distances) * _OUTLIER_SHARE, _MOST_OUTLIERS / sample.stride))
    return float(np.partition(distances, -1 - beyond)[-1 - beyond])


def corrected_sample(
    sample: Sample,
    labels: np.ndarray,
    distances: np.ndarray,
    fit: Fit,
    labeler: Labeler,
    labelings: Sequence[Labeling],
    k: int | None,
) -> Sample | None:
    """The outliers at their true weight, and the rest of the sample weighted to the true class sizes.

    Args:
        labels, distances: the class and local squared distance of each sampled pixel under `fit`.
        labelings: what `labeler` found in all the pixels.
        k: the number of classes that was asked for.

    Returns:
        None if the sample was good enough.
    """
    scaling, is_far = labeler.space.scaling, distances > labeler.outlier_distance
    outliers = [each.outliers for each in labelings if each.outliers is not None]
    counts = np.add.reduce([each.counts for each in labelings])
    error = sum(each.inertia for each in labelings) / scaling.unit**2
    outlier_error = sum(each.outlier_inertia for each in labelings) / scaling.unit**2
    mispredicted = max(
        abs(outlier_error - sample.weights[is_far] @ distances[is_far]),
        _overstated_gain(sample, labels, counts, scaling.local(fit.centers).astype(float)),
    )
    lacks_classes = outliers and labeler.k < (k or 0)
    if not lacks_classes and mispredicted <= _ERROR_TOLERANCE * error:
        return None

    for part in outliers:
        counts = counts - np.bincount(labeler.classify(part.pixels)[0], part.weights, labeler.k)
    kept = np.flatnonzero(~is_far)
    labels, weights = labels[kept], sample.weights[kept]
    weights = np.where(counts > 0, counts, 1)[labels] * weights / np.bincount(labels, weights)[labels]
    near = Sample(sample.pixels.take(kept, axis=0), weights, sample.keys[kept])
    return merge_samples([near, *outliers])._replace(stride=sample.stride)


def _overstated_gain(sample: Sample, labels: np.ndarray, counts: np.ndarray, centers: np.ndarray) -> float:
    """The most by which the sample overstates the error that one rarely sampled class saves."""
    if counts.min() >= _FEW_SAMPLED * sample.weights.max():
        return 0
    is_rare = np.bincount(labels, minlength=len(counts)) < _FEW_SAMPLED
    excess = np.where(is_rare, np.bincount(labels, sample.weights, len(counts)) - counts, 0)
    # Without a class of their own, its pixels would add their distance to the next center.
    gains = (
        excess[rare] * np.sort(((centers - centers[rare]) ** 2).sum(axis=1))[:2].max()
        for rare in np.flatnonzero(excess > 0)
    )
    return max(gains, default=0)
