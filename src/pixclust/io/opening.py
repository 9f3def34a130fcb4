"""Which reader a file goes to. Its first bytes decide, and its suffix only for formats that have none."""

from dataclasses import replace
from pathlib import Path

from pixclust.errors import FileError
from pixclust.image.image import Image
from pixclust.image.places import ground_of
from pixclust.image.selection import take_page
from pixclust.io.arrays import refuse_channel_axis
from pixclust.io.excerpts.excerpt import Excerpt
from pixclust.io.files import neighbors
from pixclust.io.files.stamps import stamped
from pixclust.io.files.zarr_folders import is_zarr, marker_of
from pixclust.io.formats.table import FORMATS, RAW_SUFFIXES
from pixclust.io.source import Source, decoding

#: Enough for every signature. NIfTI's comes last.
_HEAD_BYTES = 352


def read_file(source: Source) -> tuple[Image, bool]:
    """Read a file. Also say whether it is a bare array, which does not tell what its channels are."""
    with decoding(source.name):
        name, path = _identify(source), source.file
        if isinstance(path, Path) and name == "geo":
            source = replace(source, file=(path := neighbors.envi_data(path, source.name)))
        elif isinstance(path, Path) and name == "tif" and neighbors.is_placed(path, tiff=True):
            name = "geo"
        format = FORMATS[name]
        assert format.read
        if not format.arrays:
            refuse_channel_axis(source.channel_axis, source.name)
        image = take_page(format.read(source), None if format.paged else source.page)
        is_array = name == "npy" or (name == "zarr" and not image.place)
        image = replace(image, x_last=not is_array and name != "nii")
        if isinstance(path, Path):
            if not source.min_side and _is_annotated(path, name, image):
                from pixclust.io.formats.gdal.annotated import with_annotations

                image = with_annotations(image, source, name)
            if not image.timing:  # The frames of a short animation come from memory, and outlive its file.
                image = stamped(image, (name == "zarr" and marker_of(path)) or path)
        if name != "video":
            image = excerpted(image, source.excerpt._replace(width=None), None)
        return image, is_array or source.channel_axis != "auto"


def excerpted(image: Image, excerpt: Excerpt, max_pixels: int | None) -> Image:
    """`image`, cut and scaled if any of that was asked for."""
    if excerpt == Excerpt():
        return image
    from pixclust.io.excerpts.pictures import cut_and_scaled

    return cut_and_scaled(image, excerpt, max_pixels)


def _is_annotated(path: Path, name: str, image: Image) -> bool:
    """Whether GDAL knows more about this file than the reader that gave `image`."""
    if name == "tif":
        return not ground_of(image) and neighbors.is_annotated(path)
    return FORMATS[name].sidecars and (neighbors.is_placed(path) or neighbors.is_annotated(path))


def _identify(source: Source) -> str:
    if isinstance(source.file, Path) and source.file.is_dir() and is_zarr(source.file):
        return "zarr"
    with source.open() as stream:
        head = stream.read(_HEAD_BYTES)
    if not head:
        raise FileError(f"{source.name} is empty.")
    if isinstance(source.file, Path) and neighbors.nifti_pair(source.file, source.name):
        return "nii"
    if head.startswith(b"\x1f\x8b"):
        import gzip

        with source.open() as stream, gzip.open(stream) as unpacked:
            if _by_signature(unpacked.read(_HEAD_BYTES)) == "nii":
                return "nii"
    name = _by_signature(head)
    if name == "heif" and b"avif" in head[16:32]:
        name = "avif"
    if isinstance(path := source.file, Path):
        # Raw pixels may start with anything, a short signature included.
        if name in (None, "bmp", "pnm", "video") and neighbors.has_envi_header(path):
            return "geo"
        name = name or _by_suffix(path.suffix.lower())
        if name is None and path.suffix.lower() in RAW_SUFFIXES:
            raise FileError(f"{source.name} has no header. Raw pixels need {path.stem}.hdr beside them.")
        return name or "grid"
    if name is None:
        raise FileError(f"{source.name} is not an image, or not in a format that pixclust reads.")
    return name


def _by_signature(head: bytes) -> str | None:
    for format in FORMATS.values():
        if any(head.startswith(marks, start) for start, marks in (format.signatures or {}).items()):
            return format.name
    return None


def _by_suffix(suffix: str) -> str | None:
    if suffix in (".vrt", ".hdr"):  # Text, which may start with a comment.
        return "geo"
    unsigned = (format for format in FORMATS.values() if format.read and not format.signatures)
    return next((format.name for format in unsigned if suffix in format.suffixes), None)
