"""Slow, plain versions of what the kernels compute."""

import itertools

import numpy as np


def squared_distances(points, centers):
    points = np.asarray(points, float).reshape(-1, centers.shape[1])
    return np.column_stack([((points - center) ** 2).sum(axis=1) for center in centers])


def squared_error(points, centers):
    return squared_distances(points, centers).min(axis=1).sum()


def least_error_in_one_dimension(values, weights, k):
    """Try every way to cut the sorted values into k runs."""
    order = np.argsort(values)
    values, weights = np.asarray(values, float)[order], np.asarray(weights, float)[order]

    def error(cuts):
        runs = zip(np.split(values, cuts), np.split(weights, cuts), strict=True)
        return sum(w @ (v - np.average(v, weights=w)) ** 2 for v, w in runs)

    return min(map(error, itertools.combinations(range(1, len(values)), k - 1)))
