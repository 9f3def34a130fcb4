"""The size of each class or region, in pixels and in real units."""

from functools import partial

import numpy as np

from pixclust.image.areas import PixelAreas
from pixclust.image.image import Raster
from pixclust.image.scene import Piece
from pixclust.pipeline.tidying import as_scene

#: Unequal areas are summed as whole multiples of this fraction of the largest pixel, so that the totals do
#: not depend on threads or chunks.
_AREA_STEP = 2.0**-24


def counts_of(labels: Raster, count: int, by_frame: bool, areas: PixelAreas | None = None) -> np.ndarray:
    """(frames, count): the pixels with each label below `count`, or with `areas` their weights in steps.

    Without `by_frame` there is one row for the whole image.
    """
    work = partial(_count_piece, count=count, by_frame=by_frame, areas=areas)
    rows = as_scene(labels).fold(work, _added, "Measuring")
    return np.array([rows[frame] for frame in range(len(rows))])


def areas_of(labels: Raster, counts: np.ndarray, areas: PixelAreas) -> np.ndarray:
    """The areas that go with (frames, count) `counts`, in the unit of `areas`."""
    if areas.relative is None:
        return counts * areas.largest
    return counts_of(labels, counts.shape[1], len(counts) > 1, areas) * _AREA_STEP * areas.largest


def _count_piece(piece: Piece, count: int, by_frame: bool, areas: PixelAreas | None) -> dict[int, np.ndarray]:
    labels, rows = piece.pixels[..., 0], {}
    steps = np.rint(areas.fractions(piece.window) / _AREA_STEP) if areas else None
    for frame, part in enumerate(labels, piece.window[0].start) if by_frame else [(0, labels)]:
        kept = part < count
        weights = None if steps is None else np.broadcast_to(steps, part.shape)[kept]
        rows[frame] = np.bincount(part[kept], weights, count).astype(np.int64)
    return rows


def _added(parts: list[dict[int, np.ndarray]]) -> dict[int, np.ndarray]:
    total: dict[int, np.ndarray] = {}
    for part in parts:
        for frame, row in part.items():
            total[frame] = total.get(frame, 0) + row
    return total
