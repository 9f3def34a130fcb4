"""The best few entries of a given palette."""

import numpy as np

from pixclust.pipeline.pictures import OPAQUE
from pixclust.quantizing.fitting import assigned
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
    costs = sum((points.values[:, dim, None] - values[:, dim]) ** 2 for dim in range(space.n_dims))
    if space.alpha:
        costs += np.outer(points.values[:, 3] == ALPHA_WEIGHT, colors[candidates] < OPAQUE) * np.float32(_FAR)
    choice = _Selection(costs * (points.weights / points.weights.sum()).astype(np.float32)[:, None])
    for entry in range(len(pinned)):
        choice.add(entry)
    free = [choice.add_best() for _ in range(min(k, len(candidates)) - len(pinned))]
    for _ in range(_MOST_SWEEPS):
        before = free.copy()
        for place, entry in enumerate(before):
            choice.remove(entry)
            free[place] = choice.add_best()
        if free == before:
            break
    return np.sort(candidates[choice.taken])


class _Selection:
    """Some columns of (points, entries) costs. A change visits only the points whose cheapest entry changes.

    Attributes:
        owners, least: each point's cheapest entry, and that cost. Without one, -1 and its highest cost.
        totals: for each entry, what all the points would cost if it were added.
    """

    def __init__(self, costs: np.ndarray) -> None:
        self.costs, self.taken = costs, np.zeros(costs.shape[1], bool)
        self.owners, self.least = np.full(len(costs), -1), costs.max(axis=1)
        self.totals = costs.sum(axis=0, dtype=float)

    def add_best(self) -> int:
        self.add(entry := int(np.where(self.taken, np.inf, self.totals).argmin()))
        return entry

    def add(self, entry: int) -> None:
        self.taken[entry] = True
        won = np.flatnonzero(self.costs[:, entry] < self.least)
        self._give(won, entry, self.costs[won, entry])

    def remove(self, entry: int) -> None:
        self.taken[entry] = False
        lost, others = np.flatnonzero(self.owners == entry), np.flatnonzero(self.taken)
        if len(others):
            costs = self.costs[np.ix_(lost, others)]
            self._give(lost, others[costs.argmin(axis=1)], costs.min(axis=1))
        else:
            self._give(lost, -1, self.costs[lost].max(axis=1))

    def _give(self, points: np.ndarray, owners: np.ndarray | int, least: np.ndarray) -> None:
        rows = self.costs[points]
        self.totals -= np.minimum(rows, self.least[points, None]).sum(axis=0, dtype=float)
        self.totals += np.minimum(rows, least[:, None]).sum(axis=0, dtype=float)
        self.owners[points], self.least[points] = owners, least
