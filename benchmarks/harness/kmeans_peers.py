"""k-means by us and by the peers, for the areas that race it. Each returns (centers, labels)."""

from functools import partial

import cv2
import faiss
import numpy as np
from sklearn.cluster import KMeans

import pixclust
from benchmarks.harness import Quality, Race


def ours(image, k):
    result = pixclust.segment(image, k, space="raw", channel_axis=-1)
    return result.centers, result.labels


def with_faiss(image, k):
    pixels = _floats(image)
    model = faiss.Kmeans(pixels.shape[1], k, niter=25)
    model.train(pixels)
    return model.centroids, model.index.search(pixels, 1)[1]


def with_scikit_learn(image, k):
    model = KMeans(k, random_state=0).fit(_floats(image))
    return model.cluster_centers_, model.labels_


def with_opencv(image, k):
    cv2.setRNGSeed(0)
    stop = (cv2.TERM_CRITERIA_EPS + cv2.TERM_CRITERIA_MAX_ITER, 100, 0.2)
    _, labels, centers = cv2.kmeans(_floats(image), k, None, stop, 1, cv2.KMEANS_PP_CENTERS)
    return centers, labels


def squared_error(image, result):
    """The mean over all pixels, recomputed from the centers and labels."""
    centers, labels = np.asarray(result[0], float), np.ravel(result[1])
    pixels, step = image.reshape(len(labels), -1), 1 << 16
    parts = (slice(start, start + step) for start in range(0, len(labels), step))
    return sum(np.square(pixels[part] - centers[labels[part]]).sum() for part in parts) / len(labels)


def race(name, inputs, k, *peers):
    """A race for `k` classes. Each peer's `run` is one of the functions above."""
    peers = [peer._replace(run=partial(peer.run, k=k)) for peer in peers]
    return Race(f"{name}, K={k}", inputs, partial(ours, k=k), peers, Quality("squared error", squared_error))


def _floats(image):
    return image.reshape(-1, image.shape[-1]).astype(np.float32)
