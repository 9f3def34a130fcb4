"""Context

`features="context"` runs with its defaults, beside the same call on plain values. Accuracy is on the labeled
pixels, with the true K, after matching classes one to one. The five scenes were used to design the features,
so their figures are optimistic. BSDS500's validation photos were not; they are scored as for `regions`.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import pixclust
from benchmarks.harness import Figure, Row, at_least, at_most, duration, warm_seconds
from benchmarks.regions import bsds, scores
from pixclust.image.image import Image

PEERS: list[str] = []

SCENES = {
    "Indian Pines": ("hyperspectral/Indian_pines_corrected.npy", "hyperspectral/Indian_pines_gt.npy"),
    "Samson": ("hyperspectral/samson.npy", "hyperspectral/samson_labels.png"),
    "Landsat 5": ("satellite/landsat5_7band.tif", "satellite/landsat5_7band_labels.tif"),
    "Landsat 7": ("satellite/landsat7_nc_6band_float32.tif", "satellite/landsat7_nc_labels.tif"),
    "Sentinel-2": ("satellite/sentinel2_12band.tif", "satellite/sentinel2_12band_labels.tif"),
}

#: The sample that a model is fitted on depends on the seed, and on these scenes so does the accuracy.
SEEDS = range(3)


def scene(data: Path, name: str) -> tuple[Image, np.ndarray]:
    """The scene, and its classes from 1 on; 0 where there is no label or no data."""
    pixels, labels = (data / "multiband" / path for path in SCENES[name])
    image = Image(np.load(pixels)) if pixels.suffix == ".npy" else pixclust.read(pixels)
    truth = np.nan_to_num(np.array(pixclust.read(labels))).clip(0).astype(int) + (name == "Samson")
    whole = pixclust.segment(image, 1)
    return image, truth * (whole.labels == 0)


def accuracy(image: Image, truth: np.ndarray, features: str, seed: int) -> float:
    from scipy.optimize import linear_sum_assignment

    classes, codes = np.unique(truth[truth > 0], return_inverse=True)
    labels = pixclust.segment(image, len(classes), features=features, seed=seed).labels
    table = np.zeros((len(classes), len(classes)))
    np.add.at(table, (labels[truth > 0], codes), 1)
    return float(table[linear_sum_assignment(-table)].sum() / len(codes))


def scenes(data: Path) -> Iterator[Figure]:
    found = []
    for name in SCENES:
        image, truth = scene(data, name)
        ours, plain = (
            np.mean([accuracy(image, truth, features, seed) for seed in SEEDS])
            for features in ("context", "values")
        )
        found.append(ours)
        detail = f"{ours:.3f} against {plain:.3f}"
        yield Figure(f"{name}: accuracy, minus that by values", ours - plain, at_least(0), detail)
    yield Figure("mean accuracy", np.mean(found), at_least(0.8))


def photos(data: Path) -> Iterator[Figure]:
    each, counts = [], []
    for pixels, truths in bsds(data, "val"):
        result = pixclust.segment(pixels, features="context")
        each.append(np.mean([scores(result.labels, truth) for truth in truths], axis=0))
        counts.append(result.k)
    pri, _, covering = np.mean(each, axis=0)
    yield Figure("PRI", pri, at_least(0.8))
    yield Figure("covering", covering, at_least(0.57))
    yield Figure("median K", float(np.median(counts)), at_most(12))


def speed(data: Path) -> Iterator[Figure]:
    small = np.array(scene(data, "Sentinel-2")[0])
    image = Image(
        np.pad(small, [(0, 2048 - small.shape[0]), (0, 2048 - small.shape[1]), (0, 0)], "symmetric")
    )
    ours, plain = (
        warm_seconds(lambda features: pixclust.segment(image, 8, features=features), features)[0]
        for features in ("context", "values")
    )
    detail = f"{duration(ours)} against {duration(plain)}"
    yield Figure("time, over that by values", ours / plain, at_most(8), detail)


ROWS = [
    Row("Five labeled scenes, true K", scenes),
    Row("BSDS, automatic K", photos),
    Row("2048x2048x12, K=8", speed),
]
