"""Which inputs --in-place may replace: ordinary pictures that were read whole."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pixclust.cli.text import counted
from pixclust.color.spaces import SENSOR_TOP
from pixclust.errors import DataError
from pixclust.image.image import Calibration, Image, windows
from pixclust.image.places import Scanner, ground_of
from pixclust.image.rasters import WINDOW_PIXELS, tile_shape_of
from pixclust.io.files.sidecars import outdated_sidecars, tells_place
from pixclust.io.files.suffixes import format_of
from pixclust.io.reading import open_image

#: An 8-bit level that is stored in 16 bits is multiplied by this.
_WIDENING = 257

#: A gray picture with no level above this looks black, so its levels are class numbers.
_BLACK_TOP = 15

#: Flat areas with no level above this are class numbers too, even if some numbers are skipped.
_DARK_TOP = 63

#: The level that masks give to pixels of no class.
_VOID = 255

#: A picture is made of flat areas if under this share of its pixels differ from the next in their row.
_MOST_EDGES = 0.1


def refuse_loss(path: str, image: Image, keeps_grays: bool) -> None:
    """Raise if the file at `path`, which was read as `image`, holds something that its result would lose.

    `keeps_grays` says that the result stores the same number for each pixel of a gray picture.
    """
    lost = " and ".join(image.omitted) or _measurements(path, image) or _unread_place(path, image)
    if not (lost or keeps_grays) and _holds_class_numbers(path, image):
        lost = "its class numbers"
    if lost:
        raise DataError(f"{path} is not replaced, as that would lose {lost}. Name another output with -o.")


def _measurements(path: str, image: Image) -> str | None:
    """A phrase for what the file holds, if its numbers mean more than colors."""
    if any(each != Calibration() for each in image.calibration or ()):
        return "its calibrated values"
    if isinstance(image.place, Scanner) or len(image.shape) > 2 + image.frames:
        return "the values of its voxels"
    if not image.picture or image.dtype.name not in ("bool", "uint8", "uint16"):
        return f"its measurements ({counted(image.n_bands + len(image.dropped), 'band')} of {image.dtype})"
    if image.dtype.name == "uint16" and not _is_deep_picture(_stored(path), bool(image.place)):
        return "its 16-bit values"
    # A map of classes is read as the colors of its table.
    if ground_of(image) and format_of(Path(path).suffix) == "tif" and _stored(path).n_bands == 1:
        return "its class numbers"
    return None


def _holds_class_numbers(path: str, image: Image) -> bool:
    """Whether an 8-bit gray picture looks black, or is flat areas whose levels count up from 0."""
    if image.data.shape[-1] != 1 or image.dtype != np.uint8:
        return False
    shown = image if isinstance(image.data, np.ndarray) else open_image(path, max_pixels=None)
    is_used, n_edges = np.zeros(256, bool), 0
    for values in _windows(shown):
        is_used[values] = True
        n_edges += int(np.count_nonzero(np.diff(values, axis=-2)))
    levels = np.flatnonzero(is_used[:_VOID])
    if not levels.any():
        return False
    if levels[-1] <= _BLACK_TOP and not is_used[_VOID]:
        return True
    is_counted = levels[-1] <= _DARK_TOP or (len(levels) >= levels[-1] and not is_used[_VOID])
    return bool(len(levels) > 1 and is_counted and n_edges < _MOST_EDGES * image.size)


def _windows(image: Image) -> Iterator[np.ndarray]:
    for window in windows(image.shape, WINDOW_PIXELS, tile_shape_of(image.data, len(image.shape))):
        yield image.data[window][..., : image.n_bands]


def _stored(path: str) -> Image:
    """The file's own numbers. The job's image may be converted, or have its pixels on a cluster."""
    return open_image(path, codes=True, max_pixels=None)


def _is_deep_picture(image: Image, is_placed: bool) -> bool:
    """Whether 16-bit values are a color photo, or only 8-bit levels.

    Gray ones may be a photo too, but nothing tells that from a depth map, a micrograph or a mask.
    """
    may_be_photo = image.n_bands == 3 and not is_placed
    has_only_levels = True
    for values in _windows(image):
        if may_be_photo and values.max() > SENSOR_TOP:
            return True
        has_only_levels = has_only_levels and not (values % _WIDENING).any()
    return has_only_levels


def _unread_place(path: str, image: Image) -> str | None:
    """A sidecar may give a place that the image lacks, as when it was read through a link."""
    unread = [] if ground_of(image) else list(filter(tells_place, outdated_sidecars(path, None)))
    return f"the map coordinates in {unread[0]}" if unread else None
