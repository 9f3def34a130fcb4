"""Where classes meet on a plane of a scatter."""

from dataclasses import replace

import numpy as np

from pixclust.color.spaces import Space
from pixclust.plot.cloud import Cloud, classes_of

#: Cells along each side of the grid on which borders are traced: a few screen pixels each.
_GRID = 240

#: The Gaussian blur, in cells, that smooths the steps of a grid whose every cell was classified.
_EXACT_BLUR = 1.4

#: The Gaussian blur, in cells, that fills the gaps of a grid which holds only sampled pixels.
_SAMPLE_BLUR = 4.0

#: No border is drawn where the blurred count of the leading class is lower, as it would follow noise.
_MIN_VOTES = 3


def border_lines(cloud: Cloud, bounds: np.ndarray) -> list[np.ndarray]:
    """The (corners, 2) lines around each class, inside the (2, 2) `bounds`."""
    from contourpy import contour_generator

    x, y, ahead = leads(cloud, bounds)
    tracers = (contour_generator(x, y, lead, line_type="Separate") for lead in ahead)
    return [np.asarray(line) for tracer in tracers for line in tracer.lines(0)]


def leads(cloud: Cloud, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray, "np.ma.MaskedArray"]:
    """The x and y of a grid, and how far each class is ahead of all others on it, as (K, y, x).

    A class's border is where its lead is 0. A plane that is the model's whole space is classified spot by
    spot. On any other, classes overlap, and the one with the most pixels near a spot leads.
    """
    x, y = np.linspace(bounds[:, 0], bounds[:, 1], _GRID).T
    spots, labels, blur = cloud.spots, cloud.labels, _SAMPLE_BLUR
    grid = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    if cloud.follows_values and (working := cloud.projection.to_working(grid)) is not None:
        model = cloud.seg.model
        as_they_are = replace(model.labeler, space=Space("raw", (0.0, 0.0), (1.0, 1.0)))
        spots, labels, blur = grid, classes_of(as_they_are, model.space.scaling.local(working)), _EXACT_BLUR
    cells = np.rint((spots - bounds[:, 0]) / np.ptp(bounds, axis=1) * (_GRID - 1))
    inside = ((cells >= 0) & (cells < _GRID)).all(axis=1)
    columns, rows = cells[inside].astype(int).T
    votes = np.zeros((cloud.seg.k + 1, _GRID, _GRID), np.float32)  # The last is a rival for a lone class.
    np.add.at(votes, (labels[inside], rows, columns), np.float32(1))
    spread = np.exp(-0.5 * (np.subtract.outer(np.arange(_GRID), np.arange(_GRID)) / blur) ** 2)
    spread = np.where(spread < 1e-4, 0, spread).astype(np.float32)  # Denormal numbers are slow to multiply.
    votes = spread @ votes @ spread
    second, first = np.partition(votes, -2, axis=0)[-2:]
    ahead = votes[:-1] - np.where(votes[:-1] == first, second, first)
    return x, y, np.ma.array(ahead, mask=np.tile(first < _MIN_VOTES, (len(ahead), 1, 1)))
