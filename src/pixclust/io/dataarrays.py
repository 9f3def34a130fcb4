"""xarray in and out, with its coordinates and CRS."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pixclust.errors import OptionError
from pixclust.image.image import Image, Raster
from pixclust.image.places import Coordinates
from pixclust.image.rasters import for_user, is_sliceable
from pixclust.image.selection import nodata_values, probes
from pixclust.io.arrays import ChannelAxis, from_array
from pixclust.io.band_tags import band_names, calibration

if TYPE_CHECKING:
    from xarray import DataArray, Variable

_BAND_DIMS = {"band", "bands", "c", "channel", "channels", "rgb", "variable", "wavelength"}
_FRAME_DIMS = {"frame", "frames", "t", "time"}
_SPACE_DIMS = {"x", "lon", "longitude", "y", "lat", "latitude", "z", "depth"}

#: Where libraries and conventions keep the value of missing pixels, the most usual first.
_NODATA_ATTRS = ("_FillValue", "nodata", "missing_value", "nodatavals")


def from_xarray(array: DataArray, channel_axis: ChannelAxis) -> Image:
    """View a DataArray as an image. The names of its dimensions say which are bands and frames."""
    if not hasattr(array, "dtype"):
        raise OptionError('A Dataset is not one image. Pass one variable, or dataset.to_dataarray("band").')
    name = "the image" if array.name is None else str(array.name)
    if channel_axis == "auto":
        names = [str(dim).lower() for dim in array.dims]
        if bands := [axis for axis, dim in enumerate(names) if dim in _BAND_DIMS]:
            channel_axis = bands[0]
        elif set(names) <= _SPACE_DIMS | _FRAME_DIMS:
            channel_axis = None
    elif channel_axis in array.dims:
        channel_axis = array.dims.index(channel_axis)
    image = from_array(array.data if is_sliceable(array.data) else array.values, channel_axis, name)

    dims = list(array.dims)
    band_dim: Hashable = "band"  # Selecting one band leaves this coordinate behind, with one value.
    if len(dims) > len(image.shape):
        band_dim = dims.pop(channel_axis if isinstance(channel_axis, int) else -1)
    bands = np.ravel(array.coords[band_dim].values).tolist() if band_dim in array.coords else []
    bands = bands if len(bands) == image.n_bands else []
    image = _with_band_tags(image, array, bands)
    times = [axis for axis, dim in enumerate(dims) if str(dim).lower() in _FRAME_DIMS]
    if times and len(dims) > 2:
        dims.insert(0, dims.pop(times[0]))
        rasters: Any = (image.data, image.valid)
        data, valid = (None if part is None else np.moveaxis(part, times[0], 0) for part in rasters)
        image = replace(image, data=data, valid=valid, frames=True)  # type: ignore[arg-type]
    fill = next((array.attrs[key] for key in _NODATA_ATTRS if key in array.attrs), None)
    image = replace(image, nodata=nodata_values(_for_each_band(fill, bands, image.n_bands), image.dtype))

    coords = {key: coord.variable for key, coord in array.coords.items() if set(coord.dims) <= set(dims)}
    mappings = [key for key, coord in coords.items() if {"crs_wkt", "spatial_ref"} & set(coord.attrs)]
    mappings += [key for key, coord in coords.items() if "GeoTransform" in coord.attrs]
    mapping, ground = next(iter(mappings), None), None
    steps = [_step(coords.get(dim)) for dim in dims[image.frames :]]
    if mapping is not None:
        from pixclust.io.dataarray_maps import on_map

        sizes = {dim: array.sizes[dim] for dim in dims[-2:]}
        image, ground = on_map(image, array, bands, coords[mapping].attrs, sizes)
    if ground is None and all(steps):
        image = replace(image, spacing=tuple(map(abs, steps)), unit=coords[dims[-1]].attrs.get("units"))
    return replace(image, place=Coordinates(tuple(dims), coords, mapping, ground))


def labels_like(labels: Raster, image: Image, nodata: float | None, last_dim: str = "class") -> Any:
    """Give `labels` the coordinates and CRS of `image`, if that came from a DataArray.

    An axis beyond the image's shape, as memberships have, is called `last_dim`.
    """
    if not isinstance(place := image.place, Coordinates):
        return labels
    import xarray

    data = for_user(labels, len(image.shape))
    dims = (*place.dims, last_dim)[: len(labels.shape)]
    attrs = {} if nodata is None else {"_FillValue": labels.dtype.type(nodata)}
    result = xarray.DataArray(data, dims=dims, coords=place.coords, attrs=attrs)
    if place.grid_mapping is not None:
        result.encoding["grid_mapping"] = place.grid_mapping
    return result


def _with_band_tags(image: Image, array: DataArray, bands: list) -> Image:
    """Set the names and calibration. `bands` are the values of the bands' coordinate, if there is one."""
    attrs, n_bands = array.attrs, image.n_bands
    names = bands
    if not (bands and all(isinstance(band, str) for band in bands)):
        long_name = attrs.get("long_name", "")
        names = _for_each_band(long_name, bands, n_bands) if np.ndim(long_name) or n_bands == 1 else []
    scales = _for_each_band(attrs.get("scales", attrs.get("scale_factor", 1)), bands, n_bands)
    offsets = _for_each_band(attrs.get("offsets", attrs.get("add_offset", 0)), bands, n_bands)
    tagged = calibration(map(float, scales), map(float, offsets)) if scales and offsets else None
    return replace(
        image,
        band_names=band_names(name and str(name) for name in names),
        calibration=tagged if tagged and _is_as_stored(image, array) else None,
    )


def _for_each_band(attribute: Any, bands: list, n_bands: int) -> list[Any]:
    """An attribute's value for each band, or [] if that is not known.

    Selecting bands leaves the attributes as they were, but the coordinate keeps the file's band numbers.
    """
    if np.ndim(attribute) == 0:
        return [attribute] * n_bands
    if bands and all(isinstance(band, int) and 1 <= band <= len(attribute) for band in bands):
        return [attribute[band - 1] for band in bands]
    return list(attribute) if len(attribute) == n_bands else []


def _is_as_stored(image: Image, array: DataArray) -> bool:
    """Arithmetic may keep the attributes, but it drops the encoding, and a scale leaves fractions."""
    if image.dtype.kind != "f" or "source" in array.encoding:
        return True
    samples = (pixels[np.isfinite(pixels) & (pixels != 0)] for pixels in probes(image))
    return not np.any(next((values % 1 for values in samples if values.size), 0))


def _step(coord: Variable | None) -> float:
    """The distance between evenly spaced coordinates, or 0 if they are not that."""
    if coord is None or coord.dtype.kind not in "iuf" or coord.size < 2:
        return 0.0
    values = coord.values.astype(float)
    step = (values[-1] - values[0]) / (len(values) - 1)
    return float(step) if np.allclose(np.diff(values), step, rtol=0.01, atol=0) else 0.0
