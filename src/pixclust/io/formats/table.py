"""Which reader a file goes to. Its first bytes decide, and its suffix only for formats that have none."""

import gzip
from dataclasses import replace
from pathlib import Path

from pixclust.errors import FileError
from pixclust.image.image import Image
from pixclust.image.places import ground_of
from pixclust.image.selection import take_page
from pixclust.io.arrays import ChannelAxis, read_npy, refuse_channel_axis
from pixclust.io.files import neighbors
from pixclust.io.files.stamps import stamped
from pixclust.io.source import Source, decoding

_RAW_SUFFIXES = (".img", ".bsq", ".bil", ".bip")

#: What the pixels of an ENVI cube may be called, beside their header.
ENVI_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin")

#: The suffixes of the files that count as images in a folder.
SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".gif", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".qoi", ".tga", ".tif", ".tiff", ".btf", ".npy"),
    *(".jp2", ".vrt", *_RAW_SUFFIXES, ".nii", ".nii.gz"),
)

#: Each format, with a position and the bytes that may stand there. Capitals mark a plugin of Pillow.
_SIGNATURES: tuple[tuple[str, int, tuple[bytes, ...]], ...] = (
    ("png", 0, (b"\x89PNG",)),
    ("jpeg", 0, (b"\xff\xd8\xff",)),
    ("tiff", 0, (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")),
    ("npy", 0, (b"\x93NUMPY",)),
    ("Gif", 0, (b"GIF87a", b"GIF89a")),
    ("WebP", 8, (b"WEBP",)),
    ("Avif", 4, (b"ftypavif", b"ftypavis")),
    ("heif", 4, (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")),
    ("geo", 0, (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51", b"<VRTDataset", b"EHFA_HEADER_TAG")),
    ("nifti", 344, (b"n+1\0",)),
    ("nifti", 4, (b"n+2\0",)),
    ("Qoi", 0, (b"qoif",)),
    ("Bmp", 0, (b"BM",)),
    ("Ppm", 0, tuple(b"P%d%c" % (kind, space) for kind in range(1, 7) for space in b" \t\r\n")),
)
_BY_SUFFIX = {".tga": "Tga", ".vrt": "geo", ".hdr": "geo"}
_KNOWN_TO_GDAL = ("png", "jpeg", "Gif", "WebP", "Bmp", "Ppm", "Tga")
_HEAD_BYTES = 352


def read_file(source: Source, channel_axis: ChannelAxis = "auto") -> tuple[Image, bool]:
    """Read a file. Also say whether it is a bare array, which does not tell what its channels are."""
    with decoding(source.name):
        format = _identify(source)
        if not isinstance(path := source.file, Path):
            return _read_as(format, source, channel_axis)
        if format == "geo":
            source = replace(source, file=(path := neighbors.envi_data(path, source.name, ENVI_SUFFIXES)))
        elif format == "tiff" and neighbors.is_placed(path, tiff=True):
            format = "geo"
        image, is_bare = _read_as(format, source, channel_axis)
        if not source.min_side and _is_annotated(path, format, image):
            from pixclust.io.formats.gdal.annotated import with_annotations

            image = with_annotations(image, source, format)
        # The frames of a short animation come from memory, and outlive its file.
        return image if image.timing else stamped(image, path), is_bare


def _is_annotated(path: Path, format: str, image: Image) -> bool:
    """Whether GDAL knows more about this file than the reader that gave `image`."""
    if format == "tiff":
        return not ground_of(image) and neighbors.is_annotated(path)
    return format in _KNOWN_TO_GDAL and (neighbors.is_placed(path) or neighbors.is_annotated(path))


def _read_as(format: str, source: Source, channel_axis: ChannelAxis) -> tuple[Image, bool]:
    if format == "npy":
        return take_page(read_npy(source, channel_axis), source.page), True
    if format == "tiff":
        from pixclust.io.formats.tiff.reader import read_tiff

        return read_tiff(source, channel_axis)
    refuse_channel_axis(channel_axis, source.name)
    if format == "geo":
        from pixclust.io.formats.gdal.maps import read_geo

        return read_geo(source), False
    if format == "heif":
        from pixclust.io.formats.heif import read_heif

        return read_heif(source), False
    return take_page(_read_whole(source, format), source.page), False


def _read_whole(source: Source, format: str) -> Image:
    """Read the formats that have no pages, or only frames. Each reader is imported when it is needed."""
    if format == "png":
        from pixclust.io.formats.png import read_png

        return read_png(source)
    if format == "jpeg":
        from pixclust.io.formats.jpeg import read_jpeg

        return read_jpeg(source)
    if format == "nifti":
        from pixclust.io.formats.nifti import read_nifti

        return read_nifti(source)
    from pixclust.io.formats.pillow import read_with_pillow

    return read_with_pillow(source, format)


def _identify(source: Source) -> str:
    with source.open() as stream:
        head = stream.read(_HEAD_BYTES)
    if not head:
        raise FileError(f"{source.name} is empty.")
    if isinstance(source.file, Path) and neighbors.nifti_pair(source.file, source.name):
        return "nifti"
    if head.startswith(b"\x1f\x8b"):
        with source.open() as stream, gzip.open(stream) as unpacked:
            format = _by_signature(unpacked.read(_HEAD_BYTES))
        if format == "nifti":
            return format
    format = _by_signature(head)
    if format == "heif" and b"avif" in head[16:32]:
        format = "Avif"
    if isinstance(path := source.file, Path):
        if format in (None, "Bmp", "Ppm") and neighbors.has_envi_header(
            path
        ):  # Raw pixels may start with anything.
            return "geo"
        format = format or _BY_SUFFIX.get(path.suffix.lower())
        if format is None and path.suffix.lower() in _RAW_SUFFIXES:
            raise FileError(f"{source.name} has no header. Raw pixels need {path.stem}.hdr beside them.")
    if format is None:
        raise FileError(f"{source.name} is not an image, or not in a format that pixclust reads.")
    return format


def _by_signature(head: bytes) -> str | None:
    return next((format for format, start, marks in _SIGNATURES if head.startswith(marks, start)), None)
