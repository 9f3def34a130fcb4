"""Texture

Accuracy is the share of pixels in the right class, after matching classes one to one. Outex has 30 mosaics of
five textures. The Brodatz mosaics are Voronoi cells of 2 to 6 textures, 256 or 384 pixels wide, each texture
brought to the same mean and variance. The constants were chosen on the first 15 Outex mosaics and on
Brodatz mosaics like these, so only the row marked "held out" is of images that were never tuned on.

The peer clusters scikit-image's `multiscale_basic_features` with scikit-learn's k-means.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import linear_sum_assignment

import pixclust
from benchmarks.harness import Figure, Peer, Quality, Race, Row, at_least, files

PEERS = ["scikit-image", "scikit-learn"]

#: An image, and its true labels from 0.
Mosaic = tuple[np.ndarray, np.ndarray]


def gray(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.array(picture.convert("L"))


def outex(data: Path) -> list[Mosaic]:
    codes = gray(files(data, "texture/outex/all_labels.png")[0])
    truth = np.unique(codes, return_inverse=True)[1].reshape(codes.shape)
    return [(gray(path), truth) for path in files(data, "texture/outex/0*.png")]


def brodatz(data: Path) -> list[Mosaic]:
    textures = [gray(path) for path in files(data, "texture/brodatz/*.png")]
    random, mosaics = np.random.default_rng(2027), []
    while len(mosaics) < 100:
        k, side = 2 + len(mosaics) % 5, (256, 384)[len(mosaics) % 2]
        places = np.indices((side, side))
        truth = np.square(places - side * random.random((k, 2, 1, 1))).sum(axis=1).argmin(axis=0)
        if np.bincount(truth.ravel(), minlength=k).min() > truth.size / k / 3:
            crops = [
                textures[index][:side, :side] for index in random.choice(len(textures), k, replace=False)
            ]
            values = np.choose(truth, [(crop - crop.mean()) / crop.std() for crop in crops])
            mosaics.append(((128 + 40 * values).round().clip(0, 255).astype(np.uint8), truth))
    return mosaics


def accuracy(mosaic: Mosaic, labels: np.ndarray) -> float:
    truth = mosaic[1]
    table = np.zeros((int(labels.max()) + 1, truth.max() + 1))
    np.add.at(table, (labels, truth), 1)
    return float(table[linear_sum_assignment(-table)].sum() / truth.size)


def ours(mosaic: Mosaic) -> np.ndarray:
    return pixclust.segment(mosaic[0], int(mosaic[1].max()) + 1, features="texture").labels


def peer(mosaic: Mosaic) -> np.ndarray:
    from skimage.feature import multiscale_basic_features
    from sklearn.cluster import KMeans

    image, truth = mosaic
    features = multiscale_basic_features(image).reshape(image.size, -1)
    return KMeans(truth.max() + 1, random_state=0).fit_predict(features).reshape(image.shape)


def quality(mosaics: list[Mosaic], target: float, right_k: float | None = None) -> Iterator[Figure]:
    scores = [accuracy(mosaic, ours(mosaic)) for mosaic in mosaics]
    yield Figure("accuracy, true K", float(np.mean(scores)), at_least(target), f"worst {min(scores):.2f}")
    right = [pixclust.segment(image, features="texture").k == truth.max() + 1 for image, truth in mosaics]
    yield Figure("automatic K is right", float(np.mean(right)), at_least(right_k) if right_k else None)


ROWS = [
    Row("Outex", lambda data: quality(outex(data), 0.9)),
    Row("Outex, held out", lambda data: quality(outex(data)[15:], 0.9)),
    Row("Brodatz", lambda data: quality(brodatz(data), 0.92, 0.7)),
    Race(
        "Outex, K=5",
        outex,
        ours,
        [Peer("scikit-image with k-means", peer, speed=at_least(10), most_inputs=10)],
        Quality("accuracy", accuracy, difference=True),
    ),
]
