"""Where a DataArray lies on a map, and what rioxarray left behind in the file that it opened."""

from __future__ import annotations

import json
import os
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pixclust.errors import PixclustWarning
from pixclust.image.image import Image, Raster, Window
from pixclust.image.places import GRID_TOLERANCE, Ground
from pixclust.image.rasters import Lazy, load
from pixclust.image.selection import nodata_values
from pixclust.io.files.stamps import Stamp, Stamped
from pixclust.io.formats.gdal import maps
from pixclust.io.source import Source

if TYPE_CHECKING:
    from collections.abc import Hashable
    from types import ModuleType

    from affine import Affine
    from rasterio.control import GroundControlPoint
    from rasterio.io import DatasetReader
    from xarray import DataArray, Variable

_NORTH_DIMS = {"y", "lat", "latitude"}


def on_map(
    image: Image, array: DataArray, bands: list, attrs: dict[str, Any], sizes: dict[Hashable, int]
) -> tuple[Image, Ground | None]:
    """The image with its pixel size and masks, and its place if it has one."""
    coords = {key: coord.variable for key, coord in array.coords.items()}
    ground = _ground(attrs, sizes, coords, image.name)
    image, ground = _with_source_file(image, ground, array, bands)
    # rioxarray gives a file that has no grid the identity, and so coordinates that only count pixels.
    if not ground.crs and list(map(float, attrs.get("GeoTransform", "").split())) == [0, 1, 0, 0, 0, 1]:
        ground = replace(ground, transform=None)
    if not any(vars(ground).values()):
        return image, None
    return maps.on_ground(image, ground) if len(image.shape) - image.frames == 2 else image, ground


def _ground(
    attrs: dict[str, Any], sizes: dict[Hashable, int], coords: dict[Hashable, Variable], name: str
) -> Ground:
    """The place that a grid mapping's `attrs` give to the two dimensions in `sizes`."""
    rasterio = maps.import_rasterio(name)
    wkt = attrs.get("crs_wkt") or attrs.get("spatial_ref")
    crs = rasterio.CRS.from_wkt(wkt) if wkt else None
    numbers = [float(number) for number in attrs.get("GeoTransform", "").split()]
    stored = rasterio.Affine.from_gdal(*numbers) if numbers else None
    if "gcps" in attrs and (stored is None or stored.is_identity):
        collection = json.loads(attrs["gcps"]) if isinstance(attrs["gcps"], str) else attrs["gcps"]
        return Ground(crs, None, [_control_point(rasterio, point) for point in collection["features"]])
    return Ground(crs, _grid(rasterio, stored, sizes, coords))


def _control_point(rasterio: ModuleType, feature: dict[str, Any]) -> GroundControlPoint:
    about = feature["properties"]
    position = feature["geometry"]["coordinates"]
    return rasterio.control.GroundControlPoint(about["row"], about["col"], *position, id=about["id"])


def _grid(
    rasterio: ModuleType, stored: Affine | None, sizes: dict[Hashable, int], coords: dict[Hashable, Variable]
) -> Affine | None:
    """The coordinates decide the grid, since slicing an array leaves its stored transform behind."""
    dims = list(sizes)
    is_turned = str(dims[1]).lower() in _NORTH_DIMS
    is_rotated = stored is not None and (stored.b or stored.d) and {"xc", "yc"} <= set(coords)
    names = ["xc", "yc"] if is_rotated else dims if is_turned else dims[::-1]
    if not all(name in coords and coords[name].dtype.kind in "iuf" for name in names):
        return stored
    x, y = (coords[name].set_dims(sizes).values for name in names)
    first = np.array([x[0, 0], y[0, 0]], float)
    steps = []
    for axis, line in enumerate([np.array([x[:, 0], y[:, 0]], float), np.array([x[0], y[0]], float)]):
        if line.shape[1] > 1:
            step = (line[:, -1] - first) / (line.shape[1] - 1)
            if np.abs(np.diff(line) - step[:, None]).max() >= GRID_TOLERANCE * np.hypot(*step):
                return None
        elif stored is None:
            return None
        else:
            step = np.array(stored.column_vectors[axis == is_turned])
        steps.append(step)
    down, across = steps
    corner = first - (down + across) / 2
    return rasterio.Affine(*np.column_stack([across, down, corner]).ravel().tolist())


def _with_source_file(image: Image, ground: Ground, array: DataArray, bands: list) -> tuple[Image, Ground]:
    """Add each band's nodata, the mask and the sensor's model, none of which rioxarray passes on."""
    path = array.encoding.get("source", "")
    if "rasterio_dtype" not in array.encoding or not os.path.isfile(path):  # noqa: PTH113  It may be a URL.
        return image, ground
    source = Source(image.name, absolute := Path(path).absolute())
    with maps.opened(source) as file:
        if ground.gcps and file.gcps[0] and file.shape != image.shape[-2:]:
            message = (
                f"{image.name} was cut from {path}, so its control points no longer fit and are left out."
            )
            warnings.warn(message, PixclustWarning, stacklevel=2)
            return image, Ground(None, None)
        lines = _lines_in(file, ground, image.shape[-2:])
        if lines and file.rpcs and all((np.diff(line) == 1).all() for line in lines):
            rpcs = file.rpcs.to_dict()
            rpcs["line_off"] -= float(lines[0][0])
            rpcs["samp_off"] -= float(lines[1][0])
            ground = replace(ground, rpcs=type(file.rpcs)(**rpcs))
        if (
            image.dtype != file.dtypes[0] or "dtype" in array.encoding
        ):  # With masked=True, NaN stands for both.
            return image, ground
        is_tag_kept = (image.nodata or [None])[0] == (nodata_values([file.nodata], image.dtype) or [None])[0]
        if is_tag_kept and bands and set(bands) <= set(file.indexes):
            tags = maps.nodata_in(file)
            image = replace(image, nodata=nodata_values([tags[int(band) - 1] for band in bands], image.dtype))
        valid = maps.valid_pixels(source, file)
    if valid is not None and lines and len(image.shape) == 2 and image.valid is None:
        fetch = partial(_take_lines, Stamped(valid, Stamp.of(absolute)), lines[0], lines[1])
        part = Lazy(image.shape, valid.dtype, None, fetch)
        image = replace(image, valid=load(part, 2) if isinstance(image.data, np.ndarray) else part)
    return image, ground


def _lines_in(file: DatasetReader, ground: Ground, shape: tuple[int, ...]) -> list[np.ndarray] | None:
    """The rows and columns of the file that the array holds, or None if it was resampled or transposed."""
    if ground.transform is None:
        return [np.arange(length) for length in shape] if ground.gcps and shape == file.shape else None
    grids = (np.reshape(grid[:], (3, 3)) for grid in (file.transform, ground.transform))
    (across, skew, left), (shear, down, top), _ = np.linalg.solve(*grids)
    if (file.crs and file.crs != ground.crs) or max(abs(skew), abs(shear)) * max(shape) > GRID_TOLERANCE:
        return None
    exact = [
        top + down * (np.arange(shape[0]) + 0.5) - 0.5,
        left + across * (np.arange(shape[1]) + 0.5) - 0.5,
    ]
    lines = [line.round().astype(int) for line in exact]
    fits = (
        np.abs(line - position).max() < GRID_TOLERANCE and line.min() >= 0 and line.max() < length
        for line, position, length in zip(lines, exact, file.shape, strict=True)
    )
    return lines if all(fits) else None


def _take_lines(raster: Raster, rows: np.ndarray, columns: np.ndarray, window: Window) -> np.ndarray:
    lines = rows[window[0]], columns[window[1]]
    block = raster[tuple(slice(int(line.min()), int(line.max()) + 1) for line in lines)]
    return block[np.ix_(*(line - line.min() for line in lines))]
