"""The `ignore` option: a value, a color, or a plain background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pixclust.checks import flag, number
from pixclust.color.band_map import BandMap
from pixclust.color.names import parse_color
from pixclust.color.spaces import white_level
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image

BORDER = "border"

#: The relative tolerance of a value that was converted to other units, to allow for float32 rounding.
_ROUNDING = 1e-6


#: A number for every band, a number for each, a color's name or hex code, or "border".
IgnoredValue: TypeAlias = float | Sequence[float] | np.ndarray | str


@dataclass(frozen=True)
class Ignore:
    """Pixels to leave out.

    Attributes:
        value: a number for every band, a number for each band, a hex code or CSS name, or "border", which is
            a plain background connected to the edge.
        tolerance: how far each band may be from the value, in the image's units. By default a value must
            match exactly, and a background within what its own noise suggests.
        collar: leave out the zeros around a georeferenced scene that has no nodata value.
    """

    value: Any = None
    tolerance: float | None = None
    collar: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "collar", flag("collar", self.collar))
        if self.value is None and self.tolerance is None:
            return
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

    def before(self, band_map: BandMap, dtype: np.dtype, mapped_dtype: np.dtype) -> "Ignore":
        """The same pixels, as the values of `dtype` that `band_map` turns into those of `mapped_dtype`."""
        gain = max(map(abs, band_map.gain))
        tolerance = self.tolerance and self.tolerance / gain
        if self.value is None or isinstance(self.value, str):
            return replace(self, tolerance=tolerance)
        if isinstance(self.value, tuple) and len(self.value) != len(band_map.order):
            return self  # `box` refuses it.
        if not band_map.rescales:
            moved = isinstance(self.value, tuple) and tuple(np.take(self.value, np.argsort(band_map.order)))
            return replace(self, value=moved or self.value)
        values = band_map.backward(np.broadcast_to(self.value, len(band_map.order)))
        if dtype.kind != "f":
            return replace(self, value=values if tolerance else values.round(), tolerance=tolerance)
        # Floats stand for the whole number that they are nearest to.
        slack = _ROUNDING * abs(np.nan_to_num(values)).max() if mapped_dtype.kind == "f" else 0.49 / gain
        return replace(self, value=values, tolerance=(tolerance or 0) + slack)

    def marks_gaps(self, dtype: np.dtype) -> bool:
        """Whether the value is 0 or an end of this integer type, which fill gaps under any scale."""
        ends = (0, np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else ()
        return not self.tolerance and self.value in ends


#: What the `ignore` option takes. A pair of a color and a number is that color with a tolerance.
IgnoreLike: TypeAlias = Ignore | IgnoredValue | tuple[IgnoredValue, float]


def as_ignore(ignore: IgnoreLike | None) -> Ignore | None:
    if ignore is None or isinstance(ignore, Ignore):
        return ignore
    if (
        isinstance(ignore, (tuple, list))
        and len(ignore) == 2
        and isinstance(ignore[0], (str, tuple, list, np.ndarray))
    ):
        return Ignore(*ignore)
    return Ignore(ignore)
