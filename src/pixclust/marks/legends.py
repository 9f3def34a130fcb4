"""What a label raster that `save` wrote says about its classes."""

import html
import os
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from pixclust.image.image import Image
from pixclust.io.files.neighbors import NOTES
from pixclust.io.reading import open_image
from pixclust.limits import MAX_PIXELS

#: The first columns of the table of classes in a map's notes. Other programs' tables also name the value 0,
#: as "Unclassified" or the like, and so are not read.
_COLUMNS = ["Value", "Class", "Red"]

#: The first bytes of TIFF, in either byte order.
_TIFF = (b"II", b"MM")


def class_names(path: str | os.PathLike[str]) -> dict[int, str]:
    """The name of each stored value that has one. As in GDAL, damaged notes give none."""
    file = Path(path)
    if file.is_dir():
        from pixclust.io.formats.ome_zarr.reader import label_names

        return label_names(file)
    with suppress(OSError, ElementTree.ParseError, ValueError, IndexError):
        return (_in_tiff(file) or _in_notes(file)) if file.is_file() else {}
    return {}


def has_own_color(path: str | os.PathLike[str], image: Image, position: tuple[int, ...]) -> bool:
    """Whether a file with a color table shows the pixel at `position` other than black, white or clear."""
    if not Path(path).is_file() or image.dtype != np.uint8 or os.fspath(path).lower().endswith(".npy"):
        return False
    shown = open_image(path, "auto", "alpha", max_pixels=max(MAX_PIXELS, image.size))
    if shown.color_table is None or shown.shape != image.shape:
        return False
    pixel = np.asarray(shown.data[tuple(slice(at, at + 1) for at in position)]).ravel()
    color = pixel[: shown.n_bands]
    return bool(color.any() and color.min() < 255 and pixel[shown.n_bands :].all())


def _in_tiff(file: Path) -> dict[int, str]:
    with file.open("rb") as stream:
        if stream.read(2) not in _TIFF:
            return {}
    import tifffile

    from pixclust.io.formats.tiff.reader import METADATA_TAG

    with tifffile.TiffFile(file) as tiff:
        items = ElementTree.fromstring(tiff.pages.first.tags.valueof(METADATA_TAG) or "<none/>")
    named = ((item.get("name", "").partition("CLASS_"), item.text) for item in items)
    return {
        int(value): html.unescape(text)
        for (before, _, value), text in named
        if text and not before and value.isdecimal()
    }


def _in_notes(file: Path) -> dict[int, str]:
    notes = ElementTree.parse(f"{file}{NOTES}")
    if [name.text for name in notes.iterfind(".//FieldDefn/Name")][: len(_COLUMNS)] != _COLUMNS:
        return {}
    return {int(row[0].text or ""): row[1].text for row in notes.iterfind(".//Row") if row[1].text}
