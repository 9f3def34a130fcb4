"""The marked pixels of one image."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pixclust.errors import DataError
from pixclust.image.image import Raster
from pixclust.image.rasters import mapped
from pixclust.io.types import ImageLike
from pixclust.limits import MAX_CLASSES

#: A class as its file gives it: a code or a name.
Key = int | str


class OffImageError(DataError):
    """No shape of a file lies on the image."""


@dataclass(frozen=True)
class Shapes:
    """A file of points, lines or polygons, for `examples` or `score`.

    Attributes:
        field: the one that holds each shape's class. It is needed only if several could.
        layer: the one to read, if the file has several.
    """

    path: str | os.PathLike[str]
    field: str | None = None
    layer: str | None = None


#: An array or raster of codes, in which 0 is unmarked; or a vector file, by its path or as `Shapes`.
MarksLike = ImageLike | Shapes


@dataclass(frozen=True, eq=False)
class Marks:
    """Known classes on an image's grid.

    Attributes:
        numbers: uint16, of the image's shape. 0 is unmarked, and n is the class `keys[n - 1]`.
        keys: the classes, sorted.
        name: what messages call the marks.
    """

    numbers: Raster
    keys: tuple[Key, ...]
    name: str

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, self.keys))

    def among(self, keys: Sequence[Key]) -> "Marks":
        """The same marks, numbered by a longer list of classes, such as those of several images."""
        table = np.array([0, *(keys.index(key) + 1 for key in self.keys)], np.uint16)
        numbers = mapped(self.numbers, len(self.numbers.shape), partial(np.take, table))
        return Marks(numbers, tuple(keys), self.name)


def as_key(name: str) -> Key:
    """A name that spells a code is that code, so "10" follows "9" and is the class 10 of a raster."""
    return int(name) if re.fullmatch("0|[1-9][0-9]{0,17}", name) else name


def sorted_keys(keys: set[Key], name: str) -> tuple[Key, ...]:
    """Codes in their order as numbers, before any names."""
    if len(keys) > MAX_CLASSES:
        raise DataError(f"{name} has over {MAX_CLASSES:,} different values, so they are not classes.")
    return tuple(sorted(keys, key=lambda key: (isinstance(key, str), key)))
