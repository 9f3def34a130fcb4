"""From the color encoding that a file declares to sRGB, at the pixels' own depth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.color.transforms import decode_srgb, encode_srgb
from pixclust.image.image import Image, Stored, Window, windows
from pixclust.image.rasters import mapped
from pixclust.runtime.threads import parallel_map

#: Takes (..., bands) pixels without alpha and gives them in sRGB, in the same type.
Conversion = Callable[[np.ndarray], np.ndarray]

#: The x and y of white, red, green and blue.
Chromaticities = tuple[float, ...]

_D65 = (0.3127, 0.3290)
SRGB_PRIMARIES = (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)

#: By their code in ITU-T H.273. The rest are old television standards close to sRGB.
_PRIMARIES = {
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])

#: The luminance of diffuse white in HDR pictures, in cd/m2 (ITU-R BT.2408).
_HDR_WHITE = 203.0

#: HDR values up to this fraction of white are unchanged. Brighter ones are compressed smoothly.
_KNEE = 0.5

#: Pixels converted per call: enough that the 2 ms which Little CMS takes to start do not matter.
_PIECE_PIXELS = 1 << 20

#: A primary whose linear sRGB falls this far below 0 is outside that gamut, beyond a profile's rounding.
_OUTSIDE_SRGB = 0.01

#: The sRGB range in which a profile's middle gray must lie. Other curves, such as linear, band in 8 bits.
_MIDDLE_GRAY = (0.4, 0.6)

#: The entries in the tone curve of a profile that is made here: one for each 8-bit level.
_CURVE_ENTRIES = 256


@dataclass(frozen=True)
class Clipping:
    """A conversion that loses colors of the wide gamut that an ICC `profile` describes."""

    conversion: Conversion
    profile: bytes

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        return self.conversion(pixels)


def is_wide(primaries: np.ndarray, conversion: Conversion, dtype: np.dtype) -> bool:
    """Whether an RGB space is worth keeping in 8 bits. `primaries` are its three, in linear sRGB."""
    if primaries.min() > -_OUTSIDE_SRGB:
        return False
    top = white_level(dtype)
    gray = conversion(np.full((1, 3), top / 2).astype(dtype)) / top
    return bool(_MIDDLE_GRAY[0] < gray.mean() < _MIDDLE_GRAY[1])


def to_srgb(image: Image, conversion: Conversion | None) -> Image:
    """Apply a file's `conversion` to its picture. If that clips colors, the stored pixels are kept too."""
    if conversion is None:
        return image
    data = mapped(image.data, len(image.shape), partial(convert, conversion=conversion, alpha=image.alpha))
    stored = None
    if isinstance(conversion, Clipping) and image.n_bands == 3:
        stored = Stored(image.data, conversion.profile, conversion, data, image.converted)
    return replace(image, data=data, converted=True, stored=stored)


def convert(pixels: np.ndarray, conversion: Conversion | None, alpha: bool) -> np.ndarray:
    """Apply `conversion` to the bands of (*shape, channels) pixels, on every thread."""
    if conversion is None:
        return pixels
    n_bands = pixels.shape[-1] - alpha
    n_out = min(n_bands, 3)
    result = np.empty((*pixels.shape[:-1], n_out + alpha), pixels.dtype.newbyteorder("="))
    result[..., n_out:] = pixels[..., n_bands:]

    def fill(window: Window) -> None:
        result[window][..., :n_out] = conversion(pixels[window][..., :n_bands])

    parallel_map(fill, windows(pixels.shape[:-1], _PIECE_PIXELS))
    return result


def from_gamma(gamma: float, primaries: Chromaticities = SRGB_PRIMARIES) -> Conversion | None:
    """The conversion for values that are light to the power `gamma`."""
    # Programs write 1/2.2 when they mean sRGB, and browsers take it so.
    if abs(gamma * 2.2 - 1) < 0.05:
        if np.allclose(primaries, SRGB_PRIMARIES, atol=0.01):
            return None
        return _from_curve(decode_srgb, primaries)
    return _from_curve(partial(_power, 1 / gamma), primaries)


def from_cicp(primaries: int, transfer: int) -> Conversion | None:
    """The conversion for the code points of ITU-T H.273, which PNG, HEIF and AVIF use."""
    curves: dict[int, Conversion] = {
        4: partial(_power, 2.2),
        5: partial(_power, 2.8),
        8: partial(_power, 1.0),
        16: _decode_pq,
        18: _decode_hlg,
    }
    if primaries not in _PRIMARIES and transfer not in curves:
        return None
    chromaticities = _PRIMARIES.get(primaries, SRGB_PRIMARIES)
    if curves.get(transfer) in (_decode_pq, _decode_hlg):  # Tone mapping has no ICC profile.
        return partial(_through_light, curves[transfer], chromaticities)
    return _from_curve(curves.get(transfer, decode_srgb), chromaticities)


def full_range(pixels: np.ndarray) -> np.ndarray:
    """Expand video's narrow range, in which black is 16 and white is 235 of 256, to the whole of the type."""
    top = white_level(pixels.dtype)
    levels = (np.arange(top + 1) * 256 / (top + 1) - 16) / (235 - 16)
    return (levels.clip(0, 1) * top).round().astype(pixels.dtype)[pixels]


def _from_curve(decode: Conversion, primaries: Chromaticities) -> Conversion:
    conversion = partial(_through_light, decode, primaries)
    if not is_wide(_to_linear_srgb(primaries), conversion, np.dtype(np.uint8)):
        return conversion
    import imagecodecs

    curve = (decode(np.linspace(0, 1, _CURVE_ENTRIES)) * 0xFFFF).round().astype(np.uint16)
    white, *colors = ([x, y, 1.0] for x, y in np.reshape(primaries, (4, 2)).tolist())
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=white, primaries=np.ravel(colors).tolist(), transferfunction=curve
    )
    # Bytes 24 to 36 are the time of creation. Without it, the same input always gives the same file.
    return Clipping(conversion, profile[:24] + bytes(12) + profile[36:])


def _to_linear_srgb(primaries: Chromaticities) -> np.ndarray:
    return np.linalg.solve(_to_cones(SRGB_PRIMARIES), _to_cones(primaries))


def _through_light(decode: Conversion, primaries: Chromaticities, pixels: np.ndarray) -> np.ndarray:
    top = np.float32(white_level(pixels.dtype))
    light = decode(pixels / top)
    if pixels.shape[-1] == 3 and primaries != SRGB_PRIMARIES:
        light = light @ _to_linear_srgb(primaries).T.astype(np.float32)
    return (encode_srgb(light) * top).round().astype(pixels.dtype)


def _to_cones(primaries: Chromaticities) -> np.ndarray:
    """The matrix from linear RGB to Bradford cone responses relative to white."""
    x, y = np.reshape(primaries, (4, 2)).T
    xyz = np.array([x, y, 1 - x - y])
    white, colors = xyz[:, 0], xyz[:, 1:]
    return _BRADFORD @ (colors * np.linalg.solve(colors, white)) / (_BRADFORD @ white)[:, None]


def _power(exponent: float, values: np.ndarray) -> np.ndarray:
    return values**exponent


def _decode_pq(values: np.ndarray) -> np.ndarray:
    root = values ** (1 / 78.84375)
    nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return _tone_map(nits)


def _decode_hlg(values: np.ndarray) -> np.ndarray:
    scene = np.where(
        values <= 0.5, values**2 / 3, (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    luminance = (
        scene @ np.array([[0.2627], [0.6780], [0.0593]], np.float32) if scene.shape[-1] == 3 else scene
    )
    return _tone_map(1000 * scene * luminance**0.2)


def _tone_map(nits: np.ndarray) -> np.ndarray:
    """Bring highlights below white, keeping their hue and their order."""
    light = nits / _HDR_WHITE
    peak = np.maximum(light.max(axis=-1, keepdims=True), _KNEE)
    return light * (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak


def widen(pixels: np.ndarray, depth: int) -> np.ndarray:
    """Stretch unsigned values of `depth` bits over the whole range of their type."""
    top = int(white_level(pixels.dtype))
    if top == (1 << depth) - 1:
        return pixels
    return np.linspace(0, top, 1 << depth).round().astype(pixels.dtype)[pixels]


def straighten(pixels: np.ndarray) -> np.ndarray:
    """Divide premultiplied bands by the alpha in the last channel."""
    top = white_level(pixels.dtype)
    opacity = pixels[..., -1:] / np.float32(top)
    bands = np.minimum(pixels[..., :-1] / np.where(opacity > 0, opacity, 1), top)
    bands = bands if pixels.dtype.kind == "f" else bands.round()
    return np.concatenate([bands.astype(pixels.dtype), pixels[..., -1:]], axis=-1)
