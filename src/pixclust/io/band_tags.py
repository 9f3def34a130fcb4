"""What files and arrays say about their bands, as `Image.band_names` and `Image.calibration`."""

import math
from collections.abc import Iterable

from pixclust.image.image import Calibration


def band_names(names: Iterable[str | None]) -> tuple[str, ...] | None:
    """None if no band has a name. "Band 1", "Band 2" and so on are what writers put in place of names."""
    given = tuple((name or "").strip() for name in names)
    is_named = any(name not in ("", f"Band {number}") for number, name in enumerate(given, 1))
    return given if is_named else None


def calibration(scales: Iterable[float], offsets: Iterable[float]) -> tuple[Calibration, ...] | None:
    """None if every value stands for itself. A scale of 0 or NaN is a tag that was never filled in."""
    given = tuple(
        Calibration(float(scale), float(offset)) if scale and math.isfinite(scale + offset) else Calibration()
        for scale, offset in zip(scales, offsets, strict=True)
    )
    return given if any(band != Calibration() for band in given) else None
