"""A picture's resolution, from the ways that files state it."""

import math
from collections.abc import Iterable

from pixclust.io.formats.orientation import exif_tags

#: Dots per inch, across and down.
Dpi = tuple[float, float]

#: The lengths in which files count dots, in inches.
INCH, CENTIMETER, METER = 1.0, 1 / 2.54, 100 / 2.54

#: The EXIF tags for the dots across, the dots down, and their unit.
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296

#: The resolution that programs assume of a picture that states none.
_NOMINAL_DPI = 72.0


class Aspect(tuple[float, float]):
    """A nominal resolution, for a file that gives only the shape of its pixels. PNG gets only the ratio."""


def to_dpi(across: float, down: float, unit: float | None) -> Dpi | None:
    """The resolution of so many dots per `unit`. Without a unit, only their ratio has a meaning."""
    if not (0 < across < math.inf and 0 < down < math.inf):
        return None
    if unit is None:
        return None if across == down else Aspect((_NOMINAL_DPI, _NOMINAL_DPI * down / across))
    dpi = across / unit, down / unit
    # Whole dots per meter cannot give 300 dpi exactly: the nearest is 299.9994.
    if unit == METER and all(abs(round(dots) - dots) * unit < 1 <= round(dots) for dots in dpi):
        return float(round(dpi[0])), float(round(dpi[1]))
    return dpi


def jpeg_dpi(unit: int, density: Iterable[int], exif: bytes | None) -> Dpi | None:
    """JFIF's resolution if it has a unit; otherwise EXIF's, or JFIF's aspect ratio."""
    across, down = density
    jfif = to_dpi(across, down, {1: INCH, 2: CENTIMETER}.get(unit))
    return jfif if jfif and unit else exif_dpi(exif) or jfif


def exif_dpi(exif: bytes | None) -> Dpi | None:
    tags = exif_tags(exif)
    across = tags.get(X_RESOLUTION, 0)
    unit = {2.0: INCH, 3.0: CENTIMETER}.get(tags.get(RESOLUTION_UNIT, 2))
    return to_dpi(across, tags.get(Y_RESOLUTION, across), unit)


def upright_dpi(dpi: Dpi | None, orientation: int) -> Dpi | None:
    """The resolution of a picture once its EXIF orientation is undone."""
    if dpi is None or not 5 <= orientation <= 8:
        return dpi
    return Aspect(dpi[::-1]) if isinstance(dpi, Aspect) else dpi[::-1]


def whole_ratio(dpi: Dpi) -> tuple[int, int]:
    """Across to down, in the smallest whole numbers. Each fits the 16 bits that JFIF has for it."""
    from fractions import Fraction

    ratio = Fraction(min(dpi) / max(dpi)).limit_denominator(0xFFFF)
    small, large = max(ratio.numerator, 1), ratio.denominator
    return (small, large) if dpi[0] < dpi[1] else (large, small)
