"""What changed into what, between two sets of labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pixclust.errors import DataError
from pixclust.image.areas import pixel_areas
from pixclust.image.image import Image, Raster
from pixclust.image.rasters import mapped
from pixclust.io.stacking import on_grid
from pixclust.pipeline.model import BaseModel
from pixclust.results import sizes


def changes_between(
    images: Sequence[Image], models: Sequence[BaseModel], labels: Sequence[Raster]
) -> list[dict[str, object]]:
    """A row for each pair of classes that a pixel has in an earlier and a later result."""
    before, after = _shared_classes(models[0], models[1], f"{images[0].name} and {images[1].name}")
    later = on_grid(labels[1], images[1], images[0])
    pairs = mapped(labels[0], len(images[0].shape), partial(_pair_numbers, len(before), len(after)), later)
    counts = sizes.counts_of(pairs, len(before) * len(after), by_frame=images[0].frames)
    size = pixel_areas(images[0])
    areas = sizes.areas_of(pairs, counts, size) if size else counts
    return [
        ({"frame": frame + 1} if images[0].frames else {})
        | {"from": before[pair // len(after)], "to": after[pair % len(after)]}
        | {"pixels": int(counts[frame, pair]), "share": float(counts[frame, pair] / counts[frame].sum())}
        | ({"area": float(areas[frame, pair]), "unit": size.unit} if size else {})
        for frame, pair in np.argwhere(counts).tolist()
    ]


def _shared_classes(
    first: BaseModel, second: BaseModel, names: str
) -> tuple[Sequence[object], Sequence[object]]:
    """The names of each model's classes or, if one fit made both, their numbers."""
    if first.names and second.names and set(first.names) & set(second.names):
        return first.names, second.names
    if first.classes == second.classes and np.array_equal(first.fit.centers, second.fit.centers):
        return first.names or range(first.k), first.names or range(first.k)
    raise DataError(
        f"The classes of {names} come from different fits, so their numbers mean different things. "
        "Segment both as one list, apply one model to both, or name their classes alike."
    )


def _pair_numbers(n_before: int, n_after: int, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """A pixel that either leaves out gets a number past those of the pairs."""
    numbers = before.astype(np.uint32) * np.uint32(n_after) + after
    return np.where((before < n_before) & (after < n_after), numbers, np.uint32(n_before * n_after))
