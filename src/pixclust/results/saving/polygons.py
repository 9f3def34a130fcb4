"""Labels as polygons with attributes: a feature for each patch of a class, or for each region."""

import math
from typing import NamedTuple

import numpy as np

from pixclust.color.names import hex_code
from pixclust.image.areas import PixelAreas, pixel_areas
from pixclust.image.image import Image, Raster, whole, windows
from pixclust.image.rasters import WINDOW_PIXELS, load, require_memory
from pixclust.io.formats.vector.features import Category, Features
from pixclust.io.formats.vector.gis import longest_edge
from pixclust.results.rows import Columns
from pixclust.results.saving.legend import Legend
from pixclust.runtime.progress import report
from pixclust.spatial.components import components
from pixclust.spatial.outlines import outlines

#: Tracing a plane holds its labels, two arrays of patch numbers, and a mark for each pixel.
_BYTES_PER_PIXEL = 14

#: What a vertex costs until it is written: its pixel corner, its map coordinates, and their encoding.
_BYTES_PER_POINT = 80


class _Patches(NamedTuple):
    """Connected patches of one label. `points` and `ring_sizes` are for their rings, the rest for each patch.

    Attributes:
        owners: each ring's patch, counting through all planes.
        areas: in units of the largest pixel.
    """

    points: np.ndarray
    ring_sizes: np.ndarray
    owners: np.ndarray
    planes: np.ndarray
    labels: np.ndarray
    pixels: np.ndarray
    areas: np.ndarray


def features_of(labels: Raster, like: Image, legend: Legend, table: Columns | None, format: str) -> Features:
    """The polygons to save in `format`, plane by plane. Regions bring their `table` as attributes."""
    areas = pixel_areas(like)
    patches = _all_patches(labels, areas, longest_edge(format, like))
    kept = np.arange(len(patches.labels))
    if legend.codes is not None:
        kept = kept[legend.codes[patches.labels] != 0]
    if table is None:
        feature_starts = np.arange(len(kept) + 1)
    else:  # The pieces of a region that lie in one plane make one feature.
        keys = (patches.planes * len(legend.colors) + patches.labels)[kept]
        order = np.argsort(keys, kind="stable")
        kept = kept[order]
        feature_starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-2))
    rings, polygon_starts = _rings_of(patches, kept)

    first = kept[feature_starts[:-1]]
    own, colors = patches.labels[first], np.array([hex_code(color) for color in legend.colors], object)
    columns = _plane_columns(patches.planes[first], like) | {"class" if table is None else "region": own}
    if legend.codes is not None:
        columns["code"] = legend.codes[own]
    if legend.names:
        columns["name"] = np.array(legend.names, object)[own]
    if table is None:
        columns["pixels"] = patches.pixels[first]
        if areas:
            columns["area"] = patches.areas[first] * areas.largest
            columns["unit"] = np.full(len(first), areas.unit, object)
    else:
        columns |= {name: values[own] for name, values in table.items()}
    columns["color"] = colors[own]
    categories = _categories(legend) if table is None else []
    return Features(like, patches.points, rings, polygon_starts, feature_starts, columns, categories)


def _all_patches(labels: Raster, areas: PixelAreas | None, longest: int | None) -> _Patches:
    *outer, height, width = labels.shape
    plane_bytes, n_patches, n_points, parts = height * width * _BYTES_PER_PIXEL, 0, 0, []
    require_memory(plane_bytes, "Tracing polygons", "Save as .tif.")
    for number, index in enumerate(np.ndindex(*outer)):
        report("Tracing", number, math.prod(outer))
        window = (*(slice(at, at + 1) for at in index), *whole((height, width)))
        plane = load(labels, len(window), window).reshape(height, width)
        parts.append(found := _patches(plane, number, n_patches, areas, longest))
        n_patches, n_points = n_patches + len(found.labels), n_points + len(found.points)
        job = f"Saving {n_patches:,} polygons"
        require_memory(n_points * _BYTES_PER_POINT, job, "Remove specks with min_region (--min-region).")
    report("Tracing", len(parts), len(parts))
    return _Patches(*map(np.concatenate, zip(*parts, strict=True)))


def _patches(
    plane: np.ndarray, number: int, n_before: int, areas: PixelAreas | None, longest: int | None
) -> _Patches:
    numbers, count = components(plane)
    points, ends, owners = outlines(numbers, longest)
    # Pixels that were left out are numbered -1, and so go to one more entry at the end.
    labels, pixels, covered = np.empty(count + 1, int), np.zeros(count + 1, int), np.zeros(count + 1)
    is_uneven = areas is not None and areas.relative is not None
    for window in windows(plane.shape, WINDOW_PIXELS):
        part = numbers[window].ravel()
        labels[part] = plane[window].ravel()
        np.add.at(pixels, part, 1)
        if areas and is_uneven:
            np.add.at(covered, part, areas.fractions(window).ravel())
    sizes = (labels[:-1], pixels[:-1], (covered if is_uneven else pixels)[:-1].astype(float))
    return _Patches(points, np.diff(ends, prepend=0), owners + n_before, np.full(count, number), *sizes)


def _rings_of(patches: _Patches, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The spans of the rings of the `kept` patches, in that order, and where each patch's rings start."""
    ranks = np.full(len(patches.labels), len(kept))
    ranks[kept] = np.arange(len(kept))
    order = np.argsort(ranks[patches.owners], kind="stable")  # Stable, so that exteriors stay first.
    ends = np.cumsum(patches.ring_sizes)
    spans = np.stack([ends - patches.ring_sizes, ends], axis=1)[order]
    return spans, np.searchsorted(ranks[patches.owners[order]], np.arange(len(kept) + 1))


def _plane_columns(planes: np.ndarray, like: Image) -> dict[str, np.ndarray]:
    outer = like.shape[:-2]
    indices = np.unravel_index(planes, outer) if outer else ()
    names = ("frame", "slice") if like.frames else ("slice",)
    return {name: index + 1 for name, index in zip(names, indices, strict=False)}


def _categories(legend: Legend) -> list[Category]:
    labels = range(len(legend.colors))
    codes = labels if legend.codes is None else legend.codes.tolist()
    titles = legend.names or [f"class {code}" for code in codes]
    shown = (label for label in labels if legend.codes is None or codes[label])
    return [Category(label, titles[label], hex_code(legend.colors[label])) for label in shown]
