"""Frames in a wide gamut that are read from several files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pixclust.image.image import Image, Stored, Window
from pixclust.image.rasters import Lazy, tile_shape_of
from pixclust.io.color.gamut import as_stored, in_gamut, widest
from pixclust.io.color.icc import from_icc
from pixclust.io.stacking import Opener, stacked
from pixclust.io.types import ImageLike
from pixclust.runtime.properties import cached_property


def stacked_frames(source: ImageLike | Sequence[ImageLike], open_one: Opener) -> Image:
    """`stacked` as frames, with `stored` pixels in their widest gamut, which are read on first use."""
    found: dict[bytes | None, bool] = {}
    image = stacked(source, "frames", partial(_noting, open_one, found))
    image = replace(image, converted=image.converted or any(found.values()))
    sources = source if isinstance(source, list | tuple) else [source]
    can_reread = not any(hasattr(each, "read") for each in sources)
    profile = widest(found)
    if profile is None or image.stored or not can_reread:
        return image
    again = _Deferred(partial(stacked, source, "frames", partial(_in_profile, open_one, profile)))
    data = Lazy(image.data.shape, image.dtype, tile_shape_of(image.data, len(image.shape)), again.fetch)
    conversion = from_icc(profile, 3, image.dtype, image.name)
    assert conversion is not None
    return replace(image, stored=Stored(data, profile, conversion, image.data, len(found) > 1))


def _noting(open_one: Opener, found: dict[bytes | None, bool], source: ImageLike) -> Image:
    """Open a frame, and record its wide profile, if any, with whether its values were converted."""
    image = open_one(source)
    profile = image.stored.profile if image.stored else None
    found[profile] = found.get(profile, False) or image.converted
    return image


def _in_profile(open_one: Opener, profile: bytes, source: ImageLike) -> Image:
    return in_gamut(as_stored(open_one(source)), profile)


@dataclass
class _Deferred:
    """An image that is opened when its pixels are first asked for."""

    open: Callable[[], Image]

    @cached_property
    def _image(self) -> Image:
        return self.open()

    def fetch(self, window: Window) -> np.ndarray:
        return np.asarray(self._image.data[window])
