"""`Segmentation.objects`: the connected things of a class."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, SupportsIndex

import numpy as np

from pixclust.checks import flag, whole_number
from pixclust.errors import DataError, OptionError, PixclustWarning
from pixclust.image.image import Window
from pixclust.image.rasters import load, require_memory
from pixclust.pipeline.inputs.gray import in_color
from pixclust.pipeline.model import BaseModel
from pixclust.results.label_image import Array, LabelImage
from pixclust.results.region_table import frames_of_labels
from pixclust.results.regions import Regions, distinct_region_colors
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.objects.finding import Found, ObjectFinder

#: A class or several, each by its number or its name.
Classes = SupportsIndex | str | Iterable[SupportsIndex | str]

#: The memory that finding objects takes, without and with splitting them.
_BYTES_PER_PIXEL = {False: 16, True: 44}


@dataclass(frozen=True, eq=False, repr=False)
class Objects(Regions[Array]):
    """The connected things of a class, numbered in reading order. All other pixels are `nodata`."""

    _noun: ClassVar[str] = "object"

    @property
    def colors(self) -> np.ndarray:
        """(count, 3) uint8, easy to tell apart: the means would hide the borders between touching objects."""
        return distinct_region_colors(self.count)


def find_objects(
    result: LabelImage[Array],
    model: BaseModel,
    classes: Classes,
    split: bool,
    min_size: int | None,
    fill_holes: bool,
) -> Objects[Array]:
    """The objects of some of the `model`'s classes, with the options of `Segmentation.objects`."""
    chosen, image = class_numbers(classes, model), result.image
    n_axes = len(image.shape) - image.frames
    if n_axes not in (2, 3):
        raise DataError(f"Objects need 2 or 3 axes of space, but {image.name} has {n_axes}.")
    spacing = image.spacing or (1.0,) * n_axes
    finder = ObjectFinder(
        flag("split", split),
        None if min_size is None else whole_number("min_size", min_size),
        flag("fill_holes", fill_holes),
        tuple(step / min(spacing) for step in spacing),
    )
    require_memory(image.size * _BYTES_PER_PIXEL[finder.split], "objects", "Work on a part of the image.")

    frames = frames_of_labels(load(result.raster, len(image.shape)), image)

    def find(index: int) -> Found:
        labels = frames[index]
        inside = labels == chosen[0] if len(chosen) == 1 else np.isin(labels, chosen)
        if inside.all() and np.count_nonzero(model.sizes) == 1:  # A blank image is all background.
            return Found(np.full(labels.shape, -1, np.int32), 0)

        def read(window: Window) -> np.ndarray:
            pixels = result.scene.piece((slice(index, index + 1),) * image.frames + window).pixels
            return (pixels[0] if image.frames else pixels)[..., : image.n_bands]

        return finder.find(np.ascontiguousarray(inside), labels != result.nodata, read)

    found = parallel_map(find, range(len(frames)))
    _warn_of_crowds(found, image.name)
    return Objects.of(in_color(result.scene), [(each.numbers, each.n_objects) for each in found])


def _warn_of_crowds(found: list[Found], name: str) -> None:
    if any(each.n_doubtful for each in found):
        message = (
            f"The count may be far too low: a large object in {name} holds many spots, and counts as one. "
            "To count the spots, use more classes and take the one that they fall in."
        )
    elif any(each.n_crowds for each in found):
        message = (
            f"The count is rough: a huge object in {name} holds many spots, and was split into them. "
            "Check the outlines. If it is one thing, turn split off."
        )
    else:
        return
    warnings.warn(message, PixclustWarning, stacklevel=4)


def class_numbers(classes: Classes, model: BaseModel) -> list[int]:
    """The number of each class that was asked for."""
    listed = classes if isinstance(classes, Iterable) and not isinstance(classes, str) else [classes]
    numbers = list(map(model.class_number, listed))
    if not numbers:
        raise OptionError(f"Objects need at least one class. Give a number from 0 to {model.k - 1}.")
    return numbers
