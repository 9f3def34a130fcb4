"""The `ignore` option: a value, a color, or a plain background."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pixclust.checks import number
from pixclust.color.names import parse_color
from pixclust.color.spaces import white_level
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image

BORDER = "border"


@dataclass(frozen=True)
class Ignore:
    """Pixels to leave out.

    Attributes:
        value: a number for every band, a number for each band, a hex code or CSS name, or "border", which is
            a plain background connected to the edge.
        tolerance: how far each band may be from the value, in the image's units. By default a value must
            match exactly, and a background within what its own noise suggests.
    """

    value: Any
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            object.__setattr__(self, "tolerance", number("The tolerance of ignore", self.tolerance))
        if isinstance(self.value, str):
            if self.value != BORDER:
                parse_color(self.value)
            return
        try:
            values = np.array(self.value)
        except ValueError:
            values = np.zeros(0)
        if values.dtype.kind not in "biuf" or values.ndim > 1 or not values.size:
            raise OptionError(
                f'ignore must be a number, a number for each band, a color or "border", not {self.value!r}.'
            )
        object.__setattr__(self, "value", tuple(values.tolist()) if values.ndim else values.item())

    def box(self, image: Image) -> tuple[list, list]:
        """The lowest and the highest value that is left out, for each band."""
        values = self.value
        if isinstance(values, str):
            color = parse_color(values)[:3]
            color = color[:1] if image.n_bands == 1 and len(set(color)) == 1 else color
            if len(color) != image.n_bands:
                raise DataError(
                    f"ignore={values!r} is a color, which the {image.n_bands}-band {image.name} cannot hold."
                )
            values = tuple(channel * white_level(image.dtype) / 255 for channel in color)
        if not isinstance(values, tuple):
            values = (values,) * image.n_bands
        if len(values) != image.n_bands:
            raise DataError(f"ignore has {len(values)} values, but {image.name} has {image.n_bands} bands.")
        tolerance = self.tolerance or 0
        return [value - tolerance for value in values], [value + tolerance for value in values]


def as_ignore(ignore: Any) -> Ignore | None:
    """Read the option. A pair of a color and a number is that color with a tolerance."""
    if ignore is None or isinstance(ignore, Ignore):
        return ignore
    if (
        isinstance(ignore, (tuple, list))
        and len(ignore) == 2
        and isinstance(ignore[0], (str, tuple, list, np.ndarray))
    ):
        return Ignore(*ignore)
    return Ignore(ignore)
