"""Reading maps and satellite scenes through rasterio: GeoTIFF, VRT, ENVI and JPEG 2000."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pixclust.errors import DataError, FileError, PixclustWarning, require
from pixclust.image.image import ColorTable, Image, Raster, Window
from pixclust.image.places import Ground
from pixclust.image.rasters import Lazy, extent, load, mapped, take_channels
from pixclust.image.selection import drop_bands, nodata_values, one_of_many, probes
from pixclust.io.band_tags import band_names, calibration
from pixclust.io.source import Source, decoding
from pixclust.runtime.process import fork_safe_lock

if TYPE_CHECKING:
    from types import ModuleType

    from rasterio.io import DatasetReader

#: The least to read per window, so that the half millisecond of opening the file does not matter.
_LEAST_READ_BYTES = 6 << 20

_GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Listing a large folder is slow.
    "GDAL_ENABLE_TIFF_SPLIT": "NO",  # A strip that GDAL splits is decoded from its start for each window.
    "GDAL_NUM_THREADS": "1",  # Windows are read on our threads. Those of JPEG 2000 print their errors.
}

#: Some formats find their other files only by listing the folder. Others name them, and might name a URL:
#: GDAL's network file systems open no name but the allowed one, which here is none that they could have.
_LOCAL_OPTIONS = {"GDAL_DISABLE_READDIR_ON_OPEN": "FALSE", "CPL_VSIL_CURL_ALLOWED_FILENAME": "none"}

#: Grids in these formats are parsed from their start each time that they are opened, so they are read whole.
_TEXT_DRIVERS = ("AAIGrid", "GRASSASCIIGrid", "GSAG", "GXF", "XYZ", "ZMap")

#: How many windows with data are looked at to tell opacity from infrared.
_ALPHA_PROBES = 8

#: The name of a band of Sentinel-2, whose files mark the ground outside the swath with 0 but do not say so.
_SENTINEL_BAND = re.compile(r"T\d\d[A-Z]{3}_\d{8}T\d{6}_(B\d\d|B8A)(_\d\dm)?\.\w+$")

_warnings_lock = fork_safe_lock()


@dataclass(frozen=True, eq=False)
class GdalRaster:
    """Some bands of a file. It pickles, and any thread may index it.

    The file is opened for each window. Closing it frees its blocks, so GDAL's cache never fills, and its
    size, which the whole process shares, can stay as it is.

    With `direct`, the file's tiles hold plain pixels, which are copied as they lie, past that cache.
    """

    source: Source
    bands: tuple[int, ...]
    size: tuple[int, int]
    dtype: np.dtype
    tile_shape: tuple[int, int]
    direct: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size, len(self.bands))

    def take_channels(self, channels: Sequence[int]) -> GdalRaster:
        return replace(self, bands=tuple(self.bands[channel] for channel in channels))

    def __getitem__(self, window: Window) -> np.ndarray:
        with opened(self.source, GTIFF_DIRECT_IO=self.direct) as file:
            read = partial(file.read, window=_bounds(window))
            if self.direct:
                pixels = np.empty((*extent(window), len(self.bands)), self.dtype)
                read(self.bands, out=np.moveaxis(pixels, -1, 0))
                return pixels
            read = partial(read, out_dtype=self.dtype)
            is_uniform = len(set(file.dtypes)) == 1
            planes = read(self.bands) if is_uniform else np.stack([read(band) for band in self.bands])
        return np.moveaxis(planes, 0, -1)


def read_geo(source: Source) -> Image:
    return read_raster(*_one_raster(source))


def read_raster(source: Source, n_pages: int = 1) -> Image:
    with opened(source) as file:
        if file.count == 0 or any("complex" in name for name in file.dtypes):
            raise DataError(f"{source.name} holds no bands of real numbers. Convert it with gdal_translate.")
        dtype, roles = np.result_type(*file.dtypes), [role.name for role in file.colorinterp]
        if file.driver == "ENVI":
            _check_raw_size(file, dtype)
        tiles = _tile_shape(source, file, dtype)
        raster = GdalRaster(source, file.indexes, file.shape, dtype, tiles, _has_plain_tiles(file))
        image = one_of_many(Image(raster, name=source.name), n_pages, "maps")
        if roles[-1] == "alpha" and file.count > 1:
            image = replace(
                image, alpha=_holds_opacity(image) if source.alpha is None else bool(source.alpha)
            )
        shown_roles = roles[: image.n_bands]
        if ground := ground_in(file):
            image = on_ground(image, ground)
        image = replace(
            with_band_tags(image, file),
            valid=valid_pixels(source, file),
            nodata=nodata_values(_nodata_of(file, source)[: image.n_bands], dtype),
            picture=dtype == np.uint8 and shown_roles == ["red", "green", "blue"],
        )
        if roles == ["palette"] and not source.codes:
            image = _in_table_colors(image, file.colormap(1))
        good = file.tags(ns="ENVI").get("bbl", "").strip("{} ").replace(",", " ").split()
    bad = [band for band, flag in enumerate(good[: image.n_bands], 1) if float(flag) == 0]
    if bad and len(bad) < image.n_bands and not source.all_bands:
        return drop_bands(image, bad, "in its header's list of bad bands")
    return image


def with_band_tags(image: Image, file: DatasetReader) -> Image:
    n_bands = image.n_bands
    names = [name or "" for name in file.descriptions[:n_bands]]
    # GDAL adds the wavelength to the name of an ENVI band, and keeps it there when it converts the file.
    bare = [
        name.rsplit(" (", 1)[0] if " (" in name and "wavelength" in file.tags(band) else name
        for band, name in enumerate(names, 1)
    ]
    return replace(
        image,
        band_names=band_names(bare) or band_names(names) or image.band_names,
        calibration=calibration(file.scales[:n_bands], file.offsets[:n_bands]) or image.calibration,
    )


def _nodata_of(file: DatasetReader, source: Source) -> tuple[float | None, ...]:
    untagged = file.nodatavals == (None,) and _SENTINEL_BAND.search(source.name)
    return (0,) if untagged else nodata_in(file)


def nodata_in(file: DatasetReader) -> tuple[float | None, ...]:
    """Each band's nodata value. NODATA_VALUES overrules them: it is a mask, of pixels that match in all."""
    is_overruled = {flag.name for flag in file.mask_flag_enums[0]} == {"per_dataset", "nodata"}
    return (None,) * file.count if is_overruled else tuple(file.nodatavals)


def import_rasterio(name: str) -> ModuleType:
    return require("rasterio", "geo", f"{name} is a map or a satellite scene. Reading it")


def on_ground(image: Image, ground: Ground) -> Image:
    """Set the place, and the pixel size that follows from it."""
    if not (grid := ground.transform):
        return replace(image, place=ground)
    unit = ground.crs.units_factor[0] if ground.crs else None
    spacing = (math.hypot(grid.b, grid.e), math.hypot(grid.a, grid.d))
    return replace(image, place=ground, spacing=spacing, unit="m" if unit in ("metre", "meter") else unit)


@contextmanager
def quietly(rasterio: ModuleType) -> Iterator[None]:
    """A raster need not be on a map, so rasterio's warning about that is noise."""
    with _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        yield


@contextmanager
def opened(source: Source, **options: bool) -> Iterator[DatasetReader]:
    rasterio = import_rasterio(source.name)
    settings = _GDAL_OPTIONS | (_LOCAL_OPTIONS if source.drivers else {})
    settings |= {"GDAL_NETCDF_BOTTOMUP": "NO"} if source.top_down else {}
    with decoding(source.name), rasterio.Env(**settings, **options), ExitStack() as stack:
        with quietly(rasterio):
            if isinstance(source.file, bytes):
                file = stack.enter_context(rasterio.MemoryFile(source.file)).open()
            elif source.drivers:  # `rasterio.open` takes only one driver.
                file = rasterio.io.DatasetReader(source.dataset or source.file, driver=list(source.drivers))
            else:
                file = rasterio.open(source.file)
        yield stack.enter_context(file)


def _one_raster(source: Source) -> tuple[Source, int]:
    """The page to read, and how many there are. Each may lie elsewhere, so they are not frames."""
    with opened(source) as file:
        pages = file.subdatasets
    index = source.choose_page(len(pages) or 1, "maps")
    if index and isinstance(source.file, bytes):
        raise FileError(
            f"Only the first page of a map can be read from a pipe. Save {source.name} as a file."
        )
    return replace(source, file=Path(pages[index])) if index else source, len(pages)


def _has_plain_tiles(file: DatasetReader) -> bool:
    """Strips do not count: read directly, those of a file that is cut off give no error."""
    is_tiled = file.driver == "GTiff" and file.block_shapes[0][1] != file.width
    return is_tiled and not file.compression and file.profile.get("interleave") == "pixel"


def _tile_shape(source: Source, file: DatasetReader, dtype: np.dtype) -> tuple[int, int]:
    height, width = file.shape if file.driver in _TEXT_DRIVERS else file.block_shapes[0]
    if file.driver == "VRT" and len(file.files) > 1 and Path(file.files[1]).is_file():
        with opened(replace(source, file=Path(file.files[1]))) as part:
            height, width = part.block_shapes[0]
    source.check_size(height, width)
    # A window that skips GDAL's cache is held once instead of twice.
    least = _LEAST_READ_BYTES * (2 if _has_plain_tiles(file) else 1)
    count = max(1, least // (height * width * file.count * dtype.itemsize))
    across = min(count, -(-file.width // width))
    return min(height * (count // across), file.height), min(width * across, file.width)


def _check_raw_size(file: DatasetReader, dtype: np.dtype) -> None:
    """GDAL would fill in the rest of a short ENVI file with zeros."""
    header = file.tags(ns="ENVI")
    needed = int(header.get("header_offset", 0)) + file.count * math.prod(file.shape) * dtype.itemsize
    if header.get("file_compression") != "1" and Path(file.name).stat().st_size < needed:
        raise EOFError("it is shorter than its header says")


def _bounds(window: Window) -> tuple[tuple[int, int], ...]:
    return tuple((part.start, part.stop) for part in window)


def valid_pixels(source: Source, file: DatasetReader, with_nodata: bool = False) -> Lazy | None:
    """GDAL's mask, unless it only repeats the alpha band, or each band's nodata value."""
    kinds = {band: {flag.name for flag in flags} for band, flags in enumerate(file.mask_flag_enums, 1)}
    bands = [
        band
        for band, kind in kinds.items()
        if not kind & {"all_valid", "alpha"} and (with_nodata or kind != {"nodata"})
    ]
    if not bands:
        return None
    bands = bands[:1] if "per_dataset" in kinds[bands[0]] else bands
    tiles = _tile_shape(source, file, np.result_type(*file.dtypes))
    return Lazy(file.shape, np.dtype(bool), tiles, partial(_read_valid, source, bands))


def _read_valid(source: Source, bands: list[int], window: Window) -> np.ndarray:
    with opened(source) as file:
        return file.read_masks(bands, window=_bounds(window)).all(axis=0)


def ground_in(file: DatasetReader) -> Ground | None:
    points, points_crs = file.gcps
    transform = None if file.transform.is_identity else file.transform
    if not (transform or file.crs or points or file.rpcs):
        return None
    return Ground(file.crs or points_crs, transform, points or None, file.rpcs)


def _holds_opacity(image: Image) -> bool:
    """Writers tag any fourth band as alpha. Real opacity is mostly full wherever it is not 0."""
    last = replace(image, data=take_channels(image.data, [-1]))
    seen = list(islice((values[values != 0] for values in probes(last) if values.any()), _ALPHA_PROBES))
    values = np.concatenate(seen) if seen else np.array([255])
    if np.isin(values, (1, 255, 0x7FFF, 0xFFFF)).mean() >= 0.5:
        return True
    warnings.warn(
        f"The last band of {image.name} is tagged as alpha but holds measurements, so it is used as a band. "
        "If it is opacity, pass alpha=True (--alpha).",
        PixclustWarning,
        stacklevel=2,
    )
    return False


def _in_table_colors(image: Image, colormap: dict[int, tuple[int, ...]]) -> Image:
    """GDAL makes the entry for nodata transparent."""
    table = np.array([colormap[index] for index in range(len(colormap))], np.uint8)
    data = mapped(image.data, 2, partial(_look_up, table))
    shown = replace(
        image, data=data, picture=True, alpha=True, nodata=None, band_names=None, calibration=None
    )
    return replace(shown, color_table=partial(_color_table, image.data, table))


def _color_table(indices: Raster, table: np.ndarray) -> ColorTable:
    return ColorTable(load(indices, 2)[..., 0], table)


def _look_up(table: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return table.take(pixels[..., 0], axis=0, mode="clip")
