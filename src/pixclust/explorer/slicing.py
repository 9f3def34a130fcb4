"""The ways to cut an image into planes that a screen can show, upright and in true proportions."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from pixclust.checks import whole_number
from pixclust.errors import require
from pixclust.explorer.messages import Json
from pixclust.image.image import Image
from pixclust.image.places import Scanner

#: A pixel whose sides differ by less than this share is drawn square, which keeps 100% zoom exact.
_SQUARE = 0.01

#: The name of a plane of the body, by the two directions in it: 0 is to the right, 1 forward and 2 up.
_BODY_PLANES = {
    (0, 1): "Axial, left to right",
    (0, 2): "Coronal, left to right",
    (1, 2): "Sagittal, back to front",
}


class Axis(NamedTuple):
    """One of an image's axes on the screen.

    Attributes:
        number: its place in the image's shape.
        is_reversed: the screen runs from its last pixel to its first.
        spacing: the size of a pixel along it.
    """

    number: int
    name: str
    is_reversed: bool = False
    spacing: float = 1.0


class Slicing(NamedTuple):
    """The planes that two axes span. They are numbered in C order along the other axes."""

    label: str
    image: Image
    across: Axis
    down: Axis

    @property
    def numbers(self) -> tuple[int, int]:
        """Of the two axes."""
        return self.across.number, self.down.number

    @property
    def size(self) -> tuple[int, int]:
        """A plane's width and height."""
        return self.image.shape[self.across.number], self.image.shape[self.down.number]

    @property
    def stretch(self) -> tuple[float, float]:
        """A pixel's width and height, of which the smaller is 1."""
        ratio = self.across.spacing / self.down.spacing
        return (1, 1) if abs(ratio - 1) < _SQUARE else (max(ratio, 1), max(1 / ratio, 1))

    def position(self, plane: object, x: float, y: float) -> list[float]:
        """The index along each of the image's axes, for a column and row of a plane."""
        others = self._others()
        number = whole_number("plane", plane, 0, math.prod(others.values()) - 1)
        indices = np.unravel_index(number, [*others.values()] or [1])
        position: dict[int, float] = dict(zip(others, map(int, indices), strict=False))
        for axis, at, length in zip((self.across, self.down), (x, y), self.size, strict=True):
            position[axis.number] = length - 1 - at if axis.is_reversed else at
        return [position[number] for number in sorted(position)]

    def describe(self) -> dict[str, Json]:
        (width, height), others = self.size, self._others()
        sliders: list[Json] = []
        for number, count in others.items():
            is_frames = self.image.frames and number == 0
            label = (
                "Frame"
                if is_frames
                else "Slice"
                if len(others) - self.image.frames == 1
                else f"Axis {number}"
            )
            sliders.append({"label": label, "count": count, "start": 0 if is_frames else count // 2})
        return {
            "label": self.label,
            "width": width,
            "height": height,
            "stretch": self.stretch,
            "sliders": sliders,
        }

    def _others(self) -> dict[int, int]:
        """The length of each axis that is not on the screen."""
        return {
            number: length for number, length in enumerate(self.image.shape) if number not in self.numbers
        }


def slicings(image: Image) -> list[Slicing]:
    """The usual way first, and for a volume the others that show more than a line."""
    first, *others = _of_body(image, image.place) if isinstance(image.place, Scanner) else _of_array(image)
    return [first, *(each for each in others if min(each.size) > 1)]


def _of_array(image: Image) -> list[Slicing]:
    numbers = range(image.frames, len(image.shape))[::-1][:3]
    spacing = image.spacing[::-1] if image.spacing else [1 / dots for dots in image.dpi or () if dots > 0]
    sizes = itertools.chain(spacing if len(spacing) >= len(numbers) else (), itertools.repeat(1.0))
    axes = [
        Axis(number, name, spacing=size) for number, name, size in zip(numbers, "xyz", sizes, strict=False)
    ]
    return [Slicing(f"{a.name}{b.name}".upper(), image, a, b) for a, b in itertools.combinations(axes, 2)]


def _of_body(image: Image, place: Scanner) -> list[Slicing]:
    """The plane with the finest pixels comes first, as the scan was taken in that."""
    directions = require("nibabel", "nifti", "Showing a scan").io_orientation(place.affine)
    if np.isnan(directions).any():  # The affine is singular.
        return _of_array(image)
    spacing = image.spacing or (1.0,) * 3
    axes = {
        int(direction): Axis(number, name, sign < 0, size)
        for number, name, (direction, sign), size in zip(
            range(image.frames, len(image.shape)), "ijk", directions, spacing, strict=False
        )
    }
    # Rows run down the screen, but forward and up are drawn at its top.
    found = [
        Slicing(label, image, axes[a], axes[b]._replace(is_reversed=not axes[b].is_reversed))
        for (a, b), label in _BODY_PLANES.items()
        if a in axes and b in axes
    ]
    return sorted(found, key=lambda each: (min(each.size) == 1, round(max(each.stretch))))
