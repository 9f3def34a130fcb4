"""Regions

`regions` runs with its defaults on the 100 validation photos of BSDS500 (Arbelaez, Maire, Fowlkes and Malik,
2011), none of which were used to fit or tune it. Each score is taken against each of the data set's
annotators and averaged. PRI is the Rand index, VoI the variation of information in bits (lower is better),
and covering each true region's best overlap, weighted by its area. This is not the official scoring code.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import pixclust
from benchmarks.harness import (
    Figure,
    Peer,
    Race,
    Row,
    at_least,
    at_most,
    duration,
    extra_megabytes,
    files,
    large_photos,
    rgb,
    warm_seconds,
)

PEERS = ["scikit-image"]


def bsds(data: Path, split: str) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Each photo, with the regions that each annotator drew."""
    from scipy.io import loadmat

    return [
        (
            rgb(path),
            [each["Segmentation"][0, 0] - 1 for each in loadmat(path.with_suffix(".mat"))["groundTruth"][0]],
        )
        for path in files(data, f"bsds/{split}/*.jpg")
    ]


def scores(labels: np.ndarray, truth: np.ndarray) -> tuple[float, float, float]:
    """PRI, VoI and covering."""
    width = int(truth.max()) + 1
    keys = labels.astype(int).ravel() * width + truth.ravel()
    joint = np.bincount(keys, minlength=(int(labels.max()) + 1) * width).reshape(-1, width) / labels.size
    ours, theirs = joint.sum(axis=1), joint.sum(axis=0)

    def entropy(shares: np.ndarray) -> float:
        return float(-(shares[shares > 0] * np.log2(shares[shares > 0])).sum())

    overlaps = joint / np.maximum(ours[:, None] + theirs - joint, 1e-12)
    return (
        1 - (ours**2).sum() - (theirs**2).sum() + 2 * (joint**2).sum(),
        2 * entropy(joint) - entropy(ours) - entropy(theirs),
        (overlaps.max(axis=0) * theirs).sum(),
    )


def mean_scores(find: Any, photos: list) -> np.ndarray:
    each = []
    for pixels, truths in photos:
        labels = find(pixels)
        each.append(np.mean([scores(labels, truth) for truth in truths], axis=0))
    return np.mean(each, axis=0)


def ours(pixels: np.ndarray) -> np.ndarray:
    return pixclust.regions(pixels).labels


def felzenszwalb(pixels: np.ndarray) -> np.ndarray:
    from skimage import segmentation

    return segmentation.felzenszwalb(pixels, 600, 0.8, 200)


def quality(data: Path) -> Iterator[Figure]:
    photos = bsds(data, "val")
    targets = {"PRI": at_least(0.015), "VoI": at_most(-0.25), "covering": at_least(0.03)}
    columns = zip(targets, mean_scores(ours, photos), mean_scores(felzenszwalb, photos), strict=True)
    for name, own, theirs in columns:
        yield Figure(
            f"{name}, minus that of felzenszwalb",
            own - theirs,
            targets[name],
            f"{own:.3f} against {theirs:.3f}",
        )


def mean_shift(data: Path) -> Iterator[Figure]:
    photos = bsds(data, "val")[::4]
    found = mean_scores(lambda pixels: pixclust.regions(pixels, method="meanshift").labels, photos)
    for name, score in zip(("PRI", "VoI", "covering"), found, strict=True):
        yield Figure(name, score, detail=f"n={len(photos)}")


def growth(data: Path) -> Iterator[Figure]:
    whole = large_photos(data)[-1]
    quarter = whole[::2, ::2].copy()
    small, large = (warm_seconds(ours, pixels)[0] for pixels in (quarter, whole))
    yield Figure(
        "time, over that at a quarter of the pixels",
        large / small,
        at_most(4.4),
        f"{duration(large)} against {duration(small)}",
    )
    path = max(files(data, "large/*.jpg"), key=lambda path: rgb(path).size)
    setup = (
        f"import numpy, pixclust; pixels = numpy.array(pixclust.read({str(path)!r}))[::{{0}}, ::{{0}}].copy()"
    )
    small, large = (extra_megabytes(setup.replace("{0}", step), "pixclust.regions(pixels)") for step in "21")
    yield Figure(
        "memory, over that at a quarter of the pixels",
        large / small,
        at_most(4.4),
        f"{large:.0f} MB against {small:.0f} MB",
    )


ROWS = [
    Row("BSDS, quality", quality),
    Race(
        "BSDS, time",
        inputs=lambda data: [rgb(path) for path in files(data, "bsds/val/*.jpg")[::5]],
        ours=ours,
        peers=[Peer("felzenszwalb(600, 0.8, 200)", felzenszwalb, speed=at_least(2))],
    ),
    Row('BSDS, method="meanshift"', mean_shift),
    Row("20 MP", growth),
]
