"""GeoJSON: in longitude and latitude for a map, and otherwise in pixels with the properties of QuPath."""

import json
import math
from typing import BinaryIO

import numpy as np

from pixclust.io.formats.vector import gis
from pixclust.io.formats.vector.features import Features

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def write_geojson(stream: BinaryIO, features: Features) -> None:
    if gis.is_placed(features.like):
        gis.write_rfc7946(stream, features)
        return
    titles = {category.number: category.title for category in features.legend}
    rows = zip(*(column.tolist() for column in features.columns.values()), strict=True)
    stream.write(b'{"type":"FeatureCollection","features":[')
    for index, (values, shape) in enumerate(zip(rows, features.shapes(), strict=True)):
        row = {name: _finite(value) for name, value in zip(features.columns, values, strict=True)}
        feature = {
            "type": "Feature",
            "geometry": _geometry(shape, row),
            "properties": _properties(row, titles),
        }
        stream.write(f"{',' if index else ''}\n{_encode(feature)}".encode())
    stream.write(b"\n]}\n")


def _finite(value: object) -> object:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _geometry(shape: list[list[np.ndarray]], row: dict) -> dict[str, object]:
    polygons = [[ring.tolist() for ring in polygon] for polygon in shape]
    geometry: dict[str, object] = (
        {"type": "Polygon", "coordinates": polygons[0]}
        if len(polygons) == 1
        else {"type": "MultiPolygon", "coordinates": polygons}
    )
    if "frame" in row or "slice" in row:  # A channel of -1 stands for all of them.
        geometry["plane"] = {"c": -1, "z": row.get("slice", 1) - 1, "t": row.get("frame", 1) - 1}
    return geometry


def _properties(row: dict, titles: dict[int, str]) -> dict[str, object]:
    """The attributes, with what QuPath looks for: a type, a class, a color as numbers, and measurements."""
    color = list(bytes.fromhex(row["color"][1:]))
    numbers = {name: value for name, value in row.items() if type(value) in (int, float)}
    properties = {**row, "color": color, "measurements": numbers}
    if not titles:
        return {"objectType": "detection", **properties}
    classification = {"name": titles[row["class"]], "color": color}
    return {"objectType": "annotation", "classification": classification, **properties}
