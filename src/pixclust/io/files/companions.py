"""The other files that an image file needs, to hold its pixels or to say what and where they are."""

# Path's tests raise if a name is too long, as a companion's may be.
# ruff: noqa: PTH113

import os
import re
from contextlib import suppress
from pathlib import Path

from pixclust.io.files.neighbors import ENVI_SUFFIXES, HEADER_SUFFIXES, VOXEL_SUFFIXES, existing
from pixclust.io.files.sidecars import sidecars_of

#: How the XML of OME names the files that hold its other planes, or its metadata.
_OME_FILE = re.compile(r"""\b(?:FileName|MetadataFile)=(["'])(.+?)\1""")


def companions_of(path: str) -> list[str]:
    """The files that belong directly to the image at `path`. They may have companions of their own."""
    whole = re.sub(r"\.gz$", "", path, flags=re.IGNORECASE)
    stem, suffix = os.path.splitext(whole)  # noqa: PTH122
    # A cube of ENVI and a pair of NIfTI are named by their header as often as by their pixels.
    found = existing(stem, (*HEADER_SUFFIXES, ".prj")) + existing(whole, (".hdr",))
    match suffix.lower():
        case ".hdr":
            found += existing(stem, dict.fromkeys(ENVI_SUFFIXES + VOXEL_SUFFIXES))
        case ".vrt":
            found += _mosaic_parts(path)
        case ".tif" | ".tiff" | ".btf" | ".ome":
            found += _ome_parts(path)
    return found + sidecars_of(path)


def _mosaic_parts(path: str) -> list[str]:
    from pixclust.io.formats.gdal.maps import import_rasterio, quietly

    with suppress(ImportError, OSError):  # Reading it will say what is wrong.
        rasterio = import_rasterio(path)
        with quietly(rasterio), rasterio.open(path) as file:
            return list(file.files)
    return []


def _ome_parts(path: str) -> list[str]:
    import html

    import tifffile

    xml = ""
    with suppress(Exception):  # A damaged file raises anything. Reading it will say what is wrong.
        if path.lower().endswith(".ome"):
            xml = Path(path).read_text("utf-8")
        else:
            with tifffile.TiffFile(path) as file:
                xml = file.ome_metadata or ""
    names = {html.unescape(name) for _, name in _OME_FILE.findall(xml)}
    return [part for name in sorted(names) if os.path.isfile(part := str(Path(path).parent / name))]
