"""The best few entries of a given palette."""

import numpy as np

from pixclust.quantizing.fitting import assigned
from pixclust.quantizing.pictures import OPAQUE
from pixclust.quantizing.space import ALPHA_WEIGHT, PaletteSpace
from pixclust.summary.points import Points

#: Of a larger palette, only this many entries are considered: those that are nearest to the most pixels.
_MOST_CANDIDATES = 512

_MOST_SWEEPS = 4

#: More than any real squared distance.
_FAR = 100


def best_entries(
    points: Points, colors: np.ndarray, k: int, pinned: np.ndarray, space: PaletteSpace
) -> np.ndarray:
    """The positions, rising, of the `k` packed colors that leave the least error, the `pinned` among them.

    Entries are added greedily. Then each in turn gives way to the best other, until none does.
    """
    if not len(points):
        return np.sort(np.argsort(~np.isin(colors, pinned), kind="stable")[:k])
    popularity = np.bincount(assigned(points, colors, space)[0], points.weights, len(colors))
    popularity[np.isin(colors, pinned)] = np.inf
    distinct = np.unique(colors, return_index=True)[1]
    candidates = distinct[np.argsort(-popularity[distinct], kind="stable")[:_MOST_CANDIDATES]]
    values = space.values(colors[candidates])
    costs = sum((values[:, dim, None] - points.values[:, dim]) ** 2 for dim in range(space.n_dims))
    if space.alpha:
        costs += np.outer(colors[candidates] < OPAQUE, points.values[:, 3] == ALPHA_WEIGHT) * np.float32(_FAR)
    costs = costs * (points.weights / points.weights.sum()).astype(np.float32)

    def best_beside(others: list[int]) -> int:
        totals = np.minimum(costs, costs[others].min(axis=0, initial=np.inf)).sum(axis=1)
        totals[others] = np.inf
        return int(totals.argmin())

    chosen = list(range(len(pinned)))
    while len(chosen) < min(k, len(candidates)):
        chosen.append(best_beside(chosen))
    for _ in range(_MOST_SWEEPS):
        before = chosen.copy()
        for place in range(len(pinned), len(chosen)):
            chosen[place] = best_beside(chosen[:place] + chosen[place + 1 :])
        if chosen == before:
            break
    return np.sort(candidates[chosen])
