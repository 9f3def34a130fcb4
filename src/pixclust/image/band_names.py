"""Bands that users choose by name or by number."""

import numbers
from collections.abc import Iterable

from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image
from pixclust.image.matching import _keys
from pixclust.image.selection import band_numbers, describe_bands

#: What the bands of a color picture are called, unless its file names them.
_COLORS = ("red", "green", "blue")

#: An error lists at most this many bands, which is all but those of a spectrum.
_MOST_LISTED = 32


def checked_band(band: object) -> str | int:
    """Return `band` if it is a name, or a number that counts from 1."""
    if isinstance(band, str) and band.strip():
        return band
    if isinstance(band, bool) or not isinstance(band, numbers.Integral) or int(band) < 1:
        raise OptionError(f'A band is a name such as "B4", or a number that counts from 1, not {band!r}.')
    return int(band)


def numbered(image: Image, bands: int | str | Iterable[int | str]) -> int | list[int]:
    """`bands`, with each name replaced by its number in the image's source."""
    if not isinstance(bands, Iterable):
        return bands
    listed = [bands] if isinstance(bands, str) else bands
    return [
        band_numbers(image)[channel_of(image, each)] if isinstance(each, str) else each for each in listed
    ]


def channel_of(image: Image, band: str | int) -> int:
    """Where a band is among the image's, counting from 0. Case, spaces and leading zeros do not matter."""
    held, names = band_numbers(image), image.band_names
    if not any(names or ()):
        names = _COLORS if image.picture and held == (1, 2, 3) else None
    if isinstance(checked_band(band), str):
        [wanted] = _keys((str(band),))
        found = [at for at, name in enumerate(names or ()) if name == band]
        found = found or [at for at, key in enumerate(_keys(names)) if key == wanted]
    else:
        found = [at for at, number in enumerate(held) if number == band][:1]
    if len(found) == 1:
        return found[0]
    if found:
        numbers = describe_bands([held[at] for at in found])
        raise DataError(f"{image.name} calls its {numbers} {band!r}. Choose one by its number.")
    if not names:
        unnamed = ", without names" * isinstance(band, str)
        raise DataError(f"{image.name} has no band {band!r}: it has {describe_bands(held)}{unnamed}.")
    shown = [f"{number} {name[:40]!r}" for number, name in zip(held, names, strict=True)]
    listed = ", ".join(shown[:_MOST_LISTED]) + ", ..." * (len(shown) > _MOST_LISTED)
    raise DataError(f"{image.name} has no band {band!r}. Its bands are {listed}.")
