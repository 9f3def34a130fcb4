"""Objects

Each of 31 fluorescence images of BBBC038 is binarized, split into nuclei and measured. A nucleus is found if
an object overlaps it with an intersection over union above 0.5, and the F1 score of that is averaged over the
images. The peer is Otsu's threshold, `peak_local_max(min_distance=7)` on the distance map, `watershed` and
`regionprops_table` with the same columns, without objects under 10 pixels. Every third image was held back
while the constants were chosen, but for those of crowds: one of the three embryos that they were tuned on is
among these images.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import pixclust
from benchmarks.harness import Figure, Peer, Quality, Race, Row, at_least, at_most, files, warm_seconds

PEERS = ["scikit-image", "scipy"]

_PROPERTIES = (
    *("area", "centroid", "bbox", "equivalent_diameter_area", "axis_major_length", "axis_minor_length"),
    *(
        "extent",
        "eccentricity",
        "orientation",
        "solidity",
        "feret_diameter_max",
        "perimeter",
        "intensity_mean",
    ),
)

#: An image, and a number for each of its nuclei, with 0 for the background.
Case = tuple[np.ndarray, np.ndarray]


def nuclei(data: Path) -> list[Case]:
    return [
        (np.array(Image.open(path.with_name(path.name.replace("_labels", "")))), np.array(Image.open(path)))
        for path in files(data, "nuclei/*_labels.png")
    ]


def ours(case: Case) -> np.ndarray:
    found = pixclust.binarize(case[0], flatten=True).objects(1, split=True)
    found.table()
    return found.labels + 1  # Nodata wraps around to 0.


def watershed(case: Case) -> np.ndarray:
    from scipy.ndimage import distance_transform_edt
    from skimage import feature, filters, measure, segmentation

    mask = case[0] > filters.threshold_otsu(case[0])
    distances = distance_transform_edt(mask)
    peaks = feature.peak_local_max(distances, min_distance=7)
    markers = np.zeros(mask.shape, np.int32)
    markers[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    labels = segmentation.watershed(-distances, markers, mask=mask)
    labels[np.bincount(labels.ravel())[labels] < 10] = 0
    measure.regionprops_table(labels, case[0], _PROPERTIES)
    return labels


def f1_score(case: Case, labels: np.ndarray) -> float:
    true, found = (np.unique(each, return_inverse=True)[1].ravel() for each in (case[1], labels))
    shape = true.max() + 1, found.max() + 1
    shared = np.bincount(true * shape[1] + found, minlength=np.prod(shape)).reshape(shape)
    overlaps = shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared)
    return float(2 * (overlaps[1:, 1:] > 0.5).sum() / (sum(shape) - 2))


def growth(data: Path) -> Iterator[Figure]:
    def seconds(side: int) -> float:
        disk = np.hypot(*np.indices((8, 8)) - 3.5) < 3
        classes = pixclust.binarize(np.tile(disk * np.uint8(200), (side, side)))
        return warm_seconds(lambda each: each.objects(1, split=True).table(), classes)[0]

    # Both images are too large for the processor's cache, which makes small ones faster by the pixel.
    few, many = seconds(317), seconds(634)
    yield Figure("time per object for 400,000, over this", many / few / 4, at_most(1.5), f"{few:.2f} s")


_PEER = Peer("scikit-image", watershed, speed=at_least(3), quality=at_least(0.12))
_F1 = Quality("F1 score", f1_score, difference=True)

ROWS = [
    Race("Nuclei", nuclei, ours, [_PEER], _F1),
    Race("Nuclei, held back", lambda data: nuclei(data)[2::3], ours, [_PEER], _F1),
    Row("100,000 objects with their table", growth),
]
