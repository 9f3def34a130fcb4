"""Fit and rewrite pixclust/spatial/network.py: python -m benchmarks.merge_weights DATA

Each network predicts whether two neighboring regions lie mostly in different true regions. Its examples are
the borders that arise while merging generated pictures and images whose licenses allow commercial use. Every
seed is fixed, and the fit starts from nothing: it never uses the weights that it replaces.
"""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.merge_weights import bands, photos
from benchmarks.merge_weights.drawings import drawing, mosaic
from pixclust.image import image
from pixclust.image.scene import Scene
from pixclust.io.reading import read
from pixclust.partitioning.finding import Finder
from pixclust.spatial import cues, network
from pixclust.spatial.graph import Graph, merged


class Goal(NamedTuple):
    """What one network is fitted for.

    Attributes:
        shares: each source's relative weight in the loss.
        overlap: a region also belongs with a larger one if this share of it lies in that one's true region.
            Under a half, a sliver that straddles an edge may join either side.
        offset: added to every cost, to place the default `detail`.
    """

    shares: dict[str, float]
    overlap: float
    offset: float


#: For gray and color. The offset gives the best PRI on BSDS500's training photos.
_PICTURES = Goal({"photos": 0.67, "collages": 0.15, "nuclei": 0.03, "drawings": 0.3}, overlap=1, offset=0.2)

#: For other bands. Photos count little, as they teach that unlike surfaces are often one thing. Without the
#: offset, lakes in satellite scenes merge with the land.
_BANDS = Goal(
    {"photos": 0.08, "collages": 0.15, "nuclei": 0.05, "drawings": 0.3, "land": 0.3}, overlap=0.3, offset=0.3
)

#: Which borders arise depends on the weights, so each pass adds those that the last fit leads to.
_PASSES = 3

#: The borders sampled in each round of merging. Early rounds have far more than the fit needs.
_BORDERS_PER_ROUND = 32

#: The borders drawn, in proportion to their importance, for one fit.
_SAMPLES = 200_000

#: Hidden units. More fit the few photos better, and other photos no better.
_UNITS = 12

#: The L2 penalty on the weights, for each sample.
_PENALTY = 1.6e-3

#: Merging goes on to this cost, past even odds, so that there are examples of borders that must stay.
_LAST_COST = 2.5

_HEADER = '''"""The weights that turn the cues of a border into its cost, for pictures and for other bands.

Each row but the last is a rectified unit: a weight for each cue, then a constant. The last row weighs the
units. `python -m benchmarks.merge_weights` writes this file; docs/regions.md credits the data.
"""

# ruff: noqa: E501
# fmt: off
'''

Weights = list[list[float]]


class Example:
    """A picture's graph, with extra columns that count each region's pixels in each true region."""

    def __init__(self, pixels: image.Image, truth: np.ndarray) -> None:
        finder = Finder("lab" if pixels.picture and pixels.n_bands == 3 else "raw", None)
        grid = finder.grid_of(Scene.of(pixels))
        parts, graph = finder.parts_of(grid)
        counts = np.zeros((len(graph.sums), truth.max() + 1))
        np.add.at(counts, (parts[truth >= 0], truth[truth >= 0]), 1)
        self.graph = graph._replace(sums=np.hstack([graph.sums, counts]))
        self.unit, self.n_sums = grid.sizes.unit, graph.sums.shape[1]

    def borders(self, weights: Weights, natural: bool, overlap: float) -> np.ndarray:
        """Rows of a border's cues, whether the truth keeps it, and its importance.

        Without weights, the regions whose means are closest merge first, down to a single region.
        """
        rows, rng = [], np.random.default_rng(0)

        def cost(graph: Graph) -> np.ndarray:
            sums, counts = np.hsplit(graph.sums, [self.n_sums])
            graph = graph._replace(sums=sums)
            found = cues.cues(graph, self.unit, 2).T
            chosen = rng.permutation(len(found))[:_BORDERS_PER_ROUND]
            pairs = graph.pairs[chosen]
            pairs = np.take_along_axis(pairs, sums[pairs, 0].argsort(axis=1, kind="stable"), axis=1)
            sizes, (small, large) = sums[pairs, 0], counts[pairs.T]
            shared = small[np.arange(len(pairs)), large.argmax(axis=1)]
            apart = (small.argmax(axis=1) != large.argmax(axis=1)) & (shared < overlap * small.sum(axis=1))
            labeled = (counts[pairs].sum(axis=2) / sizes).prod(axis=1)
            smaller = sizes[:, 0] / self.unit
            # In a photo small regions matter less, but every shape of a drawing counts.
            if natural:
                importance = smaller**0.25 * max(1, len(found) / _BORDERS_PER_ROUND) ** 0.5
            else:
                importance = smaller.clip(0.5) ** 0.5
            rows.append(np.column_stack([found[chosen], apart, labeled * importance]))
            return cues.merge_costs(graph, self.unit, 2, weights) if weights else found[:, -1]

        merged(self.graph, cost, _LAST_COST if weights else np.inf)
        return np.vstack(rows)


def picture_examples(data: Path) -> dict[str, list[Example]]:
    """The examples of each source. Some are gray, so that the network does not depend on color."""
    rng, coco = np.random.default_rng(0), photos.coco(data)
    pictures = {
        "photos": (photos.view(*photo, rng) for photo in coco * 10),
        "collages": photos.collages(data, coco, 100),
        "nuclei": (photos.view(*image, rng) for image in photos.nuclei(data)),
        "drawings": [*map(drawing, range(400)), *map(mosaic, range(75))],
    }
    return {
        source: [
            Example(
                read(Image.fromarray(pixels).convert("RGB" if i % 5 and source != "nuclei" else "L")), truth
            )
            for i, (pixels, truth) in enumerate(pairs)
        ]
        for source, pairs in pictures.items()
    }


def band_examples(data: Path) -> dict[str, list[Example]]:
    """The same for images that are not pictures. Photos are among them for their natural textures."""
    rng, coco = np.random.default_rng(1), photos.coco(data)
    images: dict[str, Iterable[photos.Labeled]] = {
        "photos": (photos.view(*photo, rng) for photo in coco * 3),
        "collages": photos.collages(data, coco, 40),
        "nuclei": (bands.stained(*photos.view(*each, rng), rng) for each in photos.nuclei(data) * 2),
        "drawings": map(bands.shapes, range(250)),
        "land": map(bands.land, range(160)),
    }
    return {
        source: [Example(image.Image(pixels.astype(np.float32)), truth) for pixels, truth in pairs]
        for source, pairs in images.items()
    }


def fitted(borders: dict[str, np.ndarray], shares: dict[str, float]) -> Weights:
    """The network with the least cross-entropy on the rows of `Example.borders` of each source."""
    rows = np.vstack([*borders.values()])
    chances = np.hstack(
        [shares[source] * each[:, -1] / each[:, -1].sum() for source, each in borders.items()]
    )
    rows = np.random.default_rng(0).choice(rows, _SAMPLES, p=chances / chances.sum())
    inputs, apart = rows[:, :-2], rows[:, -2]
    mean, deviation = inputs.mean(axis=0), inputs.std(axis=0)
    model = MLPClassifier([_UNITS], solver="lbfgs", alpha=_PENALTY * _SAMPLES, max_iter=150, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(((inputs - mean) / deviation).astype(np.float32), apart)
    scaled = (model.coefs_[0].T / deviation).round(3)
    hidden = np.column_stack([scaled, model.intercepts_[0] - scaled @ mean])
    output = np.append(model.coefs_[1], model.intercepts_[1]).astype(float)
    return [*hidden.round(3).tolist(), output.round(3).tolist()]


def trained(sources: dict[str, list[Example]], goal: Goal) -> Weights:
    """Alternate between collecting borders and fitting to them."""
    weights, seen = [], {source: [] for source in sources}
    for _ in range(_PASSES):
        for source, each in sources.items():
            seen[source] += [
                one.borders(weights, source in ("photos", "collages"), goal.overlap) for one in each
            ]
        weights = fitted({source: np.vstack(rows) for source, rows in seen.items()}, goal.shares)
    weights[-1][-1] = round(weights[-1][-1] + goal.offset, 3)
    return weights


def write(networks: dict[str, Weights]) -> None:
    text = _HEADER
    for name, weights in networks.items():
        text += f"{name} = (\n" + "".join(f"    {tuple(row)},\n" for row in weights) + ")\n"
    Path(network.__file__).write_text(text.replace("-0.0,", "0.0,"))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for_pictures = trained(picture_examples(folder), _PICTURES)
    write({"PICTURES": for_pictures, "BANDS": trained(band_examples(folder), _BANDS)})
