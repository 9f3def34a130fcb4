"""Methods and rules from the command line. Their options are the fields of their dataclasses.

Any field can be set as NAME:FIELD=VALUE,FIELD=VALUE, so a new method needs no change here. The common ones
also have flags.
"""

import dataclasses
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

import click

from pixclust.checks import one_of
from pixclust.cli.options import Decorator, number, numbers
from pixclust.errors import OptionError

T = TypeVar("T")

#: Each field that has a flag, with the flag's metavar and help.
FLAGS = {
    "k_min": ("N", "The fewest classes that a rule may choose."),
    "k_max": ("N", "The most classes that a rule may choose."),
    "init": ("START", "split, k-means++, random, or centers such as '10,20,30;200,190,180' or 'navy;white'."),
    "n_init": ("N", "kmeans: how many starts to try."),
    "max_iter": ("N", "The most iterations."),
    "tol": ("X", "Stop when an iteration changes less than this."),
    "trim": ("SHARE", "kmeans: leave this share of outliers out of the fit, such as 0.01."),
    "covariance": ("KIND", "gmm: full, diag, spherical or tied."),
    "bandwidth": ("X", "meanshift: the radius of its window, in the working space."),
    "spatial_radius": ("PX", "meanshift: the radius of its window, in pixels."),
}
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


def flags(*fields: str) -> list[Decorator]:
    """The options that set these fields. Their values are collected, as typed, in `Fitting.settings`."""
    return [
        click.option(_flag(name), metavar=metavar, help=text, callback=_collect, expose_value=False)
        for name in fields
        for metavar, text in [FLAGS[name]]
    ]


def _collect(context: click.Context, flag: click.Parameter, text: str | None) -> None:
    if text is not None:
        context.params.setdefault("settings", {})[flag.name] = text


def configured(spec: str, type_of: Callable[[str], type[T]], flagged: dict[str, str]) -> T:
    """The dataclass that `spec` names, with its settings, and with each of `flagged` that is a field of it.

    Those are removed from `flagged`.
    """
    name, _, listed = spec.partition(":")
    kind = type_of(name := name.strip().lower())
    fields = {field.name: field for field in dataclasses.fields(kind) if field.init}  # type: ignore[arg-type]
    texts = {field: flagged.pop(field) for field in list(flagged) if field in fields}
    for setting in re.split(r",(?=\s*[a-z][\w-]*\s*=)", listed) if listed.strip() else ():
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise OptionError(f"{setting!r} is not a setting. Write {name}:NAME=VALUE,NAME=VALUE.")
        if (key := one_of(f"A setting of {name}", key.replace("-", "_"), fields)) in texts:
            raise OptionError(f"{key} is set twice.")
        texts[key] = text
    return kind(**{key: _value(fields[key], text) for key, text in texts.items()})


def refuse_unused(flagged: Collection[str], to: str) -> None:
    """Refuse the flags that nothing took. `to` is what they were meant for, such as "kmeans"."""
    if flagged:
        raise OptionError(f"{' and '.join(map(_flag, flagged))} cannot apply to {to}.")


def _flag(field: str) -> str:
    return "-k" if field == "k" else "--" + field.replace("_", "-")


def _value(field: dataclasses.Field, text: str) -> object:
    """What `text` spells. The dataclass checks its range."""
    if ";" in text or "," in text:
        rows = [_row(part.strip()) for part in text.split(";") if part.strip()]
        return rows if ";" in text else list(rows[0])
    value: object = _WORDS.get(text.lower(), text.lower())
    with suppress(ValueError):
        value = number(text)
    declared = field.type.__name__ if isinstance(field.type, type) else str(field.type)
    if "bool" in declared and value not in (True, False, None):
        raise OptionError(f"{field.name} must be true or false, not {text!r}.")
    return value


def _row(text: str) -> tuple[float, ...]:
    from pixclust.color.names import parse_color

    try:
        return numbers(text)
    except ValueError:
        return parse_color(text)
