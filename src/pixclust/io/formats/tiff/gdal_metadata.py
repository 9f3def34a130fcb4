"""The TIFF tag in which GDAL keeps the names, scales and offsets of bands."""

import html
from collections.abc import Sequence
from dataclasses import replace
from xml.etree import ElementTree

from pixclust.image.image import Calibration, Image
from pixclust.io import band_tags


def with_gdal_metadata(image: Image, text: str) -> Image:
    """Set the band names and calibration that the tag's `text` gives. As in GDAL, bad XML gives none."""
    try:
        items = {(item.get("role"), item.get("sample")): item.text for item in ElementTree.fromstring(text)}
        bands = [str(band) for band in range(image.n_bands)]
        scales = [float(items.get(("scale", band)) or 1) for band in bands]
        offsets = [float(items.get(("offset", band)) or 0) for band in bands]
    except (ElementTree.ParseError, ValueError):
        return image
    names = band_tags.band_names(html.unescape(items.get(("description", band)) or "") for band in bands)
    return replace(image, band_names=names, calibration=band_tags.calibration(scales, offsets))


def gdal_metadata(
    band_names: Sequence[str], calibration: Sequence[Calibration], class_names: Sequence[str]
) -> bytes:
    """The text of the tag; empty if there is nothing to say."""
    root = ElementTree.Element("GDALMetadata")

    def add(name: str, band: int, text: str, **role: str) -> None:
        # GDAL escapes each value once more than XML asks.
        ElementTree.SubElement(root, "Item", {"name": name, "sample": str(band), **role}).text = html.escape(
            text, quote=False
        )

    for label, name in enumerate(class_names):
        if name:
            add(f"CLASS_{label}", 0, name)
    for band, (scale, offset) in enumerate(calibration):
        add("OFFSET", band, repr(float(offset)), role="offset")
        add("SCALE", band, repr(float(scale)), role="scale")
    for band, name in enumerate(band_names):
        if name:
            add("DESCRIPTION", band, name, role="description")
    return ElementTree.tostring(root, "utf-8") if len(root) else b""
