"""Gaussian mixtures, fuzzy c-means, mean shift and Otsu's threshold

The job is to fit and label an 8-bit array in memory, with `space="raw"` and K=5. The peers are scikit-learn's
`GaussianMixture(5, reg_covar=1/12)`, `skfuzzy.cmeans(m=2, error=0.005, maxiter=100)`, and scikit-learn's
`MeanShift(bandwidth=30, bin_seeding=True)`, for which both sides get every third row and column. Quality is
recomputed over all pixels. The large photo has 20 MP, and there mean shift estimates its bandwidth. Indian
Pines has K=16. Otsu's threshold is `binarize` beside `cv2.threshold`, on 8-bit gray photos of 12 to 20 MP.
"""

from statistics import fmean

import cv2
import numpy as np
import skfuzzy
from sklearn import cluster, mixture

import pixclust
from benchmarks.harness import (
    Figure,
    Peer,
    Quality,
    Race,
    Row,
    at_least,
    at_most,
    duration,
    extra_megabytes,
    files,
    geometric_mean,
    kodak,
    large_photos,
    scratch_folder,
    warm_seconds,
)

PEERS = ["scikit-learn", "scikit-fuzzy", "opencv-python-headless"]

K = 5
BANDWIDTH = 30


def rows_of(image):
    return image.reshape(-1, image.shape[-1]).astype(float)


def squared_distances(points, centers):
    return np.column_stack([np.square(points - center).sum(axis=1) for center in centers])


def our_mixture(image, k=K):
    model = pixclust.segment(image, k, method="gmm", space="raw", channel_axis=-1).model
    return model.weights, model.means, model.covariances


def their_mixture(image, k=K):
    model = mixture.GaussianMixture(k, reg_covar=1 / 12, random_state=0)
    model.fit_predict(rows_of(image))
    return model.weights_, model.means_, model.covariances_


def log_likelihood(image, model):
    rows, scores = rows_of(image), []
    for weight, mean, covariance in zip(*model, strict=True):
        spread = ((rows - mean) @ np.linalg.inv(covariance) * (rows - mean)).sum(axis=1)
        scores.append(np.log(weight) - (np.linalg.slogdet(2 * np.pi * covariance)[1] + spread) / 2)
    return np.logaddexp.reduce(scores).mean()


def their_fuzzy_centers(image):
    centers, memberships = skfuzzy.cmeans(rows_of(image).T, K, m=2, error=0.005, maxiter=100, seed=0)[:2]
    memberships.argmax(axis=0)
    return centers


def fuzzy_objective(image, centers):
    """With m=2 and the best memberships for these centers."""
    return (1 / (1 / (squared_distances(rows_of(image), centers) + 1e-12)).sum(axis=1)).sum()


def mean_shift(data):
    ours, theirs = pixclust.MeanShift(BANDWIDTH), cluster.MeanShift(bandwidth=BANDWIDTH, bin_seeding=True)
    speeds, matched, ratios = [], [], []
    for image in (photo[::3, ::3].copy() for photo in kodak(data)[::2]):
        our_seconds, result = warm_seconds(
            lambda each: pixclust.segment(each, method=ours, space="raw"), image
        )
        seconds, peer = warm_seconds(lambda each: theirs.fit(rows_of(each)), image, is_warm=bool(speeds))
        gaps = squared_distances(peer.cluster_centers_, result.centers).min(axis=1)
        speeds.append(seconds / our_seconds)
        matched.append((gaps <= (BANDWIDTH / 2) ** 2)[peer.labels_].mean())
        ratios.append(result.k / len(peer.cluster_centers_))
    yield Figure("times as fast as scikit-learn", geometric_mean(speeds), at_least(500), f"n={len(speeds)}")
    detail = f"{min(matched):.2f} on the worst photo"
    yield Figure(
        "share of pixels with a mode within 15 of the peer's", fmean(matched), at_least(0.85), detail
    )
    yield Figure("modes, over the peer's, at most", max(ratios), at_most(2))


def large_photo(data):
    image = large_photos(data)[-1]
    jobs = {"kmeans": K, "gmm": K, "fcm": K, "meanshift": "auto"}
    seconds = {
        name: warm_seconds(lambda name, k: pixclust.segment(image, k, method=name, space="raw"), name, k)[0]
        for name, k in jobs.items()
    }
    with scratch_folder() as folder:
        np.save(folder / "photo.npy", image)
        for name, k in list(jobs.items())[1:]:
            detail = f"{duration(seconds[name])} against {duration(seconds['kmeans'])}"
            yield Figure(
                f"{name}: time, over k-means'", seconds[name] / seconds["kmeans"], at_most(5), detail
            )
            job = f"pixclust.segment(image, {k!r}, method={name!r}, space='raw')"
            setup = f"import numpy, pixclust\nimage = numpy.load({str(folder / 'photo.npy')!r})"
            yield Figure(f"{name}: memory beyond the image, MB", extra_megabytes(setup, job), at_most(150))


def indian_pines(data):
    return [np.load(files(data, "multiband/hyperspectral/*corrected.npy")[0])]


def hyperspectral(data):
    (cube,) = indian_pines(data)
    for name, k in {"fcm": 16, "meanshift": "auto"}.items():
        seconds, result = warm_seconds(
            lambda name, k: pixclust.segment(cube, k, method=name, channel_axis=-1), name, k
        )
        yield Figure(f"{name}: seconds", seconds, detail=f"{result.k} classes")


def variance_within(gray, labels):
    return sum(gray[labels == label].var() * (labels == label).mean() for label in (0, 1))


ROWS = [
    Race(
        "Kodak photos, full GMM",
        kodak,
        our_mixture,
        [Peer("scikit-learn", their_mixture, at_least(800), at_least(-0.01), most_inputs=8)],
        Quality("mean log-likelihood in nats", log_likelihood, difference=True),
    ),
    Race(
        "Kodak photos, fuzzy c-means",
        kodak,
        lambda image: pixclust.segment(image, K, method="fcm", space="raw").centers,
        [Peer("scikit-fuzzy", their_fuzzy_centers, at_least(1000), at_most(1.002), most_inputs=6)],
        Quality("objective", fuzzy_objective),
    ),
    Row("Kodak photos, mean shift", mean_shift),
    Row("A large photo", large_photo),
    Race(
        "Indian Pines, 200 bands, full GMM",
        indian_pines,
        lambda cube: our_mixture(cube, 16),
        [Peer("scikit-learn", lambda cube: their_mixture(cube, 16), at_least(20), at_least(0))],
        Quality("mean log-likelihood in nats", log_likelihood, difference=True),
    ),
    Row("Indian Pines, 200 bands", hyperspectral),
    Race(
        "Large gray photos, Otsu's threshold",
        lambda data: [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in large_photos(data)],
        lambda gray: pixclust.binarize(gray).labels,
        [
            Peer(
                "OpenCV",
                lambda gray: cv2.threshold(gray, 0, 1, cv2.THRESH_OTSU)[1],
                at_least(1.5),
                at_most(1),
            )
        ],
        Quality("variance within classes", variance_within),
    ),
]
