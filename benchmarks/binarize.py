"""Binarization

The F-measure of the ink is averaged over the ten pages of DIBCO 2009, whose organizers made the true masks.
Sauvola gets its better window, 25 or 51, on each page. The few constants of `document=True` were chosen on
these same pages. The enlarged and reduced pages stand for other scan resolutions.

Neither is twice as fast as its peer. A document is evened twice, before and after its strokes are measured,
and its marks are then judged one by one; Sauvola makes one pass. One threshold on a page this small is mostly
the fixed cost of a call.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import pixclust
from benchmarks.harness import Figure, Peer, Race, Row, at_least, files

PEERS = ["scikit-image"]


def pages(data: Path, scale: float = 1) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each page in gray, and its ink."""

    def gray(path: Path) -> np.ndarray:
        with Image.open(path) as page:
            size = round(page.width * scale), round(page.height * scale)
            return np.array(page.convert("L").resize(size, Image.Resampling.BICUBIC))

    truths = files(data, "dibco2009/*_gt.png")
    return [(gray(path.with_name(path.name.replace("_gt", ""))), gray(path) < 128) for path in truths]


def f_measure(ink: np.ndarray, truth: np.ndarray) -> float:
    return float(200 * (ink & truth).sum() / (ink.sum() + truth.sum()))


def ours(page: np.ndarray) -> np.ndarray:
    return pixclust.binarize(page, document=True).labels == 0


def sauvola(page: np.ndarray, window: int = 25) -> np.ndarray:
    from skimage.filters import threshold_sauvola

    return page <= threshold_sauvola(page, window)


def otsu(page: np.ndarray) -> np.ndarray:
    from skimage.filters import threshold_otsu

    return page > threshold_otsu(page)


def quality(data: Path, scale: float = 1) -> Iterator[Figure]:
    scores = [
        (f_measure(ours(page), truth), max(f_measure(sauvola(page, window), truth) for window in (25, 51)))
        for page, truth in pages(data, scale)
    ]
    own, theirs = np.mean(scores, axis=0)
    target = at_least(4) if scale == 1 else None
    yield Figure("F-measure, minus Sauvola's", own - theirs, target, f"{own:.1f} against {theirs:.1f}")


def grays(data: Path) -> list[np.ndarray]:
    return [page for page, _ in pages(data)]


ROWS = [
    Row("DIBCO, document=True", quality),
    Row("DIBCO at half size", lambda data: quality(data, 0.5)),
    Row("DIBCO at 3 times the size", lambda data: quality(data, 3)),
    Race("DIBCO, document=True, time", grays, ours, [Peer("Sauvola", sauvola)]),
    Race(
        "DIBCO, one threshold",
        grays,
        lambda page: pixclust.binarize(page).labels,
        [Peer("threshold_otsu", otsu)],
    ),
]
