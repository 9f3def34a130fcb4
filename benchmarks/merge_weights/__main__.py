"""Fit and rewrite pixclust/spatial/network.py: python -m benchmarks.merge_weights DATA

The network predicts whether two neighboring regions lie mostly in different true regions. Its examples are
the borders that arise while merging the BSDS training photos and generated drawings, in color and in gray.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.merge_weights.drawings import drawing, mosaic
from benchmarks.regions import bsds
from pixclust.image.reading import read
from pixclust.image.scene import Scene
from pixclust.segmenting.region_finding import Finder
from pixclust.spatial import cues, network
from pixclust.spatial.graph import Graph, merged

#: The examples follow from the weights, so the fit is repeated.
_PASSES = 2
_DRAWINGS, _MOSAICS = 400, 75
_BORDERS_PER_ROUND = 24
_UNITS = 12
_DECAY = 2e-4

#: Merging goes on past even odds, so that there are examples of borders that must stay.
_LAST_COST = 2.5

_HEADER = '''"""The weights that turn the cues of a border into its cost.

Each row but the last is a rectified unit: a weight for each cue, then a constant. The last row weighs the
units. `python -m benchmarks.merge_weights` writes this file.
"""

# ruff: noqa: E501
# fmt: off
NETWORK = (
'''


class Example:
    """A picture's graph, with columns that count each region's pixels in each true region."""

    def __init__(self, pixels: np.ndarray, truths: list[np.ndarray], gray: bool) -> None:
        finder = Finder("raw" if gray else "lab", None)
        grid = finder.grid_of(Scene.of(read(Image.fromarray(pixels).convert("L" if gray else "RGB"))))
        parts, graph = finder.parts_of(grid)
        tables = [np.zeros((len(graph.sums), truth.max() + 1)) for truth in truths]
        for table, truth in zip(tables, truths, strict=True):
            np.add.at(table, (parts, truth), 1)
        self.graph, self.unit = graph._replace(sums=np.hstack([graph.sums, *tables])), grid.unit
        self.cuts = np.cumsum([each.shape[1] for each in (graph.sums, *tables[:-1])])
        # In a photo small regions hardly matter, but a drawing has every shape on purpose.
        self.least = 0.5 * (len(truths) == 1)

    def borders(self, weights: list) -> np.ndarray:
        """Rows of cues, the share of the truths that keep the border, and its importance."""
        rows, rng = [], np.random.default_rng(0)

        def cost(graph: Graph) -> np.ndarray:
            sums, *tables = np.split(graph.sums, self.cuts, axis=1)
            graph = graph._replace(sums=sums)
            found = cues.cues(graph, self.unit, 2).T
            chosen = rng.permutation(len(found))[:_BORDERS_PER_ROUND]
            one, other = graph.pairs[chosen].T
            apart = np.mean([table[one].argmax(1) != table[other].argmax(1) for table in tables], axis=0)
            smaller = np.maximum(np.minimum(sums[one, 0], sums[other, 0]) / self.unit, self.least)
            importance = np.sqrt(smaller) * (len(found) / max(1, len(chosen))) ** (0.5 * (not self.least))
            rows.append(np.column_stack([found[chosen], apart, importance]))
            return cues.merge_costs(graph, self.unit, 2, weights)

        merged(self.graph, cost, _LAST_COST)
        return np.vstack(rows)


def fitted(rows: np.ndarray) -> list:
    """The network with the least weighted cross-entropy."""
    mean, deviation = rows[:, :-2].mean(axis=0), rows[:, :-2].std(axis=0)
    inputs = np.column_stack([(rows[:, :-2] - mean) / deviation, np.ones(len(rows))]).astype(np.float32)
    apart, importance = rows[:, -2].astype(np.float32), (rows[:, -1] / rows[:, -1].sum()).astype(np.float32)

    def unpacked(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return flat[: -_UNITS - 1].reshape(_UNITS, -1), flat[-_UNITS - 1 :]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        hidden, output = unpacked(flat.astype(np.float32))
        units = np.maximum(inputs @ hidden.T, 0)
        odds = units @ output[:-1] + output[-1]
        errors = importance * (expit(odds) - apart)
        slopes = ((units > 0) * errors[:, None]).T @ inputs * output[:-1, None]
        gradient = np.concatenate([slopes.ravel(), errors @ units, [errors.sum()]])
        entropy = (importance * (np.logaddexp(0, odds) - apart * odds)).sum(dtype=float)
        return entropy + _DECAY * flat @ flat, gradient + 2 * _DECAY * flat

    start = np.random.default_rng(0).normal(0, 0.2, _UNITS * (inputs.shape[1] + 1) + 1)
    hidden, output = unpacked(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x)
    scaled = (hidden[:, :-1] / deviation).round(2)
    hidden = np.column_stack([scaled, hidden[:, -1] - scaled @ mean])
    return [*hidden.round(2).tolist(), output.round(2).tolist()]


if __name__ == "__main__":
    photos = bsds(Path(sys.argv[1]), "train")
    examples = [Example(*photo, gray=False) for photo in photos]
    examples += [Example(*photo, gray=True) for photo in photos[::2]]
    for seed, (pixels, truth) in enumerate(map(drawing, range(_DRAWINGS))):
        examples.append(Example(pixels, [truth], gray=seed % 3 == 0))
    examples += [Example(pixels, [truth], gray=False) for pixels, truth in map(mosaic, range(_MOSAICS))]
    weights, seen = list(network.NETWORK), []
    for _ in range(_PASSES):
        seen += [example.borders(weights) for example in examples]
        weights = fitted(np.vstack(seen))
    lines = "".join(f"    {tuple(row)},\n" for row in weights)
    Path(network.__file__).write_text(f"{_HEADER}{lines})\n".replace("-0.0,", "0.0,"))
