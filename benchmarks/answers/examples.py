"""Classes from examples

On each of the five labeled scenes, 5 pixels of each class are drawn at random as examples, 30 times over, and
accuracy is on the other labeled pixels. The peer is scikit-learn's random forest on the bands and their blur
(sigma 2). The method's constants were chosen on these scenes.

On Outex, each texture gets one scribble, 3 pixels wide and up to 60 long. The peer is scikit-image's
trainable segmentation, set up as in its gallery. No constant of `examples` was chosen on Outex.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier

import pixclust
from benchmarks.features.context import SCENES, scene
from benchmarks.features.texture import outex
from benchmarks.harness import Figure, Peer, Quality, Race, Row, at_least

PEERS = ["scikit-image", "scikit-learn"]

#: An image, its true codes, and the codes of its scribbles.
Scribbled = tuple[np.ndarray, np.ndarray, np.ndarray]


def scenes(data: Path) -> Iterator[Figure]:
    gains = []
    for name in SCENES:
        image, truth = scene(data, name)
        bands = np.where((pixclust.segment(image, 1).labels == 0)[..., None], np.array(image), 0).astype(
            float
        )
        rows = np.dstack([bands, ndimage.gaussian_filter(bands, (2, 2, 0))])
        codes, scores = np.unique(truth[truth > 0]), []
        for seed in range(100, 130):
            random, marks = np.random.default_rng(seed), np.zeros_like(truth)
            for code in codes:
                marks.flat[random.choice(np.flatnonzero(truth == code), 5, replace=False)] = code
            others = truth * (marks == 0)
            forest = RandomForestClassifier(random_state=0).fit(rows[marks > 0], marks[marks > 0])
            ours = pixclust.segment(image, examples=marks, features="context").score(others).accuracy
            scores.append((ours, forest.score(rows[others > 0], others[others > 0])))
        ours, theirs = np.mean(scores, axis=0)
        gains.append(ours - theirs)
        detail = f"{ours:.3f} against {theirs:.3f}"
        yield Figure(f"{name}: accuracy, minus the forest's", gains[-1], at_least(-0.02), detail)
    yield Figure("mean accuracy, minus the forest's", float(np.mean(gains)), at_least(0.04))


def scribbled(data: Path) -> list[Scribbled]:
    mosaics = outex(data)
    truth = mosaics[0][1] + 1
    marks = np.zeros_like(truth)
    for code in range(1, truth.max() + 1):
        depth = ndimage.distance_transform_edt(np.pad(truth == code, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        marks[row - 1 : row + 2, max(0, column - 30) : column + 30] = code
    return [(image, truth, marks * (marks == truth)) for image, _ in mosaics]


def trainable(mosaic: Scribbled) -> np.ndarray:
    from skimage import feature, future

    image, _, marks = mosaic
    features = feature.multiscale_basic_features(image, edges=False, sigma_min=1, sigma_max=16)
    forest = RandomForestClassifier(50, n_jobs=-1, max_depth=10, random_state=0)
    return future.predict_segmenter(features, future.fit_segmenter(marks, features, forest))


ROWS = [
    Row("Five labeled scenes, 5 examples a class", scenes),
    Race(
        "Scribbles on Outex",
        scribbled,
        lambda mosaic: pixclust.segment(mosaic[0], examples=mosaic[2], features="texture").labels + 1,
        [Peer("scikit-image's trainable segmentation", trainable, speed=at_least(10), most_inputs=10)],
        Quality("accuracy", lambda mosaic, labels: float((labels == mosaic[1]).mean()), difference=True),
    ),
]
