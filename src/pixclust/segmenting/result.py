"""What `segment` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixclust.cluster.method import Outcome, Step
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.segmenting.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """An image's pixels, sorted into classes.

    Attributes:
        model: labels other images the same way.
        labels: the image's shape without bands; 0 to `k - 1`, darkest first, or `nodata`.
        counts: (K,), the pixels in each class.
        inertia: the sum of squared distances of all valid pixels from their centers, in the working space
            and before any smoothing.
    """

    model: Model
    scene: Scene
    labels: Any
    counts: np.ndarray
    inertia: float
    outcome: Outcome | None = None

    @property
    def image(self) -> Image:
        return self.scene.image

    @property
    def k(self) -> int:
        """The number of classes."""
        return self.model.k

    @property
    def nodata(self) -> int:
        """The label of pixels that were left out."""
        return int(np.iinfo(self.labels.dtype).max)

    @property
    def centers(self) -> np.ndarray:
        """(K, bands), in the image's units."""
        return self.model.image_centers

    @property
    def shares(self) -> np.ndarray:
        """(K,), each class's share of the valid pixels."""
        return self.counts / max(1, self.counts.sum())

    @property
    def history(self) -> tuple[Step, ...]:
        """The `.centers` and `.objective` at the start and after each iteration; empty after `Model.apply`."""
        return self.outcome.history if self.outcome else ()

    @property
    def converged(self) -> bool:
        """False if the fit was stopped by `max_iter`."""
        return self.outcome.converged if self.outcome else True
