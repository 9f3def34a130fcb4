"""What OME, ImageJ and MetaMorph say about a stack: its voxel size, frame interval and channels."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from pixclust.image.image import Calibration, Image
from pixclust.image.places import MICROMETERS, Stack
from pixclust.io.band_tags import band_names
from pixclust.io.formats.tiff.resolution import dpi_of, orientation_of, resolution_of

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

#: Other spellings of the units of length. ImageJ writes letters beyond ASCII as Java escapes.
_SPELLINGS = {
    **dict.fromkeys(("um", "μm", "\\u00b5m", "\\u03bcm", "micron", "microns", "micrometer"), "µm"),
    **dict.fromkeys(("\\u00c5", "\\u212b", "å", "angstrom"), "Å"),
    **{"nanometer": "nm", "millimeter": "mm", "centimeter": "cm", "meter": "m", "in": "inch", "ft": "foot"},
}

#: The seconds in each unit of time, as OME and ImageJ spell them.
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec"), 1e-3),
    **dict.fromkeys(("µs", "us", "usec", "\\u00b5s"), 1e-6),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86_400.0),
    "ns": 1e-9,
}

#: For each of "X", "Y" and "Z", a voxel's size (0 if it is not given) and the unit of that size.
_Sizes = dict[str, tuple[float, str | None]]


def with_stack_metadata(image: Image, file: TiffFile, page: TiffPage, index: int) -> Image:
    """Describe the image that starts at `page`, and is number `index` among the file's series."""
    image = replace(image, place=Stack("imagej" if file.is_imagej else "ome"))
    described = []
    if file.is_ome and file.series[index].kind in ("ome", "mmstack"):
        described = ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels[{*}TiffData]")
    if index < len(described):
        image, sizes = _from_ome(image, described[index])
    elif file.is_imagej:
        image, sizes = _from_imagej(image, file.imagej_metadata or {}, page)
    elif file.is_stk:
        sizes = _stk_sizes(file.stk_metadata or {})
    else:
        return image
    return _with_sizes(image, sizes, turned=5 <= orientation_of(page) <= 8)


def _from_ome(image: Image, pixels: ElementTree.Element) -> tuple[Image, _Sizes]:
    names = tuple(channel.get("Name", "") for channel in pixels.findall("{*}Channel"))[: image.n_bands]
    image = replace(
        image,
        band_names=(band_names(names) if len(names) == image.n_bands else None) or image.band_names,
        frame_interval=_seconds(pixels.get("TimeIncrement", 0), pixels.get("TimeIncrementUnit", "s")),
    )
    return image, {
        axis: (float(pixels.get(f"PhysicalSize{axis}", 0)), pixels.get(f"PhysicalSize{axis}Unit", "µm"))
        for axis in "XYZ"
    }


def _from_imagej(image: Image, metadata: dict[str, Any], page: TiffPage) -> tuple[Image, _Sizes]:
    image = replace(image, frame_interval=_seconds(metadata.get("finterval", 0), metadata.get("tunit", "s")))
    if metadata.get("cf") == 0 and metadata.get("c1"):  # Function 0 is the straight line c0 + c1 * value.
        line = Calibration(float(metadata["c1"]), float(metadata.get("c0", 0)))
        image = replace(image, calibration=(line,) * image.n_bands)
    unit = metadata.get("unit")
    # With no unit of ImageJ's own, tags in inches or centimeters mean what they do in any TIFF.
    across, down = (0.0, 0.0) if unit is None and dpi_of(page) else resolution_of(page) or (1.0, 1.0)
    return image, {
        "X": (across and 1 / across, unit),
        "Y": (down and 1 / down, metadata.get("yunit", unit)),
        "Z": (abs(metadata.get("spacing", 1)), metadata.get("zunit", unit)),
    }


def _stk_sizes(metadata: dict[str, Any]) -> _Sizes:
    is_on, unit = bool(metadata.get("SpatialCalibration")), metadata.get("CalibrationUnits") or None
    sizes = {axis: (is_on * float(metadata.get(f"{axis}Calibration", 0)), unit) for axis in "XY"}
    return sizes | {"Z": (abs(float(metadata["ZDistance"][0])), unit)}


def _with_sizes(image: Image, sizes: _Sizes, turned: bool) -> Image:
    """Set `spacing` in the unit of x. An axis of unknown size is taken to be like x."""
    across, unit = sizes["X"][0], _spelled(sizes["X"][1])
    axes = ("ZXY" if turned else "ZYX")[image.frames - len(image.shape) :]
    if not across > 0 or (unit is None and {size for size, _ in sizes.values()} == {1}):
        return image

    def converted(size: float, own: str | None) -> float:
        own = _spelled(own)
        if own == unit or own not in MICROMETERS or unit not in MICROMETERS:
            return size
        return size * MICROMETERS[own] / MICROMETERS[unit]

    return replace(image, spacing=tuple(float(converted(*sizes[axis]) or across) for axis in axes), unit=unit)


def _spelled(unit: str | None) -> str | None:
    return unit and _SPELLINGS.get(str(unit).lower(), str(unit))


def _seconds(interval: str | float, unit: str) -> float | None:
    seconds = float(interval) * _SECONDS.get(str(unit).lower(), 0)
    return seconds if seconds > 0 else None
