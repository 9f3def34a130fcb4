"""Polygons on a map, written through pyogrio: GeoPackage, and GeoJSON as RFC 7946 has it."""

import math
import shutil
import struct
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from pixclust.errors import DataError, FileError, require
from pixclust.image.areas import pixel_areas
from pixclust.image.image import Image
from pixclust.image.places import GRID_TOLERANCE, Ground, ground_of
from pixclust.io.formats.vector.features import Features

if TYPE_CHECKING:
    from rasterio.crs import CRS

#: The Earth's mean radius, in meters.
_RADIUS = 6_371_000

#: A straight edge of length L bends by about L² tan(latitude) / (8 R) in longitude and latitude. With L² at
#: most this many times R and the side of a pixel, that is under a twentieth of a pixel up to 84 degrees.
_BEND = 0.04

#: The decimals of a degree that keep a vertex to a thousandth of a pixel, if pixels are a meter wide.
_DECIMALS = 8

#: What WKB starts with: little-endian order, a type, and the number of parts.
_WKB_HEAD = struct.Struct("<BII")
_POLYGON, _MULTIPOLYGON = 3, 6


def is_placed(like: Image) -> bool:
    """Whether each pixel has map coordinates."""
    ground = ground_of(like)
    return bool(ground and (ground.transform or ground.gcps or ground.rpcs))


def check_place(format: str, like: Image) -> None:
    """Refuse an image whose polygons cannot be put where `format` needs them."""
    ground = ground_of(like)
    if format == "gpkg" and not is_placed(like):
        raise DataError(
            f"{like.name} is not on a map, which .gpkg needs. Save as .geojson or .svg, in pixels."
        )
    if format == "svg" or not (ground and is_placed(like)):
        return
    _pyogrio()
    crs = _crs_of(ground)
    if format == "geojson" and not (crs and (crs.is_geographic or crs.is_projected)):
        raise DataError(
            f"{like.name} has no CRS that gives longitude and latitude, which GeoJSON needs. Save as .gpkg."
        )
    if format == "geojson" and _surrounds_a_pole(ground, like):
        raise DataError(
            f"{like.name} surrounds a pole, where polygons in longitude and latitude overlap. Save as .gpkg."
        )


def longest_edge(format: str, like: Image) -> int | None:
    """The most pixels between vertices, if straight edges will be bent on their way into `format`."""
    ground = ground_of(like)
    if format == "svg" or not (ground and is_placed(like)) or (format == "gpkg" and ground.transform):
        return None
    return max(1, int(math.sqrt(_BEND * _RADIUS / _pixel_meters(like))))


def write_geopackage(stream: BinaryIO, features: Features) -> None:
    from pixclust.io.formats.vector.qgis_style import style_table

    layer = "classes" if features.legend else "regions"
    with _file_for(stream, "polygons.gpkg") as path:
        # Older versions of QGIS warn of any later version of the format.
        _write_layer(path, features, layer=layer, dataset_options={"VERSION": "1.3"})
        styles = style_table(layer, features.legend)
        values = [np.array([value], object if isinstance(value, str) else None) for value in styles.values()]
        _pyogrio().raw.write(path, None, values, list(styles), layer="layer_styles")


def write_rfc7946(stream: BinaryIO, features: Features) -> None:
    """GDAL reprojects to WGS 84, turns exteriors counterclockwise, and cuts polygons at the antimeridian."""
    decimals = _DECIMALS - math.floor(math.log10(_pixel_meters(features.like)))
    options = {"RFC7946": "YES", "WRITE_NAME": "NO", "COORDINATE_PRECISION": str(decimals)}
    with _file_for(stream, "polygons.geojson") as path:
        _write_layer(path, features, layer_options=options)


def _surrounds_a_pole(ground: Ground, like: Image) -> bool:
    from rasterio._err import CPLE_BaseError
    from rasterio.transform import rowcol
    from rasterio.warp import transform

    for latitude in (-90, 90) if ground.transform and ground.crs and ground.crs.is_projected else ():
        with suppress(CPLE_BaseError), np.errstate(invalid="ignore"):  # Many projections cannot show a pole.
            pole = transform("EPSG:4326", ground.crs, [0], [latitude])
            position = np.ravel(rowcol(ground.transform, *pole, op=float))
            if ((position > GRID_TOLERANCE) & (position < np.array(like.shape[-2:]) - GRID_TOLERANCE)).all():
                return True
    return False


def _pyogrio() -> ModuleType:
    return require("pyogrio", "geo", "Saving the polygons of a map")


def _pixel_meters(like: Image) -> float:
    """The side of the largest pixel; 1 if that is not known."""
    areas = pixel_areas(like)
    return math.sqrt(areas.largest) if areas and areas.unit == "m^2" else 1


def _crs_of(ground: Ground) -> "CRS | None":
    from rasterio.crs import CRS

    return ground.crs if ground.transform or ground.gcps else CRS.from_epsg(4326)


@contextmanager
def _file_for(stream: BinaryIO, name: str) -> Iterator[Path]:
    """A path for GDAL to write to, which is then copied to `stream`."""
    errors = _pyogrio().errors
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield (path := Path(folder, name))
        except (errors.DataSourceError, errors.DataLayerError) as error:
            raise FileError(
                f"Cannot write the polygons: {' '.join(str(error).split()).rstrip('.')}."
            ) from error
        with path.open("rb") as file:
            shutil.copyfileobj(file, stream)


def _write_layer(path: Path, features: Features, **options: object) -> None:
    ground = ground_of(features.like)
    assert ground
    crs, is_multi = _crs_of(ground), not features.legend
    corner, right, below = _on_map(ground, np.array([(0, 0), (1, 0), (0, 1)]))
    # Exteriors are to run counterclockwise, and a map whose y runs up is the mirror image of its pixels.
    direction = 1 if np.linalg.det([right - corner, below - corner]) > 0 else -1
    placed = features._replace(points=_on_map(ground, features.points))
    geometry = np.array([_wkb(shape, direction, is_multi) for shape in placed.shapes()], object)
    with nullcontext() if crs else _without_crs():
        _pyogrio().raw.write(
            path,
            geometry,
            list(features.columns.values()),
            list(features.columns),
            geometry_type="MultiPolygon" if is_multi else "Polygon",
            crs=crs.to_wkt(version="WKT2_2019") if crs else None,
            **options,
        )


@contextmanager
def _without_crs() -> Iterator[None]:
    """A map need not have a CRS. `quietly` restores the filters, and keeps other threads from mixing them."""
    import rasterio

    from pixclust.io.formats.gdal.maps import quietly

    with quietly(rasterio):
        warnings.filterwarnings("ignore", "'crs' was not provided")
        yield


def _on_map(ground: Ground, points: np.ndarray) -> np.ndarray:
    """The (n, 2) little-endian map coordinates of pixel corners."""
    x, y = points.T
    if grid := ground.transform:
        x, y = grid.a * x + grid.b * y + grid.c, grid.d * x + grid.e * y + grid.f
    elif len(points):
        from rasterio.transform import xy

        # By default GDAL inverts RPCs only to a tenth of a pixel.
        options = {} if ground.gcps else {"RPC_PIXEL_ERROR_THRESHOLD": 1e-6, "RPC_MAX_ITERATIONS": 50}
        height = ground.rpcs.height_off if ground.rpcs and options else 0
        x, y = xy(ground.gcps or ground.rpcs, y, x, height, offset="ul", **options)
    return np.stack([x, y], axis=1, dtype="<f8")


def _wkb(shape: list[list[np.ndarray]], direction: int, is_multi: bool) -> bytes:
    parts = [_WKB_HEAD.pack(1, _MULTIPOLYGON, len(shape))] if is_multi else []
    for polygon in shape:
        parts.append(_WKB_HEAD.pack(1, _POLYGON, len(polygon)))
        for ring in polygon:
            parts += len(ring).to_bytes(4, "little"), ring[::direction].tobytes()
    return b"".join(parts)
