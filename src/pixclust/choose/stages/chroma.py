"""Distances for color photos, in which things differ in chroma, and light and shade mostly in lightness."""

from typing import NamedTuple

import numpy as np

from pixclust.choose.lens import Lens
from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working

#: A difference in chroma counts this many times as much as one in lightness.
_WEIGHT = 3.0

#: At this chroma, a color's error counts half as much as a gray's. As in CIE94, two vivid reds look more
#: alike than a gray and a pale blue that are as far apart.
_VIVID = 15.0

#: The weight of a gray's error, such that a photo's mean weight is about 1.
_GRAY = 1.5

#: Beside their lightness, the other spaces give a color about this many times less chroma than CIELAB does.
_DULLER = 2.5


class Chroma(NamedTuple):
    """How to weigh the colors of a photo.

    Attributes:
        metric: (3, 3) and symmetric. It multiplies the chroma of local values by its weight.
        projection: (3, 3). It leaves only their chroma, on the scale of CIELAB.
        black: as `lens` judges it.
    """

    metric: np.ndarray
    projection: np.ndarray
    black: np.ndarray
    lens: Lens

    @classmethod
    def of(cls, space: Space, lens: Lens, picture: bool) -> "Chroma | None":
        """None unless the values are colors with a lightness."""
        if not picture or lens.gray or space.n_dims != 3 or space.name == "chroma":
            return None
        grays = np.full(3, 3**-0.5) if space.name in ("raw", "standard") else np.eye(3)[0]
        black = space.scaling.local(to_working(np.zeros((1, 3)), space))
        lightness = np.outer(grays, grays)
        projection = (np.eye(3) - lightness) * (1 if space.name == "lab" else _DULLER)
        return cls(lightness + _WEIGHT * projection, projection, lens.judged(black.T), lens)

    def stretched(self, judged: np.ndarray) -> np.ndarray:
        """(3, n) judged values in the metric."""
        return self._on_judged(self.metric) @ judged

    def weights(self, judged: np.ndarray) -> np.ndarray:
        """The weight of each judged value's squared error."""
        chroma = self._on_judged(self.projection) @ (judged - self.black)
        return (_GRAY / (1 + np.sqrt(np.einsum("dn,dn->n", chroma, chroma)) / _VIVID)).astype(float)

    def _on_judged(self, matrix: np.ndarray) -> np.ndarray:
        return (self.lens.axes.T @ matrix @ self.lens.axes).astype(np.float32)
