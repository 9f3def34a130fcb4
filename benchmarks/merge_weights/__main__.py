"""Fit the weights of `pixclust.spatial.cues`: python -m benchmarks.merge_weights DATA

A logistic regression predicts whether two neighboring regions lie mostly in different true regions. Its
examples are the borders that arise while merging the BSDS training photos and some generated drawings.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

from benchmarks.merge_weights.drawings import drawing
from benchmarks.regions import bsds
from pixclust.image.reading import read
from pixclust.image.scene import Scene
from pixclust.segmenting.region_finding import Finder
from pixclust.spatial import cues
from pixclust.spatial.graph import Graph, merged

#: The examples follow from the weights, so the fit is repeated.
_PASSES = 3
_DRAWINGS = 150
_BORDERS_PER_ROUND = 60

#: Merging goes on past even odds, so that there are examples of borders that must stay.
_LAST_COST = 2.5


class Example:
    """A picture's graph, with columns that count each region's pixels in each true region."""

    def __init__(self, pixels: np.ndarray, truths: list[np.ndarray], gray: bool) -> None:
        finder = Finder("raw" if gray else "lab", None)
        grid = finder.grid_of(Scene.of(read(Image.fromarray(pixels).convert("L" if gray else "RGB"))))
        parts, graph, _ = finder.parts_of(grid)
        tables = [np.zeros((len(graph.sums), truth.max() + 1)) for truth in truths]
        for table, truth in zip(tables, truths, strict=True):
            np.add.at(table, (parts, truth), 1)
        self.graph, self.unit = graph._replace(sums=np.hstack([graph.sums, *tables])), grid.unit
        self.cuts = np.cumsum([each.shape[1] for each in (graph.sums, *tables[:-1])])

    def borders(self, weights: np.ndarray) -> np.ndarray:
        """Rows of cues, the share of the truths that keep the border, and its importance."""
        rows, rng = [], np.random.default_rng(0)

        def cost(graph: Graph) -> np.ndarray:
            sums, *tables = np.split(graph.sums, self.cuts, axis=1)
            found = cues.cues(graph._replace(sums=sums), self.unit, 2)
            chosen = rng.permutation(len(found))[:_BORDERS_PER_ROUND]
            one, other = graph.pairs[chosen].T
            apart = np.mean([table[one].argmax(1) != table[other].argmax(1) for table in tables], axis=0)
            smaller = np.minimum(sums[one, 0], sums[other, 0]) / self.unit
            importance = np.sqrt(smaller * len(found) / max(1, len(chosen)))
            rows.append(np.column_stack([found[chosen], apart, importance]))
            return found @ weights

        merged(self.graph, cost, _LAST_COST)
        return np.vstack(rows)


def fitted(examples: list[Example], weights: np.ndarray) -> np.ndarray:
    for _ in range(_PASSES):
        rows = np.vstack([example.borders(weights) for example in examples])
        found, apart, importance = rows[:, :-2], rows[:, -2], rows[:, -1]
        regression = LogisticRegression(fit_intercept=False, solver="newton-cholesky")
        both = np.concatenate([importance * apart, importance * (1 - apart)])
        weights = regression.fit(np.vstack([found, found]), np.repeat([1, 0], len(found)), both).coef_[0]
    return weights


if __name__ == "__main__":
    pictures = bsds(Path(sys.argv[1]), "train")
    pictures += [(pixels, [truth]) for pixels, truth in map(drawing, range(_DRAWINGS))]
    for name in ("GRAY_WEIGHTS", "COLOR_WEIGHTS"):
        examples = [Example(*picture, gray=name == "GRAY_WEIGHTS") for picture in pictures]
        print(name, "=", tuple(fitted(examples, np.array(getattr(cues, name))).round(2).tolist()))
