"""The place and shape of each region, under the names and definitions of scikit-image's `regionprops`."""

import math

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.spatial.cells import lifted
from pixclust.spatial.objects.hulls import hull_figures

#: Pixels whose sides differ by less than this share are square, and so have a perimeter.
_SQUARE = 1e-3

#: The length that a border pixel adds, by how many border pixels share a side (row) or only a corner (column)
#: with it. These are the weights of scikit-image's `perimeter`.
_LENGTHS = np.zeros((5, 5))
_LENGTHS[2:4, :3] = 1
_LENGTHS[0, 2] = _LENGTHS[1, 3] = math.sqrt(2)
_LENGTHS[1, 1:3] = (1 + math.sqrt(2)) / 2


def shape_figures(numbers: np.ndarray, count: int, spacing: tuple[float, ...]) -> dict[str, np.ndarray]:
    """A (count,) column for each figure of the connected regions in `numbers`, whose background is -1.

    The box is in pixels, and the centroid, lengths and areas are in the units of `spacing`.
    """
    n_axes, pixel = numbers.ndim, math.prod(spacing)
    sums, boxes, origins = np.zeros((count, 4, 4)), np.zeros((count, 2, 3), int), np.zeros((count, 3), int)
    _sum_moments(numbers.reshape(lifted(numbers.shape)), sums, boxes, origins)
    sizes, boxes = sums[:, 3, 3], boxes[..., -n_axes:]
    moments = sums[:, -1 - n_axes :, -1 - n_axes :] / sizes[:, None, None]
    means = moments[:, :-1, -1]
    covariances = (moments[:, :-1, :-1] - means[:, None] * means[..., None]) * np.outer(spacing, spacing)
    variances = np.linalg.eigvalsh(covariances, "U").clip(0)
    # Along a semiaxis a, a solid ellipse or ellipsoid has the variance a ** 2 / (n_axes + 2).
    lengths = 2 * np.sqrt((n_axes + 2) * variances)
    centroids = (origins[:, -n_axes:] + means) * spacing
    figures = {f"centroid-{axis}": column for axis, column in enumerate(centroids.T)}
    figures |= {f"bbox-{side}": column for side, column in enumerate(boxes.reshape(count, 2 * n_axes).T)}
    figures |= {
        "equivalent_diameter_area": ball_diameters(sizes * pixel, n_axes),
        "axis_major_length": lengths[:, -1],
        "axis_minor_length": lengths[:, 0],
        "extent": sizes / (boxes[:, 1] - boxes[:, 0]).prod(axis=1),
    }
    if n_axes != 2:
        return figures
    ratios = np.divide(variances[:, 0], variances[:, 1], out=np.ones(count), where=variances[:, 1] > 0)
    convex_sizes, diameters = hull_figures(numbers, boxes, spacing)
    figures |= {
        "eccentricity": np.sqrt(1 - ratios),
        "orientation": _orientations(covariances),
        "solidity": sizes / convex_sizes,
        "feret_diameter_max": diameters,
    }
    if math.isclose(*spacing, rel_tol=_SQUARE):
        figures["perimeter"] = _perimeters(numbers, count) * math.sqrt(pixel)
    return figures


def ball_diameters(areas: np.ndarray, n_axes: int) -> np.ndarray:
    """The diameters of the disks with these areas, or of the balls with these volumes."""
    unit_ball = math.pi ** (n_axes / 2) / math.gamma(n_axes / 2 + 1)
    return np.asarray(2 * (areas / unit_ball) ** (1 / n_axes))


def _orientations(covariances: np.ndarray) -> np.ndarray:
    """The angle from the first axis to the major axis, from -pi/2 to pi/2."""
    excess, mixed = covariances[:, 0, 0] - covariances[:, 1, 1], covariances[:, 0, 1]
    # Without a major axis, scikit-image gives -pi/4.
    return np.where((excess == 0) & (mixed == 0), -np.pi / 4, np.arctan2(2 * mixed, excess) / 2)


def _perimeters(numbers: np.ndarray, count: int) -> np.ndarray:
    padded = np.pad(numbers, 1, constant_values=-1)
    is_border = np.zeros(padded.shape, bool)
    for neighbors in (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]):
        is_border[1:-1, 1:-1] |= neighbors != numbers
    is_border &= padded >= 0
    totals = np.zeros(count)
    _sum_lengths(
        padded.reshape(-1), is_border.reshape(-1), np.flatnonzero(is_border), padded.shape[1], totals
    )
    return totals


@kernel
def _sum_lengths(
    numbers: np.ndarray, is_border: np.ndarray, pixels: np.ndarray, width: int, totals: np.ndarray
) -> None:
    for pixel in pixels:
        sides = corners = 0
        for down in range(-1, 2):
            for across in range(-1, 2):
                other = pixel + down * width + across
                if is_border[other] and numbers[other] == numbers[pixel]:
                    sides += abs(down) + abs(across) == 1
                    corners += abs(down) + abs(across) == 2
        totals[numbers[pixel]] += _LENGTHS[sides, corners]


@kernel
def _sum_moments(numbers: np.ndarray, sums: np.ndarray, boxes: np.ndarray, origins: np.ndarray) -> None:
    """Find each region's box, its first pixel, and the sums of products of (z, y, x, 1) from that pixel.

    Measuring from the first pixel keeps the sums small enough to be exact. Only the upper triangle is set.
    """
    for z in range(numbers.shape[0]):
        for y in range(numbers.shape[1]):
            line, start = numbers[z, y], 0
            while start < len(line):
                number, stop = line[start], start + 1
                while stop < len(line) and line[np.uint64(stop)] == number:
                    stop += 1
                if number >= 0:
                    _add_run((z, y, start), stop - start, sums[number], boxes[number], origins[number])
                start = stop


@inline
def _add_run(start: tuple, length: int, sums: np.ndarray, box: np.ndarray, origin: np.ndarray) -> None:
    for axis in range(3):
        if sums[3, 3] == 0:
            origin[axis] = box[0, axis] = start[axis]
        box[0, axis] = min(box[0, axis], start[axis])
        box[1, axis] = max(box[1, axis], start[axis] + (length if axis == 2 else 1))
    middle = (
        np.float64(start[0] - origin[0]),
        np.float64(start[1] - origin[1]),
        start[2] - origin[2] + (length - 1) / 2,
        1.0,
    )
    for one in range(4):
        for other in range(one, 4):
            sums[one, other] += length * middle[one] * middle[other]
    sums[2, 2] += (np.float64(length) ** 3 - length) / 12
