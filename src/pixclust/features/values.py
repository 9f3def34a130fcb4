"""Values: the pixel's own value in the working space, to stand beside other features in a list."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from pixclust.color.band_map import BandMap
from pixclust.color.spaces import COLOR_SPACES, SPACES, Space
from pixclust.features.feature import Extractor, Feature
from pixclust.image.blocks import to_groups
from pixclust.image.image import Raster
from pixclust.image.scene import Piece, Scene
from pixclust.summary.sample import sample

#: Enough pixels for the range and the deviation of each band.
_SAMPLE = 1 << 14


@dataclass(frozen=True, eq=False)
class ValuesExtractor(Extractor):
    """A working space.

    Attributes:
        space, origin, gain: the name, offset and scale of the `Space`.
        map_origin, map_gain: those of its `BandMap`; empty if it has none.
    """

    kind: ClassVar[str] = "values"
    is_costly: ClassVar[bool] = False

    space: str
    origin: tuple[float, ...]
    gain: tuple[float, ...]
    map_origin: tuple[float, ...] = ()
    map_gain: tuple[float, ...] = ()

    def extract(self, scene: Scene) -> Raster:
        order = tuple(range(len(self.origin)))
        band_map = BandMap(order, self.map_origin, self.map_gain) if self.map_gain else None
        space = Space(self.space, self.origin, self.gain, band_map=band_map)
        return scene.map(partial(_local_values, space), np.float32, (space.n_dims,))

    def check(self) -> None:
        n_bands = len(self.origin)
        if not (
            self.space in (*SPACES[1:], "direction")
            and (self.space not in COLOR_SPACES or n_bands == 3 or (n_bands == 1 and self.space != "chroma"))
            and len(self.gain) == n_bands
            and len(self.map_origin) == len(self.map_gain) in (0, n_bands)
            and min(self.gain + self.map_gain) > 0
        ):
            raise ValueError("the space of its values makes no sense")


@dataclass(frozen=True)
class Values(Feature):
    """The pixel's own value."""

    extractor_type: ClassVar[type[ValuesExtractor]] = ValuesExtractor

    def learn(self, scenes: Sequence[Scene], space: str, k: int | None, seed: int) -> Extractor:
        drawn = sample(scenes, _SAMPLE, seed)
        found = Space.for_pixels(space, drawn.pixels, drawn.weights, scenes[0].image.dtype)
        extremes = (found.band_map.origin, found.band_map.gain) if found.band_map else ((), ())
        return self.extractor_type(found.name, found.offset, found.scale, *extremes)


def _local_values(space: Space, piece: Piece) -> np.ndarray:
    shape = piece.pixels.shape[:-1]
    planes = to_groups(piece.pixels, space).transpose(1, 0, 2).reshape(space.n_dims, -1)
    return planes[:, : np.prod(shape)].T.reshape(*shape, space.n_dims)
