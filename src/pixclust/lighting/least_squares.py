"""Kernels for weighted least squares, whose results do not depend on a linear algebra library's threads."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, fma, load, splat, store, total

#: The normal equations are summed over this many points at a time, whose terms stay in the cache.
_CACHED = 2048


class Regression(NamedTuple):
    """The problem `targets = coefficients @ design`, with room to solve it.

    Attributes:
        design: (terms, n) float32.
        targets, residuals, weights: (n,) float32. The caller sets the weights before each step.
        ridge: (terms,), a penalty on each coefficient's square, as a share of the total weight.
        lower, penalties, rotated, work: work space.
    """

    design: np.ndarray
    targets: np.ndarray
    residuals: np.ndarray
    weights: np.ndarray
    ridge: np.ndarray
    lower: np.ndarray
    penalties: np.ndarray
    rotated: np.ndarray
    work: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray, targets: np.ndarray, ridge: np.ndarray) -> "Regression":
        residuals, weights, work = np.zeros((3, len(targets)), np.float32)
        lower, (penalties, rotated) = np.empty((len(design), len(design))), np.empty((2, len(design)))
        return cls(design, targets, residuals, weights, ridge, lower, penalties, rotated, work)


@kernel
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """The sum of the products of two float32 arrays."""
    sums = splat(np.float32(0))
    for start in range(0, len(first), LANES):
        sums = fma(load(first, start), load(second, start), sums)
    return float(total(sums))


@kernel
def sum_of(values: np.ndarray) -> float:
    """The sum of a float32 array."""
    sums = splat(np.float32(0))
    for start in range(0, len(values), LANES):
        sums += load(values, start)
    return float(total(sums))


@kernel
def find_residuals(problem: Regression, coefficients: np.ndarray) -> None:
    """Set the residuals to the targets minus the fit."""
    for start in range(0, len(problem.targets), LANES):
        residual = load(problem.targets, start)
        for term in range(len(coefficients)):
            residual = fma(load(problem.design[term], start), -coefficients[term], residual)
        store(problem.residuals, start, residual)


@kernel
def factor(problem: Regression) -> None:
    """Set `lower` to Cholesky's factor of the normal equations, and `penalties`, for the present weights."""
    lower, weight = problem.lower, 1e-30
    for row in range(len(lower)):
        for column in range(row + 1):
            lower[row, column] = 0
    for first in range(0, len(problem.targets), _CACHED):
        weights, work = problem.weights[first : first + _CACHED], problem.work[first : first + _CACHED]
        weight += sum_of(weights)
        for row in range(len(lower)):
            for start in range(0, len(work), LANES):
                store(work, start, load(weights, start) * load(problem.design[row], first + start))
            for column in range(row + 1):
                lower[row, column] += dot(work, problem.design[column][first : first + _CACHED])
    for row in range(len(lower)):
        problem.penalties[row] = problem.ridge[row] * weight
        for column in range(row + 1):
            entry = lower[row, column]
            for earlier in range(column):
                entry -= lower[row, earlier] * lower[column, earlier]
            if column < row:
                lower[row, column] = entry / lower[column, column]
            else:
                lower[row, row] = math.sqrt(max(entry, 0.0) + problem.penalties[row])


@kernel
def step(problem: Regression, coefficients: np.ndarray, thresholds: np.ndarray) -> float:
    """Add the weighted fit of the residuals to the coefficients, and shrink those that explain little.

    The last `factor` may be for somewhat different weights: repeated steps reach the same solution.
    Each term is judged by what it adds to the terms before it: the weighted length of that part of the fit
    shrinks by Breiman's garrote, to 0 if it is under the term's threshold. Returns the squared weighted
    length of the whole fit, without its first term.
    """
    lower, rotated, n_terms = problem.lower, problem.rotated, len(coefficients)
    for start in range(0, len(problem.targets), LANES):
        store(problem.work, start, load(problem.weights, start) * load(problem.residuals, start))
    for row in range(n_terms):
        part = dot(problem.work, problem.design[row]) - problem.penalties[row] * coefficients[row]
        for earlier in range(row):
            part -= lower[row, earlier] * rotated[earlier]
        rotated[row] = part / lower[row, row]
    explained = 0.0
    for row in range(n_terms):
        part = rotated[row]
        for later in range(row, n_terms):
            part += lower[later, row] * coefficients[later]
        limit = thresholds[row]
        rotated[row] = part - limit * limit / part if part * part > limit * limit else 0.0
        explained += rotated[row] * rotated[row] * (row > 0)
    for row in range(n_terms - 1, -1, -1):
        part = rotated[row]
        for later in range(row + 1, n_terms):
            part -= lower[later, row] * coefficients[later]
        coefficients[row] = part / lower[row, row]
    return explained
