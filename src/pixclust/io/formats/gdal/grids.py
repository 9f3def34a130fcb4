"""Any other raster that GDAL opens from local files, such as netCDF, GRIB, and ASCII and SAGA grids."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from pixclust.errors import FileError, MissingExtraError, PixclustWarning
from pixclust.image.image import Image
from pixclust.image.places import ground_of
from pixclust.image.selection import one_of_many, page_index
from pixclust.io.formats.gdal import maps
from pixclust.io.formats.table import GRID_SUFFIXES
from pixclust.io.source import Source
from pixclust.io.stacking import stacked

#: Drivers for files that describe a service or a database, or that list other data sets, which may be remote.
_NOT_LOCAL = frozenset(
    {"DAAS", "EEDA", "EEDAI", "GeoRaster", "HTTP", "JPIPKAK", "NGW", "OGCAPI", "PLMOSAIC", "PLSCENES"}
    | {"PostGISRaster", "WCS", "WMS", "WMTS"}
    | {"DERIVED", "GDALG", "GTI", "KMLSUPEROVERLAY", "MAP", "MRF", "STACIT", "STACTA", "VRT"}
)

#: The attributes by which a netCDF variable names others that hold positions, and not measurements.
_REFERENCES = ("#coordinates", "#bounds", "#climatology")

#: The ways in which CF spells the unit of longitude.
_DEGREES_EAST = {"degrees_east", "degree_east", "degrees_E", "degree_E", "degreesE", "degreeE"}


def read_grid(source: Source) -> Image:
    """The variables that share the largest grid become bands. `page` picks one variable instead."""
    source = _with_driver(source)
    with maps.opened(source) as file:
        listed = file.tags(ns="SUBDATASETS")
    names = [listed[f"SUBDATASET_{number}_NAME"] for number in range(1, len(listed) // 2 + 1)]
    sources = [replace(source, dataset=name) for name in names] or [source]
    variables, n_bytes = {}, 0
    positions: set[str] = set()
    for each in sources:
        with maps.opened(each) as file:
            name = each.dataset.rpartition(":")[2].strip('"/') if each.dataset else ""
            name = name or (file.tags(1).get("NETCDF_VARNAME", "") if file.count else "")
            variables[name] = each, (file.height * file.width, file.shape, file.transform[:6])
            if file.driver == "netCDF":
                n_bytes += file.height * file.width * sum(np.dtype(dtype).itemsize for dtype in file.dtypes)
            for key, value in file.tags().items():
                positions.update(value.split() if key.endswith(_REFERENCES) else ())
    _check_classic_size(source, n_bytes)
    measured = [name for name in variables if name not in positions] or list(variables)
    if source.page is not None:
        name = measured[page_index(source.page, len(measured), source.name)]
        return one_of_many(_variable(variables[name][0], name), len(measured), "variables")

    largest = max((variables[name][1] for name in measured), key=lambda grid: grid[0])
    kept = [name for name in measured if variables[name][1] == largest]
    if others := [f"{name} ({page})" for page, name in enumerate(measured, 1) if name not in kept]:
        message = (
            f"{source.name}: left out {', '.join(others)}, on other grids. Choose one with page= (--page)."
        )
        warnings.warn(message, PixclustWarning, stacklevel=2)
    images = [_variable(variables[name][0], name) for name in kept]
    image = images[0] if len(images) == 1 else stacked(images, "bands", lambda image: cast("Image", image))
    return replace(image, name=source.name, omitted=(*image.omitted, *(f"its {name}" for name in others)))


def _with_driver(source: Source) -> Source:
    """The source, to be opened only by the local driver that knows it."""
    assert isinstance(source.file, Path)
    is_expected = source.file.suffix.lower() in GRID_SUFFIXES
    try:
        with maps.import_rasterio(source.name).Env() as gdal:
            drivers = tuple(name for name in gdal.drivers() if name not in _NOT_LOCAL)
        with maps.opened(replace(source, drivers=drivers)) as file:
            return replace(source, drivers=(file.driver,))
    except (MissingExtraError, FileError) as error:
        if is_expected and isinstance(error, MissingExtraError):
            raise
        raise FileError(f"{source.name} is not an image, or not in a format that pixclust reads.") from error


def _check_classic_size(source: Source, n_bytes: int) -> None:
    """Classic netCDF is not compressed, and its library would fill in the rest of a short file with zeros."""
    with source.open() as stream:
        if stream.read(3) == b"CDF" and stream.seek(0, os.SEEK_END) < n_bytes:
            raise EOFError("it is shorter than its header says")


def _variable(source: Source, name: str) -> Image:
    """GDAL makes a band of each step along a variable's other dimensions, such as time."""
    image = maps.read_raster(source)
    if not image.place:  # GDAL would turn it upside down, and the labels would not line up with its array.
        image = maps.read_raster(replace(source, top_down=True))
    if name and not image.band_names and not image.picture:
        steps = [f"{name}_{step}" for step in range(1, image.n_bands + 1)]
        image = replace(image, band_names=tuple(steps) if len(steps) > 1 else (name,))
    ground = ground_of(image)
    if not (ground and ground.transform) or ground.crs:
        return image
    # Most netCDF files in longitude and latitude name no datum.
    with maps.opened(source) as file:
        has_degrees = any(
            key.endswith("#units") and value in _DEGREES_EAST for key, value in file.tags().items()
        )
        in_degrees = has_degrees and not file.tags(ns="GEOLOCATION")
    wgs84 = maps.import_rasterio(source.name).CRS.from_epsg(4326)
    return maps.on_ground(image, replace(ground, crs=wgs84)) if in_degrees else image
