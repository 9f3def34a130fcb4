"""Polygons

Disks of random sizes on a grid of 12-pixel cells are labeled once, and then saved as polygons. The time
covers tracing, attributes and writing the file. The peer traces with GDAL (`rasterio.features.shapes`), and
writes a GeoPackage of one attribute with Shapely and pyogrio.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pixclust
from benchmarks.harness import Figure, Row, at_most, duration, scratch_folder, warm_seconds

PEERS = ["rasterio", "pyogrio", "shapely"]

CELL = 12


def disks(folder: Path, across: int, on_map: bool) -> pixclust.Segmentation:
    """`across` squared disks, in a background that has as many holes."""
    import rasterio

    radii = np.random.default_rng(0).uniform(2, 5.4, (across, across)).repeat(CELL, 0).repeat(CELL, 1)
    offsets = np.arange(across * CELL) % CELL - (CELL - 1) / 2
    pixels = (np.hypot(offsets, offsets[:, None]) < radii).astype(np.uint8) * 200
    if not on_map:
        return pixclust.segment(pixels, 2)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)}
    with rasterio.open(folder / "disks.tif", "w", "GTiff", *pixels.shape, 1, dtype="uint8", **place) as file:
        file.write(pixels, 1)
    return pixclust.segment(folder / "disks.tif", 2)


def with_gdal(result: pixclust.Segmentation, path: Path) -> None:
    import pyogrio
    import rasterio.features
    import shapely

    place = result.image.place
    found = list(rasterio.features.shapes(result.labels, transform=place.transform))
    geometry = shapely.to_wkb([shapely.geometry.shape(shape) for shape, _ in found])
    classes = np.array([value for _, value in found])
    path.unlink(missing_ok=True)
    pyogrio.raw.write(path, geometry, [classes], ["class"], geometry_type="Polygon", crs=place.crs.to_wkt())


def ratio(large: float, small: float) -> Figure:
    detail = f"{duration(large)} against {duration(small)}"
    return Figure("time, over that of a quarter as many", large / small, at_most(5), detail)


def growth(suffix: str, on_map: bool, data: Path) -> Iterator[Figure]:
    with scratch_folder() as folder:
        results = [disks(folder, across, on_map) for across in (158, 316)]
        small, large = (warm_seconds(result.save, folder / f"out.{suffix}")[0] for result in results)
        yield ratio(large, small)
        if suffix == "gpkg":
            theirs = warm_seconds(partial(with_gdal, results[1]), folder / "peer.gpkg")[0]
            yield Figure(
                "speed, over GDAL's", theirs / large, detail=f"{duration(large)} against {duration(theirs)}"
            )


def with_table(data: Path) -> Iterator[Figure]:
    with scratch_folder() as folder:
        found = [disks(folder, across, True).objects(1, min_size=1) for across in (158, 316)]
        small, large = (warm_seconds(objects.save, folder / "out.gpkg")[0] for objects in found)
        yield ratio(large, small)


ROWS = [
    Row("100,000 objects, GeoPackage with their table", with_table),
    Row("100,000 objects, GeoPackage", partial(growth, "gpkg", True)),
    Row("100,000 objects, GeoJSON of a map", partial(growth, "geojson", True)),
    Row("100,000 objects, GeoJSON in pixels", partial(growth, "geojson", False)),
    Row("100,000 objects, SVG", partial(growth, "svg", False)),
]
