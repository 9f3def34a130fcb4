"""Points, lines and polygons, burned into an image's grid."""

import json
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pixclust.errors import DataError, require
from pixclust.image.areas import reprojected
from pixclust.image.image import Image, Window, extent
from pixclust.image.places import ground_of
from pixclust.image.rasters import Lazy
from pixclust.io.formats.gdal.maps import quietly
from pixclust.io.source import decoding
from pixclust.marks.marks import Key, Marks, OffImageError, Shapes, as_key, sorted_keys

if TYPE_CHECKING:
    from rasterio.crs import CRS

#: Fields that GIS programs, QuPath and our own polygons add, and that never hold a class.
_BOOKKEEPING = {
    "id",
    "fid",
    "gml_id",
    "objectid",
    "objecttype",
    "color",
    "unit",
    "length_unit",
    "input",
    "measurements",
}

#: Beside text, or numbers that are named with one of these words, no other numbers can be the classes.
_CLASS_WORDS = ("class", "code", "label")

#: Shapes are moved by these fractions of a pixel. A border that two polygons share then passes through no
#: pixel's center, which GDAL would give to both.
_NUDGE = (1.1e-6, 1.7e-6)


def burned(shapes: Shapes, like: Image) -> Marks:
    """A polygon marks the pixels whose centers it covers. A point or a line marks those that it lies on."""
    name = os.fspath(shapes.path)
    for module in ("pyogrio", "shapely", "rasterio"):
        require(module, "geo", f"{name} is a vector file. Reading it")
    import shapely

    if len(like.shape) != 2:
        raise DataError(f"{like.name} is a volume, which flat shapes cannot mark. Give a volume of codes.")
    geometries, classes, crs = _read(shapes)
    geometries = shapely.transform(geometries, partial(_to_pixels, crs, like))
    keys = sorted_keys(set(classes), name)
    number_of = {key: number for number, key in enumerate(keys, 1)}
    numbers, bounds = np.array([number_of[key] for key in classes], np.uint16), shapely.bounds(geometries)
    height, width = like.shape
    near = _overlapping(bounds, (slice(0, height), slice(0, width)))
    if not near.any():
        cause = "Check its CRS" if ground_of(like) else "As that is not a map, the shapes must be in pixels"
        raise OffImageError(f"No shape of {name} lies on {like.name}. {cause}.")
    order = np.flatnonzero(near)[numbers[near].argsort(kind="stable")]
    burn = partial(_burn, geometries[order], bounds[order], numbers[order], keys, name)
    return Marks(Lazy(like.shape, np.dtype(np.uint16), None, burn), keys, name)


def _read(shapes: Shapes) -> tuple[np.ndarray, list[Key], "CRS | None"]:
    """The geometries that are not empty, the class of each, and their CRS."""
    import pyogrio
    import shapely
    from rasterio.crs import CRS

    name = os.fspath(shapes.path)
    with decoding(name):
        source = _for_gdal(name)
        layers = [layer for layer, kind in pyogrio.list_layers(source) if kind]
        if shapes.layer not in layers and (shapes.layer or len(layers) != 1):
            raise DataError(
                f"The layers of shapes in {name} are: {', '.join(layers) or 'none'}. "
                "Choose one with pixclust.Shapes(path, layer=...) (--layer)."
            )
        meta, _, stored, columns = pyogrio.raw.read(source, shapes.layer or layers[0], force_2d=True)
        geometries = shapely.from_wkb(stored)
    drawn = ~(shapely.is_missing(geometries) | shapely.is_empty(geometries))
    if not drawn.any():
        raise DataError(f"{name} has no shapes.")
    fields = {
        field: list(map(_key, column[drawn])) for field, column in zip(meta["fields"], columns, strict=True)
    }
    field = _class_field(fields, shapes.field, name)
    classes = [key for key in fields[field] if key is not None]
    if missing := len(fields[field]) - len(classes):
        raise DataError(f"{missing} of the shapes in {name} have no class in {field!r}. Fill or delete them.")
    return geometries[drawn], classes, CRS.from_user_input(meta["crs"]) if meta["crs"] else None


def _for_gdal(name: str) -> str | bytes:
    """The file's name; or, if it is a bare list of features as QuPath can export, a collection of those."""
    file = Path(name)
    file.stat()  # GDAL would take a name that is no file for a URL or a database.
    if name.lower().endswith("json") and (text := file.read_bytes()).lstrip().startswith(b"["):
        return b'{"type": "FeatureCollection", "name": "features", "features": %b}' % text
    return name


def _key(value: object) -> Key | None:
    """A field's value as a class; None if it is blank, or a number that is not whole."""
    if isinstance(value, str) and value.startswith("{"):  # QuPath's classification is an object.
        value = json.loads(value) if value.endswith("}") and '"' in value else value
    if isinstance(value, dict):
        value = value.get("name") or ": ".join(map(str, value.get("names") or ()))  # As in "Tumor: Positive".
    if isinstance(value, str):
        return as_key(value.strip()) if value.strip() else None
    return int(value) if isinstance(value, np.number | np.bool_) and float(value).is_integer() else None


def _class_field(fields: dict[str, list[Key | None]], wanted: str | None, name: str) -> str:
    """The field that was asked for, or else the only one that could hold the classes."""
    if (wanted or "classification") in fields:
        return wanted or "classification"
    filled = [
        field
        for field, keys in fields.items()
        if field.lower() not in _BOOKKEEPING and any(key is not None for key in keys)
    ]
    if not filled:  # A new shapefile of QGIS has only an id. If its values repeat, they are classes.
        filled = [field for field, keys in fields.items() if field == "id" and len(set(keys)) < len(keys)]
    texts = [field for field in filled if any(isinstance(key, str) for key in fields[field])]
    named = [field for field in filled if any(word in field.lower() for word in _CLASS_WORDS)]
    # Beside our own `class`, `code` holds the user's numbers.
    rivals = texts + sorted(named, key=lambda field: field != "code") or filled
    # A name and a code that group the shapes alike say the same.
    groupings = {tuple(_first_places(fields[field])) for field in rivals}
    if not wanted and len(groupings) == 1 and len(texts) <= 1 and (texts or named or len(filled) == 1):
        return rivals[0]
    problem = (
        f"{name} has no field {wanted!r}" if wanted else f"Cannot tell which field of {name} is the class"
    )
    raise DataError(
        f"{problem}. Its fields are: {', '.join(fields) or 'none'}. "
        "Choose one with pixclust.Shapes(path, field=...) (--field)."
    )


def _first_places(keys: list[Key | None]) -> list[int]:
    first: dict[Key | None, int] = {}
    return [first.setdefault(key, place) for place, key in enumerate(keys)]


def _to_pixels(crs: "CRS | None", like: Image, points: np.ndarray) -> np.ndarray:
    """(n, 2) columns and rows. Shapes on an image that is not a map are in those already."""
    import rasterio

    ground = ground_of(like)
    if not ground or not (model := ground.transform or ground.gcps or ground.rpcs):
        return points + _NUDGE
    target = rasterio.CRS.from_epsg(4326) if model is ground.rpcs else ground.crs
    x, y = reprojected(points.T, crs, target) if crs and target and crs != target else points.T
    with np.errstate(invalid="ignore"):
        height = getattr(model, "height_off", 0)
        rows, columns = rasterio.transform.rowcol(model, x, y, height, op=np.positive)
    return np.column_stack([columns, rows]) + _NUDGE


def _overlapping(bounds: np.ndarray, window: Window) -> np.ndarray:
    rows, columns = window
    starts, stops = (columns.start, rows.start), (columns.stop, rows.stop)
    return (
        (bounds[:, 2:] >= starts) & (bounds[:, :2] <= stops) & np.isfinite(bounds[:, :2] + bounds[:, 2:])
    ).all(axis=1)


def _burn(
    geometries: np.ndarray,
    bounds: np.ndarray,
    numbers: np.ndarray,
    keys: tuple[Key, ...],
    name: str,
    window: Window,
) -> np.ndarray:
    """Burn in rising order of class and then in falling order. The two differ where classes overlap."""
    import rasterio.features

    near = _overlapping(bounds, window)
    if not near.any():
        return np.zeros(extent(window), np.uint16)
    pairs = [
        (shape.__geo_interface__, int(n)) for shape, n in zip(geometries[near], numbers[near], strict=True)
    ]
    # The rows are burned bottom up, because rasterio warns of a grid that is the identity.
    grid = rasterio.Affine(1, 0, window[1].start, 0, -1, window[0].stop)
    # rasterize turns all warnings off for a moment. Without this lock, another thread could leave them so.
    with quietly(rasterio):
        highest, lowest = (
            rasterio.features.rasterize(order, extent(window), transform=grid, dtype="uint16")[::-1]
            for order in (pairs, pairs[::-1])
        )
    if len(clashes := np.argwhere(highest != lowest)):
        row, column = clashes[0]
        raise DataError(
            f"Shapes of {keys[lowest[row, column] - 1]!r} and of {keys[highest[row, column] - 1]!r} "
            f"in {name} overlap, at row {row + window[0].start}, column {column + window[1].start}."
        )
    return np.ascontiguousarray(highest)
