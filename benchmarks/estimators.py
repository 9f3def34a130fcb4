"""Estimators on point sets

Each estimator fits `make_blobs` data with its defaults, beside scikit-learn's of the same name. Blobs that
are *apart* have a deviation of 1, which is scikit-learn's best case; those that *overlap* have 6. On 2,000
rows that lie apart we are not twice as fast: scikit-learn is done in a few iterations, and we go on to check
that no better minimum is near.

The generated clouds have K from 1 to 25 and 2 to 32 dimensions, 30 to 400 points each, random covariances
with deviations up to 1, and centers at least 8 apart. The labeled sets were collected by Gagolewski (2022);
some of them, such as the spiral, have clusters that no valley along a line parts. pyclustering's x-means
starts from 2 centers of k-means++ and may find 300.
"""

import csv
import warnings
from statistics import fmean

import numpy as np
from sklearn import cluster, mixture
from sklearn.datasets import make_blobs

from benchmarks.harness import Figure, Peer, Quality, Race, Row, at_least, files
from pixclust import estimators

PEERS = ["scikit-learn", "pyclustering"]

K = 10


def blobs(size, n_dims, deviation):
    return lambda data: [
        make_blobs(size, n_dims, centers=K, cluster_std=deviation, random_state=seed)[0] for seed in (0, 1)
    ]


def race(name, peer, options, quality, size, n_dims, deviation):
    return Race(
        f"{name}, {size:,} x {n_dims}, {'apart' if deviation == 1 else 'overlap'}",
        blobs(size, n_dims, deviation),
        lambda points: getattr(estimators, name)(**options).fit(points),
        [Peer("scikit-learn", peer.fit)],
        quality,
    )


def k_means(*shape):
    quality = Quality("inertia", lambda points, fitted: fitted.inertia_)
    return race("KMeans", cluster.KMeans(K, random_state=0), {"n_clusters": K}, quality, *shape)


def gaussian_mixture(*shape):
    quality = Quality("mean log-likelihood", lambda points, fitted: fitted.score(points), difference=True)
    return race(
        "GaussianMixture", mixture.GaussianMixture(K, random_state=0), {"n_components": K}, quality, *shape
    )


def mean_shift(*shape):
    quality = Quality("modes", lambda points, fitted: len(fitted.cluster_centers_))
    return race(
        "MeanShift", cluster.MeanShift(bandwidth=3, bin_seeding=True), {"bandwidth": 3}, quality, *shape
    )


def cloud(seed):
    random = np.random.default_rng(seed)
    k, n_dims = 1 + seed % 25, (2, 3, 4, 8, 16, 32)[seed % 6]
    centers, side = [], 8.0
    while len(centers) < k:
        center = random.uniform(0, side, n_dims)
        if all(np.linalg.norm(center - other) >= 8 for other in centers):
            centers.append(center)
        else:
            side *= 1.01
    shapes = [
        np.linalg.qr(random.normal(size=(n_dims, n_dims)))[0] * random.uniform(0.3, 1, n_dims)
        for _ in centers
    ]
    parts = [random.normal(size=(random.integers(30, 400), n_dims)) @ shape.T for shape in shapes]
    return np.concatenate([center + part for center, part in zip(centers, parts, strict=True)]), k


def generated_clouds(data):
    right = [estimators.AutoCluster().fit(points).n_clusters_ == k for points, k in map(cloud, range(150))]
    yield Figure("share with the right K", fmean(right), at_least(0.9), f"n={len(right)}")


def with_pyclustering(points):
    np.warnings = warnings  # which pyclustering still expects of NumPy
    from pyclustering.cluster.center_initializer import kmeans_plusplus_initializer
    from pyclustering.cluster.xmeans import xmeans

    start = kmeans_plusplus_initializer(points, 2, random_state=0).initialize()
    return len(xmeans(points, start, 300, random_state=0).process().get_centers())


def labeled_sets(data):
    with files(data, "points/INDEX.tsv")[0].open() as index:
        truth = {row["name"]: int(row["K"]) for row in csv.DictReader(index, delimiter="\t")}
    sets = {name: np.loadtxt(data / "points" / f"{name}.data") for name in truth}
    counters = {
        name: lambda points, name=name: getattr(estimators, name)().fit(points).n_clusters_
        for name in ("AutoCluster", "XMeans", "GMeans")
    }
    for label, count in {**counters, "pyclustering's x-means": with_pyclustering}.items():
        found = {name: count(points) for name, points in sets.items()}
        wrong = [f"{name} {k} for {truth[name]}" for name, k in found.items() if k != truth[name]]
        yield Figure(
            f"{label}: sets with the right K, of {len(truth)}",
            len(truth) - len(wrong),
            detail=", ".join(wrong),
        )


ROWS = [
    k_means(2000, 8, 1),
    k_means(20_000, 16, 1),
    k_means(20_000, 16, 6),
    k_means(200_000, 3, 1),
    k_means(200_000, 32, 1),
    k_means(200_000, 32, 6),
    gaussian_mixture(2000, 8, 1),
    gaussian_mixture(20_000, 16, 6),
    gaussian_mixture(200_000, 3, 1),
    mean_shift(20_000, 3, 1),
    Row("AutoCluster, generated clouds", generated_clouds),
    Row("Labeled point sets", labeled_sets),
]
