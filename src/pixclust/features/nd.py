"""The normalized difference of two bands, such as the vegetation index NDVI."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pixclust.errors import OptionError
from pixclust.features.feature import Extractor, Feature
from pixclust.image.band_names import channel_of, checked_band
from pixclust.image.image import Calibration, Raster
from pixclust.image.matching import is_tagged
from pixclust.image.scene import Piece, Scene


@dataclass(frozen=True, eq=False)
class DifferenceExtractor(Extractor):
    """Two bands: their `channels`, counting from 0, and the `scales` and `offsets` that calibrate them."""

    kind: ClassVar[str] = "nd"
    is_costly: ClassVar[bool] = False

    channels: tuple[int, ...]
    scales: tuple[float, ...]
    offsets: tuple[float, ...]

    def extract(self, scene: Scene) -> Raster:
        return scene.map(self._ratio, np.float32, (1,))

    def check(self) -> None:
        if not len(self.channels) == len(self.scales) == len(self.offsets) == 2:
            raise ValueError("a normalized difference needs two bands")

    def reads(self, n_bands: int) -> bool:
        return all(0 <= channel < n_bands for channel in self.channels)

    def _ratio(self, piece: Piece) -> np.ndarray:
        bands = zip(self.channels, self.scales, self.offsets, strict=True)
        with np.errstate(all="ignore"):  # Pixels that are left out may hold anything.
            # Halves cannot overflow when they are added.
            a, b = (
                piece.pixels[..., at].astype(float) * (scale / 2) + offset / 2 for at, scale, offset in bands
            )
            # The sum of the magnitudes is a + b for amounts of light. Where noise makes a band negative, it
            # keeps the ratio from -1 to 1 and keeps its sign. It is 0 only if both bands are.
            total = abs(a) + abs(b)
            ratio = np.divide(a - b, total, out=np.zeros_like(total), where=total > 0)
        return ratio.astype(np.float32)[..., None]


@dataclass(frozen=True)
class NormalizedDifference(Feature):
    """(a - b) / (a + b), after any scale and offset in the file. It is 0 where both are 0.

    Attributes:
        a, b: bands by name, such as "B8", or by number, counting from 1.
    """

    extractor_type: ClassVar[type[Extractor]] = DifferenceExtractor
    uses_space: ClassVar[bool] = False

    a: str | int
    b: str | int

    def __post_init__(self) -> None:
        checked_band(self.a)
        checked_band(self.b)

    def learn(self, scenes: Sequence[Scene], space: str, k: int | None, seed: int) -> Extractor:
        image = scenes[0].image
        channels = channel_of(image, self.a), channel_of(image, self.b)
        if channels[0] == channels[1]:
            raise OptionError(
                f"A normalized difference needs two bands, but {self.a!r} and {self.b!r} are one."
            )
        tags = image.calibration if is_tagged(image.calibration) else None
        scales, offsets = zip(*(tags[at] if tags else Calibration() for at in channels), strict=True)
        return DifferenceExtractor(channels, scales, offsets)
