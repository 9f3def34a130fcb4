"""What each label is called, how it is colored, and the number that it is stored as."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypedDict, TypeVar

import numpy as np

from pixclust.checks import whole_number
from pixclust.color.names import parse_color
from pixclust.errors import DataError, OptionError

T = TypeVar("T")

Color = str | Sequence[int]

#: The first of consecutive codes, a code for each label, or codes by name or number.
Codes = int | Iterable[int] | Mapping[str, int] | Mapping[int, int]

#: A color for each label, or some colors by name or number.
Colors = Iterable[Color] | Mapping[str, Color] | Mapping[int, Color]

#: Color tables and lists of names have an entry for every code up to the largest, and stop at 16 bits.
_LARGEST_CODE = 65_535


class SaveOptions(TypedDict, total=False):
    """The keywords of `save` that every result with labels has."""

    format: str | None
    codes: Codes | None
    colors: Colors | None


class Legend(NamedTuple):
    """For each label its (3,) uint8 color, and if there are any, its name and the user's code."""

    colors: np.ndarray
    names: Sequence[str] | None = None
    codes: np.ndarray | None = None

    def chosen(self, codes: Codes | None, colors: Colors | None) -> "Legend":
        """With the user's choices, checked."""
        table = self.colors
        if colors is not None:
            table = table.copy()
            for label, color in self._by_label("colors", colors, _color).items():
                table[label] = color
        return Legend(table, self.names, None if codes is None else self._codes(codes))

    def by_code(self) -> "Legend":
        """With an entry for each code from 0. Classes that share one have the first's color and all names."""
        assert self.codes is not None
        used, first = np.unique(self.codes, return_index=True)
        colors = np.zeros((used.max(initial=0) + 1, 3), np.uint8)
        colors[used] = self.colors[first]
        names = [""] * len(colors)
        for code, name in zip(self.codes, self.names or (), strict=False):
            names[code] += f", {name}" if names[code] else name
        return Legend(colors, names if self.names else None)

    def _codes(self, codes: Codes) -> np.ndarray:
        count = len(self.colors)
        if not isinstance(codes, Iterable):
            return whole_number("codes", codes, 0, _LARGEST_CODE) + np.arange(count)
        given = self._by_label("codes", codes, lambda code: whole_number("A code", code, 0, _LARGEST_CODE))
        if len(given) < count:
            missing = min(set(range(count)) - set(given))
            name = repr(self.names[missing]) if self.names else f"label {missing}"
            raise DataError(f"codes has none for {name}. Give it one, or 0 to leave it out.")
        return np.array([given[label] for label in range(count)], int)

    def _by_label(self, option: str, given: object, check: Callable[[object], T]) -> dict[int, T]:
        if isinstance(given, Mapping):
            return {self._label(option, key): check(value) for key, value in given.items()}
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise OptionError(f"{option} must be a list, or a dict by name or number, not {given!r}.")
        values = [check(value) for value in given]
        if len(values) != len(self.colors):
            raise DataError(
                f"{option} has {len(values):,} entries, but there are {len(self.colors):,} labels."
            )
        return dict(enumerate(values))

    def _label(self, option: str, key: object) -> int:
        """A name comes before a number that is spelled the same, as the command line gives it."""
        if self.names and key in self.names:
            return self.names.index(key)
        number = int(key) if isinstance(key, str) and key.isdecimal() else key
        if isinstance(number, numbers.Integral) and 0 <= int(number) < len(self.colors):
            return int(number)
        known = ", ".join(map(repr, self.names)) if self.names else f"0 to {len(self.colors) - 1}"
        raise DataError(f"{option} has an entry for {key!r}, but the labels are {known}.")


def _color(color: object) -> tuple[int, ...]:
    channels = parse_color(color) if isinstance(color, str) else color
    values = tuple(channels) if isinstance(channels, Iterable) else ()
    if len(values) != 3 and values[3:] != (255,):
        raise OptionError(f'A label\'s color is opaque, such as "teal" or (0, 128, 128), not {color!r}.')
    return tuple(whole_number("Each channel of a color", value, 0, 255) for value in values[:3])
