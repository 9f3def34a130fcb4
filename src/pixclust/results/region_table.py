"""The table of regions or objects: the size, place, shape and means of each."""

from typing import NotRequired, TypedDict

import numpy as np

from pixclust.image.areas import pixel_areas
from pixclust.image.image import Image, whole
from pixclust.image.places import ground_of
from pixclust.results import sizes
from pixclust.results.rows import Columns, texts
from pixclust.spatial.objects.finding import on_edge
from pixclust.spatial.objects.shapes import shape_figures

#: A row of `Regions.table`. The last two keys gather cells, as `Row` describes.
RegionRow = TypedDict(
    "RegionRow",
    {
        "frame": NotRequired[int],
        "region": int,
        "pixels": int,
        "area": float,
        "unit": str,
        "color": str,
        "on_edge": bool,
        "centroid-0": float,
        "centroid-1": float,
        "centroid-2": NotRequired[float],
        "bbox-0": int,
        "bbox-1": int,
        "bbox-2": int,
        "bbox-3": int,
        "bbox-4": NotRequired[int],
        "bbox-5": NotRequired[int],
        "equivalent_diameter_area": float,
        "axis_major_length": float,
        "axis_minor_length": float,
        "extent": float,
        "eccentricity": NotRequired[float],
        "orientation": NotRequired[float],
        "solidity": NotRequired[float],
        "feret_diameter_max": NotRequired[float],
        "perimeter": NotRequired[float],
        "length_unit": str,
        "x": NotRequired[float],
        "y": NotRequired[float],
        "mean": list[float],
        "bands": NotRequired[tuple[int, ...]],
    },
)


def measured(labels: np.ndarray, counts: np.ndarray, colors: np.ndarray, image: Image) -> Columns:
    """Every column but the means, for regions of `counts` pixels that are numbered frame by frame."""
    count, n_axes = len(counts), labels.ndim - image.frames
    spacing = image.spacing or (1.0,) * n_axes
    parts = [_shapes(frame, spacing) for frame in frames_of_labels(labels, image)]
    columns: Columns = {}
    if image.frames:
        columns["frame"] = np.arange(1, len(parts) + 1).repeat([len(part["on_edge"]) for part in parts])
    size, digits = pixel_areas(image), colors.tobytes().hex()
    areas = sizes.areas_of(labels, counts[None], size)[0] if size and count else counts
    columns |= {
        "region": np.arange(count),
        "pixels": counts,
        "area": areas.astype(float),
        "unit": texts([size.unit if size else f"pixel^{n_axes}"] * count),
        "color": texts([f"#{digits[start : start + 6]}" for start in range(0, len(digits), 6)]),
    }
    columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns["length_unit"] = texts([(image.unit or "unit") if image.spacing else "pixel"] * count)
    if (ground := ground_of(image)) and ground.transform and n_axes == 2:
        down, across = (columns[f"centroid-{axis}"] / spacing[axis] + 0.5 for axis in range(2))
        grid = ground.transform
        columns["x"], columns["y"] = (
            grid.a * across + grid.b * down + grid.c,
            grid.d * across + grid.e * down + grid.f,
        )
    return columns


def frames_of_labels(labels: np.ndarray, image: Image) -> list[np.ndarray]:
    """A view of each frame, without the padding of pages; or of the whole image if it has no frames."""
    if image.frames and image.pages:
        return [frame[whole(page.shape)] for frame, page in zip(labels, image.pages, strict=True)]
    return list(labels) if image.frames else [labels]


def _shapes(labels: np.ndarray, spacing: tuple[float, ...]) -> Columns:
    # Adding 1 wraps nodata around to 0.
    first, stop = int(labels.min()), int((labels + 1).max())
    numbers = np.subtract(labels, min(first, stop), dtype=np.int32, casting="unsafe", order="C")
    np.putmask(numbers, labels >= stop, -1)
    count = max(stop - first, 0)
    return {"on_edge": on_edge(numbers, count), **shape_figures(numbers, count, spacing)}
