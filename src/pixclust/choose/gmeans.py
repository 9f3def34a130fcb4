"""G-means (Hamerly and Elkan 2003): split each cluster that an Anderson-Darling test finds not Gaussian."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pixclust.checks import number
from pixclust.choose.growing import Cluster, GrowingRule, Round, Verdict

#: Critical values of the corrected statistic when mean and variance are estimated (Stephens), by level.
_LEVELS = (0.5, 0.25, 0.15, 0.1, 0.05, 0.025, 0.01, 0.005, 0.0001)
_CRITICAL = (0.341, 0.470, 0.561, 0.631, 0.752, 0.873, 1.035, 1.159, 1.8692)

#: Beyond the table, the logarithm of the level falls this fast with the statistic.
_TAIL_SLOPE = 5.6

#: The statistic's correction does not hold for fewer points.
_FEWEST = 8


@dataclass(frozen=True, kw_only=True)
class GMeans(GrowingRule):
    """G-means. `GMeans(effective_n=None, floor=0)` is the published form.

    Two centers that would be less than twice the `floor` apart are never made.

    Attributes:
        alpha: the level of the test: the chance of splitting a cluster that is Gaussian.
    """

    name: ClassVar[str] = "gmeans"
    auto_floor: ClassVar[float] = 7.5

    alpha: float = 0.0001

    def __post_init__(self) -> None:
        super().__post_init__()
        number("alpha", self.alpha, 0, _LEVELS[0], above=True)

    @property
    def threshold(self) -> float:
        beyond = max(0, math.log(_LEVELS[-1] / self.alpha)) / _TAIL_SLOPE
        return float(np.interp(-math.log(self.alpha), -np.log(_LEVELS), _CRITICAL)) + beyond

    def split_score(self, parent: Cluster, children: list[Cluster], floor: float) -> float:
        line = children[1].center.astype(float) - children[0].center
        if line @ line <= (2 * floor) ** 2 or parent.points.weights.sum() < _FEWEST:
            return 0.0
        return anderson_darling(parent.points.values @ line, parent.points.weights)

    def conclude(self, rounds: list[Round], floor: float) -> Verdict:
        scores = {len(each.clusters): max(each.split_score, 0) for each in rounds}
        why = f"G-means found no class that fails a test of normality at level {self.alpha:g}"
        return Verdict(rounds[-1], why, "largest Anderson-Darling statistic", scores, self.threshold)


def anderson_darling(values: np.ndarray, weights: np.ndarray) -> float:
    """The corrected statistic against the normal of the values' own mean and variance. Weights are counts."""
    order = values.argsort()
    n = float(weights.sum())
    shares, values = weights[order] / n, values[order]
    values = values - shares @ values
    scaled = values / math.sqrt(2 * (shares @ values**2) * n / (n - 1))
    tails = np.maximum(np.array(list(map(math.erfc, np.abs(scaled).tolist()))) / 2, 1e-300)
    below, above = np.where(scaled < 0, tails, 1 - tails), np.where(scaled < 0, 1 - tails, tails)
    ranks = 2 * shares.cumsum() - shares
    statistic = -n - n * shares @ (ranks * np.log(below) + (2 - ranks) * np.log(above))
    return float(statistic * (1 + 4 / n - 25 / n**2))
