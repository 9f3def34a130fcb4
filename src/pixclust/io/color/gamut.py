"""Pictures whose colors lie beyond sRGB, such as those in Display P3.

Readers convert every picture to sRGB, and keep the stored pixels of a wide one in `Image.stored`. Only
`quantize` takes those up, so that it can save them with their profile.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.image.image import Image, whole
from pixclust.image.rasters import mapped, take_channels
from pixclust.io.color.icc import between_profiles, from_icc, gamut_volume
from pixclust.io.color.profiles import convert, to_srgb


def as_stored(image: Image) -> Image:
    """The picture in its own wide gamut, with `profile` set. Any other is returned as it is."""
    if (stored := image.stored) is None:
        return image
    alpha = stored.data.shape[-1] == 4
    return replace(image, data=stored.data, alpha=alpha, profile=stored.profile, converted=stored.converted)


def without_stale_pixels(image: Image) -> Image:
    """Forget the stored pixels if the caller has drawn on `image.data` since it was read."""
    if (stored := image.stored) is None or not isinstance(image.data, np.ndarray):
        return image
    pixels = np.asarray(stored.data[whole(image.shape)])
    again = convert(pixels[..., :3], stored.conversion, alpha=False)
    is_same = np.array_equal(again, image.data[..., :3])
    if image.alpha:
        is_same = is_same and np.array_equal(pixels[..., 3], image.data[..., 3])
    return image if is_same else replace(image, stored=None)


def widest(profiles: Iterable[bytes | None]) -> bytes | None:
    """The profile with the largest gamut; None, which is sRGB, if there is no other."""
    wide = sorted({profile for profile in profiles if profile})
    return max(wide, key=gamut_volume, default=None)


def in_gamut(image: Image, profile: bytes | None) -> Image:
    """The picture with its values in `profile`, or in sRGB for None."""
    if image.profile == profile:
        return image
    if profile is None:
        shown = to_srgb(image, from_icc(image.profile, 3, image.dtype, image.name))
        return replace(shown, profile=None)
    if image.n_bands == 1:
        rgb = take_channels(image.data, [0, 0, 0] + [1] * image.alpha)
        image = replace(image, data=rgb, nodata=image.nodata and image.nodata * 3, band_numbers=None)
    conversion = partial(between_profiles, image.profile, profile)
    data = mapped(image.data, len(image.shape), partial(convert, conversion=conversion, alpha=image.alpha))
    return replace(image, data=data, profile=profile, converted=True)
