"""The TIFF tag in which GDAL keeps the names, scales and offsets of bands."""

import html
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from pixclust.image.image import Calibration, Image

METADATA_TAG = 42112


def with_gdal_metadata(image: Image, text: str) -> Image:
    """Set the band names and calibration that the tag's `text` gives. As in GDAL, bad XML gives none."""
    try:
        items = {(item.get("role"), item.get("sample")): item.text for item in ElementTree.fromstring(text)}
        bands = [str(band) for band in range(image.n_bands)]
        calibration = tuple(
            Calibration(float(items.get(("scale", band)) or 1), float(items.get(("offset", band)) or 0))
            for band in bands
        )
    except (ElementTree.ParseError, ValueError):
        return image
    names = tuple(html.unescape(items.get(("description", band)) or "") for band in bands)
    if any(names):
        image = replace(image, band_names=names)
    is_sound = all(band.scale and math.isfinite(band.scale + band.offset) for band in calibration)
    return (
        replace(image, calibration=calibration) if is_sound and set(calibration) != {Calibration()} else image
    )


def metadata_tags(
    band_names: Sequence[str], calibration: Sequence[Calibration], class_names: Sequence[str]
) -> list[Any]:
    """The tag as tifffile's `extratags`; none if there is nothing to say."""
    root = ElementTree.Element("GDALMetadata")

    def add(name: str, band: int, text: str, **role: str) -> None:
        # GDAL escapes each value once more than XML asks.
        ElementTree.SubElement(root, "Item", {"name": name, "sample": str(band), **role}).text = html.escape(
            text, quote=False
        )

    for label, name in enumerate(class_names):
        add(f"CLASS_{label}", 0, name)
    for band, (scale, offset) in enumerate(calibration):
        add("OFFSET", band, repr(float(offset)), role="offset")
        add("SCALE", band, repr(float(scale)), role="scale")
    for band, name in enumerate(band_names):
        if name:
            add("DESCRIPTION", band, name, role="description")
    return [(METADATA_TAG, "s", 0, ElementTree.tostring(root, "utf-8"), True)] if len(root) else []
