"""The options of `quantize`, checked once."""

import numbers
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import numpy as np

from pixclust.checks import flag, number_up_to, one_of, whole_number
from pixclust.color.names import hex_code, parse_color
from pixclust.errors import FileError, OptionError
from pixclust.limits import MAX_COLORS

if TYPE_CHECKING:
    from pixclust.palettes.palette import Palette

Dither = Literal["none", "diffusion", "ordered"]
SpaceName = Literal["auto", "raw", "lab", "oklab", "ycbcr"]

#: A color or several: names, hex codes, or 3 or 4 numbers from 0 to 255.
Colors = str | Sequence[int] | Sequence[str | Sequence[int]] | np.ndarray
PaletteLike: TypeAlias = "Palette | os.PathLike[str] | Colors"

DITHERS = get_args(Dither)
SPACES = get_args(SpaceName)

#: Passing on all of the error adds grain and bytes, and much less than this lets bands show.
DEFAULT_STRENGTH = 0.78

#: With this many colors or fewer, bands are wide enough to be worth more grain.
FEW_COLORS, FEW_COLORS_STRENGTH = 32, 0.88

#: A palette larger than this has many colors, and is fitted more quickly.
MANY_COLORS = 64

#: A palette that was not made for the picture leaves more to be mixed.
GIVEN_PALETTE_STRENGTH = 0.95

#: The quality that `colors="auto"` aims for.
AUTO_QUALITY = 75


@dataclass(frozen=True, eq=False)
class Options:
    """What to make of a picture.

    Attributes:
        colors: the most entries; None for all of a given palette.
        strength: of the dithering; 0 if there is none.
        palette, keep: (n, 4) uint8.
        quality: if given, the fewest entries that reach it are used.
        insists: the caller named that quality, and is told if it is out of reach.
        levels: (4,), the largest code of each channel.
    """

    colors: int | None
    dither: str
    strength: float
    palette: np.ndarray | None
    keep: np.ndarray
    quality: float | None
    insists: bool
    levels: np.ndarray
    space: str
    stretch: bool
    fit_tones: bool

    @classmethod
    def of(
        cls,
        colors: int | str | None = None,
        *,
        dither: str = "diffusion",
        strength: float | None = None,
        palette: "PaletteLike | None" = None,
        keep: Colors = (),
        quality: float | None = None,
        bits: int | Sequence[int] = 8,
        space: str = "auto",
        stretch: bool = False,
        fit_tones: bool = True,
        hard_alpha: bool = False,
    ) -> "Options":
        """Check the arguments of `quantize`."""
        insists = quality is not None
        if insists:
            quality = number_up_to("quality", quality, 100)
        if isinstance(colors, str):
            if colors != "auto":
                raise OptionError(
                    f'colors must be "auto" or a number from 2 to {MAX_COLORS}, not {colors!r}.'
                )
            colors, quality = MAX_COLORS, quality if insists else AUTO_QUALITY
        elif colors is not None:
            colors = whole_number("colors", colors, 2, MAX_COLORS)
        elif palette is None or insists:
            colors = MAX_COLORS
        if one_of("dither", dither, DITHERS) == "none" and strength is not None:
            raise OptionError('strength cannot apply when dither is "none".')
        default = GIVEN_PALETTE_STRENGTH
        if palette is None:
            default = FEW_COLORS_STRENGTH if colors and colors <= FEW_COLORS else DEFAULT_STRENGTH
        strength = number_up_to("strength", default if strength is None else strength, 1)
        if dither == "none" or not strength:
            dither, strength = "none", 0.0
        given, keep = None if palette is None else _given_palette(palette), color_rows("keep", keep)
        if len(keep) > 1:
            keep = keep[np.sort(np.unique(keep.view(np.uint32), return_index=True)[1])]
        space = one_of("space", space, SPACES)
        stretch, fit_tones, levels = flag("stretch", stretch), flag("fit_tones", fit_tones), _levels(bits)
        if given is not None and (levels < 255).any():
            raise OptionError("bits cannot apply: a given palette is used as it is.")
        if flag("hard_alpha", hard_alpha):
            levels[3] = 1
        options = cls(
            colors, dither, strength, given, keep, quality, insists, levels, space, stretch, fit_tones
        )
        options._check_together()
        return options

    @property
    def is_free(self) -> bool:
        """Nothing was asked of the palette but its size."""
        return self.keeps_gamut and not len(self.keep) and self.levels[3] == 255

    @property
    def keeps_gamut(self) -> bool:
        """A given palette and the levels of `bits` are sRGB. Any other palette is in the picture's gamut."""
        return self.palette is None and bool((self.levels[:3] == 255).all())

    def rounded(self, channels: np.ndarray) -> np.ndarray:
        """The nearest bytes that `bits` allows to (n, 4) channels from 0 to 1."""
        return np.rint(np.rint(channels * self.levels) * (255 / self.levels)).astype(np.uint8)

    def _check_together(self) -> None:
        asked = self.keep if self.palette is None else np.concatenate([self.keep, self.palette])
        if self.levels[3] == 1 and len(translucent := asked[asked[:, 3] % 255 > 0]):
            raise OptionError(
                f"Cannot use {hex_code(translucent[0])}, which is translucent, when alpha is only on or off."
            )
        if self.palette is not None and self.colors is None and len(self.palette) > MAX_COLORS:
            raise OptionError(
                f"The palette has {len(self.palette)} colors, but a picture holds {MAX_COLORS}. "
                f"To use the best of them, pass colors={MAX_COLORS} (--colors {MAX_COLORS})."
            )
        if len(self.keep) > (most := self.colors or MAX_COLORS):
            raise OptionError(f"Cannot keep {len(self.keep)} colors in a palette of {most}.")
        for color, nearest in zip(self.keep, self.rounded(self.keep / 255), strict=True):
            if (color != nearest).any():
                shown = slice(3 + (color[3] < 255))
                raise OptionError(
                    f"Cannot keep {hex_code(color[shown])} with so few bits. "
                    f"The nearest that they allow is {hex_code(nearest[shown])}."
                )


def color_rows(name: str, colors: object) -> np.ndarray:
    """(n, 4) uint8 RGBA for one color or several: names, hex codes, or 3 or 4 numbers from 0 to 255."""
    colors = np.asarray(colors).tolist() if hasattr(colors, "__array__") else colors
    colors = list(colors) if isinstance(colors, Iterable) and not isinstance(colors, str) else [colors]
    if colors and all(isinstance(item, numbers.Number) for item in colors):
        colors = [colors]
    rows = np.full((len(colors), 4), 255, np.uint8)
    for row, color in zip(rows, colors, strict=True):
        channels = parse_color(color) if isinstance(color, str) else color
        channels = list(channels) if isinstance(channels, Iterable) else []
        if len(channels) not in (3, 4) or not all(
            isinstance(value, numbers.Integral) and 0 <= int(value) <= 255 for value in channels
        ):
            raise OptionError(
                f"{name} takes names, hex codes, or 3 or 4 whole numbers from 0 to 255, not {color!r}."
            )
        row[: len(channels)] = channels
    return rows


def _given_palette(palette: PaletteLike) -> np.ndarray:
    if isinstance(palette, str | os.PathLike):
        palette = _named_or_loaded(palette)
    rows = color_rows("palette", palette)
    if not len(rows):
        raise OptionError("The palette is empty.")
    return rows


def _named_or_loaded(name: "str | os.PathLike[str]") -> "Palette | Sequence[str]":
    """A file comes before a named palette. Case, hyphens and spaces in a name do not matter."""
    from pixclust.palettes.named import NAMED_PALETTES
    from pixclust.palettes.reading import load_palette

    if isinstance(name, str) and re.fullmatch(r"[\w -]+", name) and not Path(name).is_file():
        if named := NAMED_PALETTES.get(re.sub("[ _-]", "", name.lower())):
            return named
        if not Path(name).exists():
            raise FileError(f"{name} is neither a file nor a named palette: {', '.join(NAMED_PALETTES)}.")
    return load_palette(name)


def _levels(bits: int | Sequence[int]) -> np.ndarray:
    each = list(bits) if isinstance(bits, Iterable) and not isinstance(bits, str) else [bits] * 4
    if len(each) not in (3, 4):
        raise OptionError(
            f"bits must be one number, or one for each channel such as (5, 6, 5), not {bits!r}."
        )
    return np.array([2 ** whole_number("bits", count, 1, 8) - 1 for count in [*each, 8][:4]])
