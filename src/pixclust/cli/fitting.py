"""From the options that `segment`, `binarize`, `regions` and `palette` share to the library's arguments.

Each `take` function removes its options from the command's, and leaves the rest for `Batch`.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pixclust.choose.registry import rule_type
from pixclust.cli import settings
from pixclust.cli.options import given, number, numbers
from pixclust.cluster.registry import method_type
from pixclust.errors import OptionError
from pixclust.image.ignore import Ignore

_FITTING = ("k", "method", "space", "exact", "seed")


def take_labeling(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments that apply to a saved model too."""
    ignore = _ignore(options.pop("ignore"), options.pop("ignore_tolerance"))
    if options.pop("keep_collar"):
        ignore = replace(ignore or Ignore(), collar=False)
    return given(ignore=ignore, **_take(options, ("smooth", "min_region")))


def take_fitting(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a fit. A flag goes to the method if that has the setting, and else to the rule."""
    chosen, flagged = _take(options, _FITTING), _take(options, settings.FLAGS)
    spec, n_flags = chosen.get("method", "kmeans"), len(flagged)
    method = settings.configured(spec, method_type, flagged)
    # With no method asked for, a rule's own fit stands.
    if "method" in chosen or len(flagged) < n_flags:
        chosen["method"] = method
    meant_for = f"--method {spec}" + (f" with -k {chosen['k']}" if "k" in chosen else "")
    if "k" in chosen or flagged:
        chosen["k"] = _k(chosen.get("k", "auto").strip(), flagged if method.takes_k else {})
    settings.refuse_unused(flagged, meant_for)
    return chosen


def refuse_fitting(options: dict[str, Any]) -> None:
    """In place of `take_fitting`, where nothing is fitted."""
    settings.refuse_unused(_take(options, (*_FITTING, *settings.FLAGS)), "a saved model")


def _take(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return given(**{name: options.pop(name, None) for name in names})


def _k(text: str, flagged: dict[str, str]) -> Any:
    if text.lower() == "auto" and not flagged:
        return "auto"  # Unlike the rule of that name, this also suits a method that finds its own K.
    if not text[:1].isalpha():
        with suppress(ValueError):
            return number(text)
    return settings.configured(text, rule_type, flagged)


def _ignore(text: str | None, tolerance: float | None) -> Ignore | None:
    if text is None:
        if tolerance is not None:
            raise OptionError("--ignore-tolerance cannot apply without --ignore.")
        return None
    if re.fullmatch(r"0\d{5}", text):  # No one pads a number so: it is a hex code that lost its #.
        return Ignore(f"#{text}", tolerance)
    try:
        values = numbers(text)
    except ValueError:
        return Ignore(text.lower(), tolerance)
    return Ignore(values if len(values) > 1 else values[0], tolerance)
