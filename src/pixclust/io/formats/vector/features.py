"""What the writers of polygons are given."""

import html
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image

#: The characters that XML cannot hold, even escaped.
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Category(NamedTuple):
    """A class in a legend: its number, what to call it, and its color as `#rrggbb`."""

    number: int
    title: str
    color: str


class Features(NamedTuple):
    """Features, each of one or more polygons, each of an exterior ring and any holes.

    Attributes:
        points: (n, 2), the x and y of pixel corners, from the top left. Exteriors run clockwise as seen.
        rings: (n_rings, 2), where each closed ring starts and stops in `points`.
        polygon_starts: where each polygon starts in `rings`, and where the last one stops.
        feature_starts: likewise, each feature's polygons.
        columns: the attributes, each with a value for each feature. `color` is always there, and so is either
            `class` or `region`. `frame` and `slice` count from 1.
        legend: the classes; empty for regions.
    """

    like: Image
    points: np.ndarray
    rings: np.ndarray
    polygon_starts: np.ndarray
    feature_starts: np.ndarray
    columns: Mapping[str, np.ndarray]
    legend: list[Category]

    def shapes(self) -> Iterator[list[list[np.ndarray]]]:
        """For each feature its polygons, as lists of (n, 2) rings."""
        return map(self.shape, range(len(self.feature_starts) - 1))

    def shape(self, feature: int) -> list[list[np.ndarray]]:
        first, last = self.feature_starts[feature : feature + 2].tolist()
        return [
            [self.points[start:stop] for start, stop in self.rings[exterior:end].tolist()]
            for exterior, end in pairwise(self.polygon_starts[first : last + 1].tolist())
        ]


def xml_text(text: str) -> str:
    """`text` as the content of an element, or of a quoted attribute."""
    return html.escape(_NOT_IN_XML.sub("\ufffd", text))
