"""Matching an image's bands to those of a model or another image: by name, and by what their values mean."""

import re
import warnings
from collections.abc import Callable

import numpy as np

from pixclust.color.band_map import BandMap
from pixclust.errors import DataError, PixclustWarning
from pixclust.image.conforming import PixelKind, without_dropped
from pixclust.image.image import Calibration, Image
from pixclust.image.selection import band_numbers, drop_bands, select_bands

#: An error lists at most this many of an image's band names.
_MOST_LISTED = 16

#: A tag is damaged if its scale or offset exceeds this, or its scale is below 1 over this.
_LARGEST_TAG = 1e30


def by_name(image: Image, kind: PixelKind, other: str) -> tuple[Image, tuple[int, ...]] | None:
    """The bands that `kind` names, in the image's own order, and where each of `kind`'s is among them.

    None if the bands are to be taken by number: names are lacking, or they agree with the numbers.
    `other` says whose kind it is.
    """
    wanted, held = _keys(kind.band_names), _keys(image.band_names)
    if not (any(wanted) and any(held)):
        return None
    numbers = band_numbers(image)
    at_number = dict(zip(numbers, held, strict=True))
    in_place = [at_number.get(number) for number in kind.band_numbers or range(1, kind.n_bands + 1)]
    agree = all(
        found == name or (found is not None and not (name and (found or name in held)))
        for name, found in zip(wanted, in_place, strict=True)
    )
    if agree and (kind.band_numbers or numbers == tuple(range(1, kind.n_bands + 1))):
        return None
    if agree:
        channels = [numbers.index(number) for number in range(1, kind.n_bands + 1)]
    elif all(held.count(name) == wanted.count(name) for name in wanted):
        # Bands of one name, or of none, keep their order.
        places = {name: iter([i for i, own in enumerate(held) if own == name]) for name in wanted}
        channels = [next(places[name]) for name in wanted]
    else:
        _check_unmatched(image, kind, other)
        return None
    kept = sorted(channels)
    return select_bands(image, [numbers[i] for i in kept]), tuple(map(kept.index, channels))


def _check_unmatched(image: Image, kind: PixelKind, other: str) -> None:
    """Refuse an image that lacks a named band, unless its names say nothing about those of `kind`."""
    wanted, held = _keys(kind.band_names), _keys(image.band_names)
    if all(name == f"band{number}" for name, number in zip(held, band_numbers(image), strict=True)):
        return  # Programs write "Band 1", "Band 2" where there are no names.
    own, theirs = _listed(image.band_names), _listed(kind.band_names)
    if not set(wanted) & set(held) - {""} and image.n_bands == kind.n_bands:
        warnings.warn(
            f"{image.name} names its bands {own}, but {other} {theirs}. They were matched in that order.",
            PixclustWarning,
            stacklevel=2,
        )
        return
    unmatched = [i for i, name in enumerate(wanted) if held.count(name) != wanted.count(name)]
    index = max(unmatched, key=lambda i: bool(wanted[i]))
    count, name = held.count(wanted[index]), (kind.band_names or ())[index]
    found = f"{count} band{'s' * (count > 1)}" if count else f"no {'usable ' * bool(image.dropped)}band"
    raise DataError(
        f"{image.name} has {found} named {name!r}, but {other} {wanted.count(wanted[index])}. "
        f"Its bands are {own}: rename them, or fit on bands that both have."
    )


def without_unshared(images: list[Image]) -> list[Image]:
    """If some images lost empty bands, the others lose the same: by name, or else by number."""
    keys = [_keys(image.band_names) for image in images]
    if not any(image.dropped for image in images) or not all(own and all(own) for own in keys):
        return without_dropped(images)
    if not (shared := set.intersection(*map(set, keys))):
        return without_dropped(images)
    extra = [
        [number for number, name in zip(band_numbers(image), own, strict=True) if name not in shared]
        for image, own in zip(images, keys, strict=True)
    ]
    return [
        drop_bands(image, bands, "empty in another image") if bands else image
        for image, bands in zip(images, extra, strict=True)
    ]


def by_meaning(
    image: Image,
    kind: PixelKind,
    order: tuple[int, ...],
    levels: Callable[[], tuple[np.ndarray, np.ndarray]],
) -> BandMap:
    """The map from the image's stored values to those of `kind` that mean the same.

    If only one of the two has a scale or offset, the other may hold either what the values mean or the stored
    values without their tags. `levels` then gives some of the image's pixels and the usual size of each of
    `kind`'s bands, and the reading that agrees better with those is taken.
    """
    channels, n_bands = np.array(order), len(order)
    as_stored = BandMap.of(channels, np.zeros(n_bands), np.ones(n_bands))
    own, theirs = _tags(image.calibration), _tags(kind.calibration)
    if own is None and theirs is None:
        return as_stored
    plain = np.array([Calibration()] * n_bands)
    scale, offset = (plain if own is None else own[channels]).T
    their_scale, their_offset = (plain if theirs is None else theirs).T
    meant = BandMap.of(channels, _tidy((their_offset - offset) / scale), _tidy(scale / their_scale))
    if own is not None and theirs is not None:
        return meant
    is_bare_copy = own is None and image.place is None and image.dtype == kind.dtype
    if is_bare_copy or (image.picture and kind.picture):
        return as_stored
    pixels, usual = levels()
    if not len(pixels) or not usual.any():
        return meant

    def misfit(reading: BandMap) -> float:
        sizes = abs(reading.forward(pixels)).mean(axis=0)
        return float(abs(np.log(sizes[usual > 0] + np.finfo(float).tiny) - np.log(usual[usual > 0])).sum())

    return min(meant, as_stored, key=misfit)


def is_tagged(calibration: tuple[Calibration, ...] | None) -> bool:
    """Whether stored values stand for others."""
    return _tags(calibration) is not None


def kind_of(image: Image) -> PixelKind:
    return PixelKind(
        image.n_bands, image.dtype, image.picture, image.band_numbers, image.band_names, image.calibration
    )


def _tags(calibration: tuple[Calibration, ...] | None) -> np.ndarray | None:
    """(bands, 2) scales and offsets, or None if they change nothing or cannot be undone."""
    if not calibration or set(calibration) == {Calibration()}:
        return None
    tags = np.array(calibration, float)
    return tags if (abs(tags) < _LARGEST_TAG).all() and (abs(tags[:, 0]) > 1 / _LARGEST_TAG).all() else None


def _tidy(numbers: np.ndarray) -> np.ndarray:
    """Without the rounding error of decimal tags, so that 0.1 / 0.0001 is exactly 1000."""
    return np.array([float(f"{number:.12g}") for number in numbers])


def _keys(names: tuple[str, ...] | None) -> list[str]:
    """Names without their case, spaces, underscores and leading zeros, so that "B04" is "b4"."""
    return [re.sub(r"[\s_]|(?<![\d.])0+(?=\d)", "", name.casefold()) for name in names or ()]


def _listed(names: tuple[str, ...] | None) -> str:
    shown = [repr(name[:40]) for name in names or ()]
    return ", ".join(shown[:_MOST_LISTED]) + ", ..." * (len(shown) > _MOST_LISTED)
