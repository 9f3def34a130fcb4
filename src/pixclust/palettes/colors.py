"""The contents of a palette, which its readers and writers work on."""

from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from pixclust.color.families import names_of
from pixclust.color.names import hex_code
from pixclust.errors import DataError
from pixclust.runtime.properties import cached_property


class Swatch(NamedTuple):
    """One color as a file gives it: 3 or 4 channels from 0 to 255."""

    color: tuple[int, ...]
    name: str = ""
    share: float | None = None


class PaletteRow(TypedDict):
    """A row of `Palette.table()`."""

    hex: str
    rgb: list[int]
    name: str
    share: NotRequired[float]


@dataclass(frozen=True, eq=False, repr=False)
class ColorList:
    """Colors in order.

    Attributes:
        colors: (n, 3) uint8 sRGB, or (n, 4) with opacity.
        shares: (n,), the share of the pixels that each color stands for; None if that is not known.
        given_names: what a palette file called each color; "" where it said nothing.
        title: what a palette file called the whole.
    """

    colors: np.ndarray
    shares: np.ndarray | None = None
    given_names: tuple[str, ...] | None = None
    title: str = ""

    def __post_init__(self) -> None:
        colors = np.asarray(self.colors)
        if colors.ndim != 2 or colors.shape[1] not in (3, 4) or not len(colors):
            raise DataError(f"A palette needs rows of 3 or 4 channels, not the shape {colors.shape}.")
        if colors.dtype.kind not in "iu" or colors.min() < 0 or colors.max() > 255:
            raise DataError("The channels of a palette must be whole numbers from 0 to 255.")
        if any(each is not None and len(each) != len(colors) for each in (self.shares, self.given_names)):
            raise DataError(f"A palette of {len(colors)} colors needs as many shares and names, or none.")
        object.__setattr__(self, "colors", np.ascontiguousarray(colors, np.uint8))

    @property
    def hex(self) -> list[str]:
        """Each color as `#rrggbb`, or as `#rrggbbaa` if it is not opaque."""
        return [hex_code(color[:3] if color[3:] == [255] else color) for color in self.colors.tolist()]

    @cached_property
    def names(self) -> list[str]:
        """Each color's given name, or else its everyday one, such as "dark red"."""
        given = self.given_names or [""] * len(self)
        return [own or everyday for own, everyday in zip(given, names_of(self.colors), strict=True)]

    def table(self) -> list[PaletteRow]:
        """For each color, its `hex`, `rgb`, `name` and, if known, `share`."""
        rows: list[PaletteRow] = [
            {"hex": code, "rgb": color[:3], "name": name}
            for code, color, name in zip(self.hex, self.colors.tolist(), self.names, strict=True)
        ]
        for row, share in zip(rows, () if self.shares is None else self.shares, strict=False):
            row["share"] = float(share)
        return rows

    def __len__(self) -> int:
        return len(self.colors)

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.colors, dtype=dtype, copy=copy)
