"""Every image format: how its files are recognized, what reads and writes them, and what they can hold."""

import importlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from pixclust.image.image import Image, Raster, Timing
from pixclust.io.source import Source

if TYPE_CHECKING:
    from pixclust.io.formats.vector.features import Features


class Data(NamedTuple):
    """(*shape) or (*shape, channels) values to write, with what `like` knows of their place and axes.

    Attributes:
        colors: the (K, 3) color table of labels.
        names: those of the classes if there are `colors`, or else of the channels.
        rendered: the values are in the units of `like`, and keep its band names and calibration.
        used: the entries of `colors` that stand for a class, if not all do.
    """

    raster: Raster
    like: Image
    colors: np.ndarray | None = None
    nodata: float | None = None
    names: Sequence[str] | None = None
    rendered: bool = False
    alpha: bool = False
    used: Sequence[int] | None = None


class Picture(NamedTuple):
    """Frames to write, one at a time. Without `timing` there is one.

    Attributes:
        frames: (height, width, channels) pixels, or (height, width) uint8 indices into an RGBA palette.
        level: the compression level of a PNG; None chooses one by the size.
        changes_only: a frame may store only what differs from the one before.
        clear: the value of gray pixels that is transparent.
    """

    frames: Iterator[np.ndarray]
    timing: Timing | None = None
    dpi: tuple[float, float] | None = None
    profile: bytes | None = None
    level: int | None = None
    changes_only: bool = False
    clear: int | None = None


class Format(NamedTuple):
    """One row of the table.

    Attributes:
        name: the suffix that it is saved with, without the dot. `synonym` is another.
        suffixes: those of the files that count as images in a folder.
        signatures: what a file may start with, by position. With none, the suffix decides.
        paged: the reader applies `Source.page` itself.
        arrays: the reader applies `Source.channel_axis`.
        write_data: writes any shape and type. The limits below are for `write_pixels` and `write_indexed`.
        write_folder: the same, for a format that is a folder.
        write_polygons: writes the outlines of labels.
        most_labels: how many labels it stores exactly.
        deep: it holds 16 bits a channel.
        opacities: the only ones that it stores; None for all.
        profile: it is written with an ICC profile.
        sidecars: GDAL opens it, and takes its place on a map from the files beside it.
    """

    name: str
    suffixes: tuple[str, ...] = ()
    signatures: dict[int, tuple[bytes, ...]] | None = None
    read: Callable[[Source], Image] | None = None
    paged: bool = False
    arrays: bool = False
    synonym: str | None = None
    write_data: Callable[[BinaryIO, Data], None] | None = None
    write_folder: Callable[[Path, Data], None] | None = None
    write_polygons: "Callable[[BinaryIO, Features], None] | None" = None
    write_pixels: Callable[[BinaryIO, Picture], None] | None = None
    write_indexed: Callable[[BinaryIO, Picture, np.ndarray], None] | None = None
    most_labels: int = 0
    longest_side: int = 2**31 - 1
    animated: bool = False
    deep: bool = False
    opacities: frozenset[int] | None = None
    profile: bool = False
    sidecars: bool = False

    @property
    def holds_data(self) -> bool:
        """Whether it is written with any shape and type."""
        return bool(self.write_data or self.write_folder)


def _lazy(module: str, function: str, **options: object) -> Callable[..., Any]:
    """A function in this package, whose module is imported at the first call to keep start-up short."""
    return lambda *args: getattr(importlib.import_module(f"{__package__}.{module}"), function)(
        *args, **options
    )


def _pillow(plugin: str) -> Callable[[Source], Image]:
    return _lazy("pillow", "read_with_pillow", format=plugin)


#: The suffixes that only ENVI's pixels have. Those files have no signature, and need a header beside them.
RAW_SUFFIXES = (".img", ".bsq", ".bil", ".bip")

#: Of the many other formats that GDAL reads, those that count as images in a folder.
GRID_SUFFIXES = (".nc", ".nc4", ".asc", ".sdat", ".grib", ".grib2", ".grb", ".grb2", ".hgt", ".ntf")

# fmt: off
_ROWS = (
    Format("png", (".png", ".apng"), {0: (b"\x89PNG",)}, _lazy("png", "read_png"), synonym="apng",
           write_pixels=_lazy("png_writer", "write_png"),
           write_indexed=_lazy("png_writer", "write_indexed_png"),
           most_labels=1 << 16, animated=True, deep=True, profile=True, sidecars=True),
    Format("jpg", (".jpg", ".jpeg", ".jpe", ".jfif"), {0: (b"\xff\xd8\xff",)}, _lazy("jpeg", "read_jpeg"),
           synonym="jpeg", write_pixels=_lazy("pillow_writer", "write_jpeg"),
           longest_side=65_500, sidecars=True),
    Format("gif", (".gif",), {0: (b"GIF87a", b"GIF89a")}, _pillow("Gif"),
           write_pixels=_lazy("pillow_writer", "write_exact_gif"), write_indexed=_lazy("gif", "write_gif"),
           most_labels=1 << 8, longest_side=65_535, animated=True, opacities=frozenset({0, 255}),
           sidecars=True),
    Format("webp", (".webp",), {8: (b"WEBP",)}, _pillow("WebP"),
           write_pixels=_lazy("pillow_writer", "write_webp"),
           write_indexed=_lazy("pillow_writer", "write_indexed_webp"),
           longest_side=16_383, animated=True, profile=True, sidecars=True),
    Format("tif", (".tif", ".tiff", ".btf"), {0: (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")},
           _lazy("tiff.reader", "read_tiff"), paged=True, arrays=True,
           synonym="tiff", write_data=_lazy("tiff.writer", "write_tiff")),
    Format("ome.tif", synonym="ome.tiff", write_data=_lazy("tiff.writer", "write_tiff", ome=True)),
    Format("npy", (".npy",), {0: (b"\x93NUMPY",)}, _lazy("npy", "read_npy"), arrays=True,
           write_data=_lazy("npy", "write_npy")),
    Format("avif", (".avif",), {4: (b"ftypavif", b"ftypavis")}, _pillow("Avif")),
    Format("heif", (".heic", ".heif", ".hif"), {4: (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")},
           _lazy("pillow", "read_heif"), paged=True),
    Format("geo", (".jp2", ".vrt", *RAW_SUFFIXES),
           {0: (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51", b"<VRTDataset", b"EHFA_HEADER_TAG")},
           _lazy("gdal.maps", "read_geo"), paged=True),
    Format("nii", (".nii",), {344: (b"n+1\0",), 4: (b"n+2\0",)}, _lazy("nifti", "read_nifti"),
           write_data=_lazy("nifti", "write_nifti")),
    Format("nii.gz", (".nii.gz",), write_data=_lazy("nifti", "write_nifti", compress=True)),
    Format("zarr", read=_lazy("ome_zarr.reader", "read_zarr"), paged=True, arrays=True, synonym="ome.zarr",
           write_folder=_lazy("ome_zarr.writer", "write_zarr")),
    Format("grid", read=_lazy("gdal.grids", "read_grid"), paged=True),
    Format("gpkg", write_polygons=_lazy("vector.gis", "write_geopackage")),
    Format("geojson", write_polygons=_lazy("vector.geojson", "write_geojson")),
    Format("svg", write_polygons=_lazy("vector.svg", "write_svg")),
    Format("qoi", (".qoi",), {0: (b"qoif",)}, _pillow("Qoi")),
    # MP4 and QuickTime, Matroska and WebM, AVI, WMV, FLV, Ogg, Y4M and MPEG. Folders' videos are left alone.
    Format("video", (),
           {4: (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"G@\0", b"G@\x11"), 8: (b"AVI ",),
            0: (b"\x1aE\xdf\xa3", b"0&\xb2u", b"FLV\1", b"OggS", b"YUV4MPEG2", b"\0\0\1\xba", b"G@\0",
                b"G@\x11")},
           _lazy("video.reader", "read_video")),
    # These two signatures are so short that they come last.
    Format("bmp", (".bmp",), {0: (b"BM",)}, _pillow("Bmp"), write_indexed=_lazy("pillow_writer", "write_bmp"),
           opacities=frozenset({255}), sidecars=True),
    Format("pnm", (".pbm", ".pgm", ".ppm", ".pnm"),
           {0: tuple(b"P%d%c" % (kind, space) for kind in range(1, 7) for space in b" \t\r\n")},
           _pillow("Ppm"), sidecars=True),
    Format("tga", (".tga",), read=_pillow("Tga"), sidecars=True),
)
# fmt: on

FORMATS = {format.name: format for format in _ROWS}

#: The usual suffixes of videos.
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv"),
    *(".flv", ".ogv", ".y4m", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
)

#: The suffixes of the files that count as images in a folder.
SUFFIXES = tuple(suffix for format in _ROWS for suffix in format.suffixes)
