"""Units: whether `space="auto"` must rescale bands, and the settings that are lengths."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pixclust.color.spaces import Space
from pixclust.errors import DataError, PixclustWarning
from pixclust.image.image import Image
from pixclust.image.places import Stack
from pixclust.image.scene import Scene
from pixclust.image.selection import band_numbers, probe_windows

T = TypeVar("T")

#: The floats of a picture may be this far below 0 or above 1, as resampling makes them, and are clipped.
#: Beyond that they are on another scale.
FLOAT_OVERSHOOT = 0.5

#: The settings of methods and rules that the user gives with the raw values in mind.
_LENGTHS = ("bandwidth", "tol", "floor")

#: More bands than this are a spectrum, whose weak bands are absorbed light and not other units.
_MOST_LAYERS = 32

#: The number of pixels from which the magnitudes of the bands are judged.
_PROBES = 2048

#: The magnitude of a band is this quantile of its absolute values, which hot pixels do not move.
_HIGH = 0.99

#: A band may be in other units if it is this many times smaller than the largest: about two orders.
_ORDERS = 50

#: Bands in other units are smaller than the next larger band by at least this factor. The bands of a spectrum
#: fade gradually.
_STEP = 10

#: A band has no say if its deviation is this many times smaller than another's: about a tenth in variance.
_OUTWEIGHED = 3

#: Bands that all stay under this are shares of one full scale, such as reflectance.
_FULL_SCALE = 2

#: A band holds more than noise if neighboring pixels correlate by more than this.
_COHERENT = 0.3

#: A band's values lie in groups if its kurtosis less its squared skewness is under this. That is 1 for two
#: values, and 1.8 or more for noise.
_GROUPED = 1.6

#: Neighbors are compared in at most this many windows.
_WINDOWS = 8


def check_unit_range(pixels: np.ndarray, space: str, image: Image) -> None:
    """Refuse float pixels that a color space would clip to black or white."""
    low, high = pixels.min(initial=0), pixels.max(initial=0)
    if low < -FLOAT_OVERSHOOT or high > 1 + FLOAT_OVERSHOOT:
        raise DataError(
            f"The space {space} takes floats from 0 to 1, but {image.name} reaches "
            f"{high if high > 1 + FLOAT_OVERSHOOT else low:g}. Scale it, or use the space raw."
        )


def unless_lengths(space: str, *settings: object) -> str:
    """`space`, or "raw" in place of "auto" if a method or a rule was given a length."""
    given = any(getattr(each, name, None) not in (None, "auto") for each in settings for name in _LENGTHS)
    return "raw" if given and space == "auto" else space


def settled_space(space: str, pixels: np.ndarray, scenes: Sequence[Scene]) -> str:
    """`space`; for "auto", "raw" unless the (n, bands) sample has bands in other units, which is said."""
    if space != "auto":
        return space
    if not (small := _in_other_units(pixels, scenes)):
        return "raw"
    image = scenes[0].image
    names = image.band_names or ("",) * image.n_bands
    listed = ", ".join(repr(names[band]) if names[band] else str(band_numbers(image)[band]) for band in small)
    warnings.warn(
        f"The bands of {image.name} differ by orders of magnitude, so each was rescaled to variance 1 "
        f'(space="standard"). With space="raw" (--space raw), band {listed} would have no say.',
        PixclustWarning,
        stacklevel=2,
    )
    return "standard"


def with_working_lengths(settings: T, space: Space) -> T:
    """A method or rule whose lengths follow raw values that the space had to bring into range."""
    if space.name != "raw" or not space.band_map:
        return settings
    names = getattr(settings, "distances", ("floor",))  # Methods list theirs, and rules have only a floor.
    given = {name: getattr(settings, name, None) for name in names}
    lengths = {name: length * space.gain for name, length in given.items() if length and length != "auto"}
    return replace(settings, **lengths) if lengths else settings  # type: ignore[type-var]


def _in_other_units(pixels: np.ndarray, scenes: Sequence[Scene]) -> list[int]:
    """The indices of the bands that are far smaller than others, and are neither dim nor empty."""
    image = scenes[0].image
    scales_differ = len({tag.scale for tag in image.calibration or ()}) > 1
    if not 1 < image.n_bands <= _MOST_LAYERS or image.picture:
        return []
    if pixels.dtype.kind != "f" and not scales_differ:
        return []
    bands = pixels[:: len(pixels) // _PROBES | 1].T.astype(float, order="C")
    high = int(_HIGH * (bands.shape[1] - 1))
    sizes = np.partition(abs(bands), high)[:, high]
    sizes = np.where(sizes > 0, sizes, abs(bands).max(axis=1))
    top = sizes.max()
    if not ((sizes > 0) & (sizes <= top / _ORDERS)).any():
        return []
    # Whole numbers throughout are counts, of which a small band is a dim one.
    is_whole = (bands == bands.round()).all(axis=1)
    if not scales_differ and (top <= _FULL_SCALE or is_whole.all()):
        return []
    ranked = np.sort(sizes[sizes > 0])
    below_step = ranked[:-1][ranked[:-1] <= ranked[1:] / _STEP].max(initial=0)
    spreads = (bands / np.where(sizes > 0, sizes, 1)[:, None]).std(axis=1) * sizes
    small = (sizes <= min(below_step, top / _ORDERS)) & (np.ptp(bands, axis=1) > 0)
    if isinstance(image.place, Stack):
        # A microscope's channels share their unit, unless fractions, such as a ratio, lie beside counts.
        small &= ~is_whole & is_whole[sizes.argmax()]
    return [
        band
        for band in np.flatnonzero(small & (spreads < spreads.max() / _OUTWEIGHED)).tolist()
        if _is_grouped(bands[band] / sizes[band]) or _is_coherent(scenes[0], band, sizes[band])
    ]


def _is_grouped(values: np.ndarray) -> bool:
    scores = (values - values.mean()) / values.std()
    skewness = np.mean(scores**3)
    # A few hot pixels in an empty band are two groups as well, but very unequal ones.
    return bool(np.mean(scores**4) - skewness**2 < _GROUPED and abs(skewness) < _STEP)


def _is_coherent(scene: Scene, band: int, size: float) -> bool:
    pairs = []
    for window in probe_windows(scene.image)[:_WINDOWS]:
        piece = scene.piece(window)
        values, valid = piece.pixels[..., band].reshape(-1), scene.validity.block(piece.pixels, piece.mask)[1]
        values = (values[valid != 0] if len(valid) else values).astype(float) / size
        pairs.append([values[:-1], values[1:]])
    left, right = np.concatenate(pairs, axis=1)
    return len(left) > 1 and bool(np.mean((left - right) ** 2) < 2 * (1 - _COHERENT) * left.var())
