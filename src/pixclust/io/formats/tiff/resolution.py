"""A TIFF's resolution tags, which give the size of a print or of a pixel on a specimen."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pixclust.image.image import Image
from pixclust.image.places import MICROMETERS
from pixclust.io.formats.orientation import ORIENTATION_TAG
from pixclust.io.formats.resolution import X_RESOLUTION, Y_RESOLUTION, Dpi, upright_dpi

if TYPE_CHECKING:
    from tifffile import TiffPage

#: Keyword arguments of tifffile's `write`, or the entries of its `metadata`.
Tags = dict[str, Any]

#: For each ResolutionUnit that is a length (inch, cm, mm, µm), how many of it make an inch.
_PER_INCH = {2: 1, 3: 2.54, 4: 25.4, 5: MICROMETERS["inch"]}

#: What scanners are set to, and what cameras and editors write whatever the picture shows.
_CUSTOMARY_DPI = (72, 75, 96, 150, *range(100, 9601, 100))

#: A customary resolution that was converted to centimeters and rounded is off by at most this many dpi.
_ROUNDING_DPI = 0.05

#: Pictures for print and screen have all sorts of resolutions up to this one.
_FINEST_PRINT_DPI = 1200

#: The numerator of a TIFF's fractions has 32 bits.
_LARGEST_RESOLUTION = 2**32 - 1


def orientation_of(page: TiffPage) -> int:
    """A raw file keeps the orientation of its main image with its thumbnail."""
    holder = page.parent.pages.first if page.is_subifd and ORIENTATION_TAG not in page.tags else page
    return int(holder.tags.valueof(ORIENTATION_TAG, 1))


def resolution_of(page: TiffPage) -> tuple[float, float] | None:
    """A page's stored pixels per unit, across and down; None if it has no sound tags for that."""
    fractions = [page.tags.valueof(tag) for tag in (X_RESOLUTION, Y_RESOLUTION)]
    if not all(isinstance(pair, tuple) and len(pair) == 2 and min(pair) > 0 for pair in fractions):
        return None
    across, down = (numerator / denominator for numerator, denominator in fractions)
    return across, down


def dpi_of(page: TiffPage) -> Dpi | None:
    """Dots per inch across and down the upright page. Writers that know none put 1 by 1."""
    resolution, per_inch = resolution_of(page), _PER_INCH.get(page.resolutionunit)
    if not resolution or not per_inch or (resolution == (1, 1) and per_inch < _PER_INCH[4]):
        return None
    return upright_dpi((resolution[0] * per_inch, resolution[1] * per_inch), orientation_of(page))


def with_resolution(image: Image, page: TiffPage) -> Image:
    """Set `dpi`, and `spacing` too if the tags hold a calibration.

    That is a resolution which is not customary, and either finer than print or a measurement's in metric
    units. A customary one may be a placeholder, which would give wrong areas.
    """
    if not (dpi := dpi_of(page)):
        return image
    is_customary = any(abs(dpi[0] - usual) <= _ROUNDING_DPI for usual in _CUSTOMARY_DPI)
    is_metric = page.resolutionunit != 2 and not image.picture
    is_calibrated = not is_customary and (is_metric or min(dpi) > _FINEST_PRINT_DPI)
    if is_calibrated and not image.spacing and len(image.shape) == 2 + image.frames:
        image = replace(image, spacing=_spacing_at(dpi), unit="µm")
    return replace(image, dpi=dpi)


def tags_hold_spacing(image: Image) -> bool:
    """Whether the resolution tags say all that is known of the size of a pixel."""
    return not image.spacing or bool(
        image.dpi and (image.spacing, image.unit) == (_spacing_at(image.dpi), "µm")
    )


def resolution_tags(like: Image, dpi: Dpi | None) -> Tags:
    """The arguments with which tifffile writes the pixel size of `like`, or else `dpi`."""
    resolution, unit = dpi, "INCH"
    if like.spacing and like.unit in MICROMETERS:
        *_, down, across = (MICROMETERS["cm"] / MICROMETERS[like.unit] / size for size in like.spacing)
        resolution, unit = (across, down), "CENTIMETER"
    if not resolution or not all(
        1 / _LARGEST_RESOLUTION < count < _LARGEST_RESOLUTION for count in resolution
    ):
        return {}
    return {"resolution": resolution, "resolutionunit": unit}


def _spacing_at(dpi: Dpi) -> tuple[float, ...]:
    """A pixel's height and width in micrometers, without the rounding error of going through inches."""
    return tuple(float(f"{MICROMETERS['inch'] / count:.12g}") for count in reversed(dpi))
