"""Which images a TIFF holds. Thumbnails, overviews and masks are not among them."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import tifffile

from pixclust.io.source import Source

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage, TiffPageSeries

#: The formats of slide scanners, whose other pages are overviews and photos of the slide.
_SLIDES = ("svs", "scn", "qpi", "ndpi", "bif", "philips")


class Part(NamedTuple):
    """Some pages, and the length and letter of each axis that they run along.

    Attributes:
        offset: where the pixels start, if they are stored in one uncompressed run.
        series: its index among tifffile's series, if it is one of them.
    """

    pages: list[TiffPage]
    axes: dict[str, int]
    offset: int | None
    series: int = 0


def open_tiff(source: Source) -> TiffFile:
    """Open the file. An OME-TIFF that names another file for its metadata gets it, if that is beside it."""
    file = tifffile.TiffFile(source.file if isinstance(source.file, Path) else source.open())
    try:
        metadata = _companion_metadata(file, source.file) if isinstance(source.file, Path) else None
    except BaseException:
        file.close()
        raise
    if not metadata:
        return file
    file.close()
    return tifffile.TiffFile(Path(file.filehandle.path), omexml=metadata)


def _companion_metadata(file: TiffFile, path: Path) -> str | None:
    if "BinaryOnly" not in (xml := file.ome_metadata or ""):
        return None
    from xml.etree import ElementTree

    pointer = ElementTree.fromstring(xml).find("{*}BinaryOnly")
    companion = path.parent / Path("" if pointer is None else pointer.get("MetadataFile", "")).name
    if not companion.is_file():
        return None
    if companion.suffix.lower() in (".ome", ".xml"):
        return companion.read_text("utf-8-sig").strip()
    with tifffile.TiffFile(companion) as master:
        return master.ome_metadata


def is_stack(file: TiffFile) -> bool:
    """Whether a microscope's software wrote the file. Then its values are measurements."""
    return bool(file.is_ome or file.is_imagej or (file.stk_metadata or {}).get("NumberPlanes", 1) > 1)


def separate_images(file: TiffFile) -> list[Part]:
    """The images that the file's metadata describes; none if it has only pages."""
    if not (is_stack(file) or any(getattr(file, f"is_{kind}") for kind in _SLIDES)):
        return []
    kind = file.series[0].kind
    if kind not in ("imagej", "ome", "mmstack") and (file.imagej_metadata or {}).get("images", 1) > 1:
        raise EOFError("it has fewer images than it declares")
    if kind in ("generic", "uniform"):
        return []
    parts = [
        _series(series, index)
        for index, series in enumerate(file.series)
        if series.name != "Thumbnail" or kind == "ome"
    ]
    # Each file of a set, such as the wells of a plate, may describe the images of all the others too.
    path = file.filehandle.path
    own = [
        part
        for part in parts
        if any(page is not None and page.parent.filehandle.path == path for page in part.pages)
    ]
    return own or parts


def saved_array(file: TiffFile) -> Part | None:
    """The one array that tifffile saved, if the rows and columns of its pages are the array's own."""
    if not (file.is_shaped and len(file.series) == 1 and _ends_in_page(file.series[0])):
        return None
    part = _series(file.series[0], 0)
    count = math.prod(file.series[0].shape) // part.pages[0].size
    is_named = "Q" not in part.axes and math.prod(part.axes.values()) == count
    return part if is_named else part._replace(axes={"I": count})


def has_axes_across_pages(file: TiffFile) -> bool:
    """Whether the file names its axes, such as "YXC", and they are not laid out as its pages are."""
    if not (file.is_shaped and len(file.series) == 1):
        return False
    axes = file.series[0].axes
    return "Q" not in axes and axes.count("Y") == axes.count("X") == 1 and not _ends_in_page(file.series[0])


def full_pages(file: TiffFile) -> list[TiffPage]:
    """The pages at full size. A camera's raw file keeps its image in a SubIFD of its thumbnail."""
    listed = [page.aspage() for page in file.pages]
    found = [each.aspage() for page in listed for each in ((page.is_reduced and page.pages) or [page])]
    pages = [page for page in found if page.size and not (page.is_reduced or page.is_mask)] or listed[:1]
    # Some writers do not mark their overviews. Scanners' pages, which may also halve, are not tiled.
    is_tiled = len({page.shape for page in pages}) == len(pages) > 1 and all(page.is_tiled for page in pages)
    return pages[:1] if is_tiled and len(file.series) == 1 and file.series[0].is_pyramidal else pages


def count_nested(pages: list[TiffPage]) -> int:
    """The number of full-size images that lie in SubIFDs of these pages."""
    nested = (
        each.aspage() for page in pages if page.keyframe is page and page.subifds for each in page.pages or ()
    )
    return sum(not (page.is_reduced or page.is_mask) for page in nested)


def part_of(pages: list[TiffPage]) -> Part:
    """Pages of one size and type, as frames."""
    offset = pages[0].dataoffsets[0] if len(pages) == 1 and pages[0].is_final else None
    return Part(pages, {"I": len(pages)}, offset)


def _series(series: TiffPageSeries, index: int) -> Part:
    outer = len(series.shape) - len(series.keyframe.shape)
    axes = dict(zip(series.axes[:outer], series.shape[:outer], strict=True))
    return Part(cast("list[TiffPage]", list(series.pages)), axes, series.dataoffset, index)


def _ends_in_page(series: TiffPageSeries) -> bool:
    """Channels that are stored as a page's samples are as good as samples."""
    return bool(series.axes.replace("C", "S").endswith(series.keyframe.axes))
