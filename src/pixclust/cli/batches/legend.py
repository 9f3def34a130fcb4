"""--codes and --colors, as the keywords of `save`."""

import re
from collections.abc import Callable
from typing import TypeVar

from pixclust.cli.groups import Files
from pixclust.color.names import parse_color
from pixclust.errors import OptionError
from pixclust.results.saving.legend import SaveOptions

T = TypeVar("T")


def legend_options(files: Files) -> SaveOptions:
    options: SaveOptions = {}
    if files.label_codes is not None:
        codes = _entries("--codes", files.label_codes, _code)
        options["codes"] = codes[0] if isinstance(codes, list) and len(codes) == 1 else codes
    if files.label_colors is not None:
        options["colors"] = _entries("--colors", files.label_colors, parse_color)
    return options


def _entries(flag: str, text: str, parse: Callable[[str], T]) -> list[T] | dict[str, T]:
    """`VALUE,VALUE` or `NAME=VALUE,NAME=VALUE`. Commas inside parentheses, as in rgb(), do not count."""
    entries = [entry.rpartition("=") for entry in re.split(r",(?![^(]*\))", text)]
    if not any(equals for _, equals, _ in entries):
        return [parse(value) for _, _, value in entries]
    named = {name.strip(): parse(value) for name, equals, value in entries if equals}
    if len(named) < len(entries):
        raise OptionError(f"{flag} takes a different NAME= before each value, or none at all, not {text!r}.")
    return named


def _code(text: str) -> int:
    if not text.strip().isdecimal():
        raise OptionError(f"--codes takes whole numbers from 0, such as 10,20,30, not {text!r}.")
    return int(text)
