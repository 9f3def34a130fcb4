"""From an ICC profile to sRGB. Little CMS reads the profile; for nearly all, a table then does its work."""

import warnings
from functools import partial

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.color.transforms import decode_srgb, encode_srgb
from pixclust.errors import PixclustWarning
from pixclust.io.color.profiles import Clipping, Conversion, is_wide
from pixclust.runtime.kernel import kernel

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}

#: Colors whose linear light differs by less than this are the same. Profiles of sRGB differ by rounding.
_SAME_LIGHT = 0.002

#: Entries per level in the table from the square root of light to sRGB. The error is a fifth of a level.
_ENTRIES_PER_LEVEL = 4


def from_icc(profile: bytes | None, n_bands: int, dtype: np.dtype, name: str) -> Conversion | None:
    """The conversion for gray, RGB or CMYK pixels with this profile; None if they are sRGB already."""
    plain = _plain_cmyk if n_bands == 4 else None
    # As in browsers, a profile for other channels than the picture's does not count.
    if not profile or profile[16:20].strip().lower() not in (_SPACES[n_bands].encode(), b""):
        return plain
    levels = np.array([0, 8, 40, 100, 180, 255], np.uint8)
    probe = np.stack(np.meshgrid(*[levels] * n_bands), axis=-1).reshape(-1, n_bands)
    try:
        shown = _transform(profile, probe, precise=True)
    except RuntimeError:
        message = f"{name} has a damaged color profile, which was ignored."
        warnings.warn(message, PixclustWarning, stacklevel=2)
        return plain
    if n_bands < 4 and _look_alike(shown, probe):
        return None
    conversion: Conversion = partial(_transform, profile)
    if n_bands == 1 and dtype.kind != "f":
        ramp = np.arange(int(white_level(dtype)) + 1, dtype=dtype)[:, None]
        return partial(np.take, _transform(profile, ramp, precise=True)[:, 0])
    if n_bands != 3:
        return conversion
    if dtype.kind != "f" and _look_alike(shown, _as_tables(profile, probe.dtype)(probe)):
        conversion = _as_tables(profile, dtype)
    return Clipping(conversion, profile) if is_wide(_primaries(profile), conversion, dtype) else conversion


def between_profiles(source: bytes | None, target: bytes | None, pixels: np.ndarray) -> np.ndarray:
    """Convert (..., 3) RGB `pixels` from one profile to another. None is sRGB."""
    dtype = np.float32 if pixels.dtype.kind == "f" else pixels.dtype.newbyteorder("=")
    return _little_cms(np.ascontiguousarray(pixels, dtype), source, target or "srgb")


def gamut_volume(profile: bytes) -> float:
    """The volume of an RGB profile's colors in linear light, where that of sRGB is 1."""
    return float(abs(np.linalg.det(_primaries(profile))))


def _primaries(profile: bytes) -> np.ndarray:
    """An RGB profile's red, green and blue in linear sRGB, unclipped."""
    primaries = np.eye(3, dtype=np.float32)
    return _little_cms(primaries, profile, "xyz") @ np.linalg.inv(_little_cms(primaries, None, "xyz"))


def _look_alike(first: np.ndarray, second: np.ndarray) -> bool:
    close = np.abs(first.astype(int) - second) <= 1
    return bool((close | (np.abs(decode_srgb(first / 255) - decode_srgb(second / 255)) < _SAME_LIGHT)).all())


def _little_cms(
    values: np.ndarray, profile: bytes | None, target: str | bytes, precise: bool = True
) -> np.ndarray:
    """Convert (..., bands) values from `profile`, or from sRGB, to "srgb", "xyz" or an RGB profile."""
    import imagecodecs

    n_bands = values.shape[-1]
    return imagecodecs.cms_transform(
        values.reshape((1, -1) if n_bands == 1 else (1, -1, n_bands)),
        profile or imagecodecs.cms_profile("srgb"),
        target if isinstance(target, bytes) else imagecodecs.cms_profile(target),
        colorspace=_SPACES[n_bands],
        outcolorspace="xyz" if target == "xyz" else "rgb",
        planar=False,
        outplanar=False,
        flags=imagecodecs.CMS.FLAGS.NOOPTIMIZE if precise else 0,
    ).reshape(*values.shape[:-1], 3)


def _transform(profile: bytes, pixels: np.ndarray, precise: bool = False) -> np.ndarray:
    n_bands, dtype = pixels.shape[-1], pixels.dtype.newbyteorder("=")
    if dtype.kind == "f":
        # Little CMS takes CMYK floats as percentages.
        values = np.ascontiguousarray(pixels, np.float32) * (100 if n_bands == 4 else 1)
        shown = _little_cms(values, profile, "srgb").clip(0, 1).astype(dtype)
    else:
        # Its shortcuts are good to 8 bits only.
        shown = _little_cms(
            np.ascontiguousarray(pixels, dtype), profile, "srgb", precise or dtype != np.uint8
        )
    return shown[..., 1:2] if n_bands == 1 else shown


def _as_tables(profile: bytes, dtype: np.dtype) -> Conversion:
    """The conversion for a profile whose channels add up in linear light, as those of displays do."""
    top = int(white_level(dtype))
    primaries = np.eye(3, dtype=np.float32)
    ramps = np.linspace(0, 1, top + 1, dtype=np.float32)[None, :, None] * primaries[:, None, :]
    lights = _little_cms(ramps, profile, "xyz") @ np.linalg.inv(_little_cms(primaries, None, "xyz"))
    lights[1:] -= lights[0, 0]  # Black counts once.
    encoded = encode_srgb(np.linspace(0, 1, _ENTRIES_PER_LEVEL * top + 1) ** 2) * top
    return partial(_through_tables, lights.astype(np.float32), encoded.round().astype(dtype.type))


def _through_tables(lights: np.ndarray, encoded: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    shown = np.empty(pixels.shape, encoded.dtype)
    _add_lights(np.ascontiguousarray(pixels, encoded.dtype).reshape(-1), lights, encoded, shown.reshape(-1))
    return shown


@kernel
def _add_lights(pixels: np.ndarray, lights: np.ndarray, encoded: np.ndarray, shown: np.ndarray) -> None:
    """`lights[c, v]` is the linear sRGB that value v of channel c gives off."""
    last = np.float32(len(encoded) - 1)
    for index in range(len(pixels) // 3):
        red, green, blue = pixels[3 * index], pixels[3 * index + 1], pixels[3 * index + 2]
        for channel in range(3):
            light = lights[0, red, channel] + lights[1, green, channel] + lights[2, blue, channel]
            root = np.sqrt(min(np.float32(1), max(np.float32(0), light)))
            shown[3 * index + channel] = encoded[np.uint32(root * last + np.float32(0.5))]


def _plain_cmyk(inks: np.ndarray) -> np.ndarray:
    top = white_level(inks.dtype)
    light = top - inks.astype(np.float32)
    shown = light[..., :3] * (light[..., 3:] / top)
    return (shown if inks.dtype.kind == "f" else shown.round()).astype(inks.dtype)
