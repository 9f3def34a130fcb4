"""The area or volume that pixels cover. On a map that is ground area, which differs from place to place."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pixclust.image.image import Image, Window
from pixclust.image.places import Coordinates, Ground, ground_of, pixel_area

if TYPE_CHECKING:
    from rasterio.crs import CRS

#: A grid whose pixels are all this close to their size on the map is given that size, so that areas in UTM
#: and in equal-area projections agree with a GIS's. The price is an error of at most this fraction.
_TRUE_TO_SCALE = 0.005

#: Points along each side of the grid at which that is checked.
_PROBES = 9

#: Points along each side at which other grids are measured. Interpolating between them is off by about 0.1%
#: on a map of the whole world.
_NODES = 128

#: A pixel's area is measured on a parallelogram of this fraction of the distance between those points.
_STEP = 1 / 16

_LATITUDES, _LONGITUDES = ("lat", "latitude"), ("lon", "longitude")

#: From (rows, columns), in pixels from the top left corner, to (longitudes, latitudes) in radians.
_Locate = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _Ellipsoid(NamedTuple):
    """The equatorial and polar radii in meters. The default is WGS 84."""

    major: float = 6378137.0
    minor: float = 6356752.314245

    def points(self, longitudes: np.ndarray, latitudes: np.ndarray) -> np.ndarray:
        """(..., 3) geocentric coordinates."""
        reduced = np.arctan2(self.minor * np.sin(latitudes), self.major * np.cos(latitudes))
        from_axis = self.major * np.cos(reduced)
        return np.stack(
            [from_axis * np.cos(longitudes), from_axis * np.sin(longitudes), self.minor * np.sin(reduced)], -1
        )


@dataclass(frozen=True, eq=False)
class PixelAreas:
    """The area of each pixel, or the volume of each voxel.

    Attributes:
        unit: such as "m^2".
        largest: that of the largest pixel.
        relative: where pixels differ, their areas as fractions of `largest` at the centers of equal cells
            that cover `shape`. None if all are equal.
    """

    unit: str
    largest: float
    relative: np.ndarray | None = None
    shape: tuple[int, ...] = ()

    def fractions(self, window: Window) -> np.ndarray:
        """(rows, columns): `relative`, interpolated for each pixel along the last two axes of `window`."""
        assert self.relative is not None
        values = self.relative
        for part, length in zip(window[-2:], self.shape, strict=True):
            n_cells = len(values)
            at = (np.arange(part.start, part.stop) + 0.5) * n_cells / length - 0.5
            before = np.floor(at).clip(0, max(n_cells - 2, 0)).astype(int)
            slope = values[np.minimum(before + 1, n_cells - 1)] - values[before]
            values = (values[before] + slope * (at - before)[:, None]).T
        return np.maximum(values, 0)


def pixel_areas(image: Image) -> PixelAreas | None:
    """The areas of the image's pixels; None if their size is not known."""
    ground, shape = ground_of(image), image.shape[-2:]
    if len(image.shape) - image.frames == 2:
        if ground and (located := _locate_on_map(ground)):
            from rasterio._err import CPLE_BaseError

            try:
                return _on_ellipsoid(*located, shape, _map_area(ground))
            except CPLE_BaseError:  # Control points or RPCs that do not span a plane.
                return None
        if ground and (area := _map_area(ground)):
            return PixelAreas("m^2", area)
        if (
            isinstance(image.place, Coordinates)
            and image.spacing
            and (locate := _locate_by_name(image.place))
        ):
            return _on_ellipsoid(locate, _Ellipsoid(), shape, None)
    nominal = pixel_area(image)
    return nominal and PixelAreas(nominal[1], nominal[0])


def _map_area(ground: Ground) -> float | None:
    """A pixel's square meters in the plane of the map, if that is measured in lengths."""
    if not (ground.crs and ground.transform) or ground.crs.is_geographic:
        return None
    return float(abs(ground.transform.determinant) * ground.crs.units_factor[1] ** 2)


def _on_ellipsoid(
    locate: _Locate, ellipsoid: _Ellipsoid, shape: tuple[int, ...], nominal: float | None
) -> PixelAreas | None:
    measure = partial(_measured, locate, ellipsoid, shape)
    if nominal:
        probed = measure((_PROBES, _PROBES))
        if not (abs(probed / nominal - 1) > _TRUE_TO_SCALE).any():
            return PixelAreas("m^2", nominal)
    # Along a short side each pixel is measured at several points, since it may span many degrees.
    cells = [min(length, _NODES) for length in shape]
    down, across = (-(-_NODES // count) for count in cells)
    areas = _filled(measure((cells[0] * down, cells[1] * across)))
    areas = areas.reshape(cells[0], down, cells[1], across).mean(axis=(1, 3))
    largest = float(areas.max())
    return PixelAreas("m^2", largest, areas / largest, shape) if largest > 0 else None


def _measured(
    locate: _Locate, ellipsoid: _Ellipsoid, shape: tuple[int, ...], cells: tuple[int, int]
) -> np.ndarray:
    """A pixel's square meters at the center of each cell; NaN where the map shows no ground."""
    height, width = np.divide(shape, cells)
    rows, columns = (np.indices(cells) + 0.5) * [[[height]], [[width]]]
    down, across = height * _STEP / 2, width * _STEP / 2
    sides = np.array([(-down, 0), (down, 0), (0, -across), (0, across)])
    located = locate((rows + sides[:, :1, None]).ravel(), (columns + sides[:, 1:, None]).ravel())
    located = np.where(np.isfinite(located), located, np.nan)
    top, bottom, left, right = ellipsoid.points(*located).reshape(4, *cells, 3)
    return np.linalg.norm(np.cross(bottom - top, right - left), axis=-1) / (4 * down * across)


def _filled(areas: np.ndarray) -> np.ndarray:
    """Give the cells that show no ground the area of the nearest that does, in their row or else column."""
    for lines in (areas, areas.T):
        for line in lines:
            if len(known := np.flatnonzero(np.isfinite(line))):
                line[:] = np.interp(np.arange(len(line)), known, line[known])
    return areas


def _locate_by_name(place: Coordinates) -> _Locate | None:
    """For a DataArray that has no CRS, but evenly spaced degrees of latitude and longitude."""
    names = [str(dim).lower() for dim in place.dims[-2:]]
    order = 1 if names[0] in _LONGITUDES else -1
    if names[::order][0] not in _LONGITUDES or names[::order][1] not in _LATITUDES:
        return None
    degrees = [place.coords[dim].values.astype(float) for dim in place.dims[-2:]]

    def locate(*positions: np.ndarray) -> np.ndarray:
        along = [
            known[0] + (at - 0.5) * np.diff(known).mean()
            for known, at in zip(degrees, positions, strict=True)
        ]
        return np.radians(along[::order])

    return locate


def _locate_on_map(ground: Ground) -> tuple[_Locate, _Ellipsoid] | None:
    """None if the CRS is missing or is not tied to a planet, as a building site's is not."""
    import rasterio

    model = ground.transform or ground.gcps or ground.rpcs
    crs = rasterio.CRS.from_epsg(4326) if model is not None and model is ground.rpcs else ground.crs
    if not (model and crs):
        return None
    base = crs.to_dict(projjson=True)
    while inner := base.get("source_crs") or base.get("base_crs") or base.get("components", [None])[0]:
        base = inner
    if not (ellipsoid := (base.get("datum") or base.get("datum_ensemble", {})).get("ellipsoid")):
        return None
    geographic = rasterio.CRS.from_dict(base)

    def locate(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        # By default GDAL inverts RPCs only to a tenth of a pixel.
        options = (
            {"RPC_PIXEL_ERROR_THRESHOLD": 1e-6, "RPC_MAX_ITERATIONS": 50} if model is ground.rpcs else {}
        )
        height = ground.rpcs.height_off if ground.rpcs and options else 0
        points = np.array(rasterio.transform.xy(model, rows, columns, height, offset="ul", **options))
        return reprojected(points, crs, geographic) * geographic.units_factor[1]

    return locate, _radii(ellipsoid)


def reprojected(points: np.ndarray, crs: CRS, target: CRS) -> np.ndarray:
    """(2, n) points in the `target` CRS, and not finite where they are off the planet."""
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    try:
        return np.array(transform(crs, target, *points))
    except CPLE_BaseError:  # One such point may fail the whole call.
        if points.shape[1] == 1:
            return np.full((2, 1), math.nan)
        return np.hstack([reprojected(half, crs, target) for half in np.array_split(points, 2, axis=1)])


def _radii(ellipsoid: dict[str, Any]) -> _Ellipsoid:
    """From the three ways in which PROJJSON describes an ellipsoid."""
    major = _meters(ellipsoid.get("radius") or ellipsoid["semi_major_axis"])
    if "semi_minor_axis" in ellipsoid:
        return _Ellipsoid(major, _meters(ellipsoid["semi_minor_axis"]))
    return _Ellipsoid(major, major * (1 - 1 / (ellipsoid.get("inverse_flattening") or math.inf)))


def _meters(length: float | dict[str, Any]) -> float:
    return length["value"] * length["unit"]["conversion_factor"] if isinstance(length, dict) else length
