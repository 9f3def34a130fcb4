"""From the flags that `segment`, `binarize`, `regions` and `palette` share to the library's arguments."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, TypedDict, cast

from pixclust.choose.registry import rule_type
from pixclust.choose.rule import Rule
from pixclust.cli import settings
from pixclust.cli.groups import Fitting, Labeling
from pixclust.cli.options import number, numbers
from pixclust.cluster.method import Method
from pixclust.cluster.registry import method_type
from pixclust.errors import OptionError
from pixclust.image.ignore import Ignore

if TYPE_CHECKING:
    from pixclust.pipeline.options import SpaceName

K = int | Rule | Literal["auto"]


class FitArguments(TypedDict):
    """The keywords that every function which fits a model takes."""

    method: Method | None
    space: "SpaceName"
    exact: bool
    seed: int


class LabelArguments(TypedDict):
    """The keywords that `Model.apply` takes too."""

    ignore: Ignore | None
    smooth: float
    min_region: int


def label_arguments(labeling: Labeling) -> LabelArguments:
    ignore = _ignore(labeling.ignore, labeling.ignore_tolerance)
    if labeling.keep_collar:
        ignore = replace(ignore or Ignore(), collar=False)
    return {"ignore": ignore, "smooth": labeling.smooth, "min_region": labeling.min_region}


def fit_arguments(fitting: Fitting) -> tuple[K | None, FitArguments]:
    """`k`, if a flag sets it, and the rest. A setting goes to the method if that has it, else the rule."""
    unused = _settings(fitting)
    spec = "kmeans" if fitting.method is None else fitting.method
    method = settings.configured(spec, method_type, unused)
    # Without a method, a rule keeps the fit that it made while choosing K.
    has_method = fitting.method is not None or len(unused) < len(fitting.settings)
    k = None
    if fitting.k is not None or unused:
        k = _k("auto" if fitting.k is None else fitting.k.strip(), unused if method.takes_k else {})
    settings.refuse_unused(unused, f"--method {spec}" + f" with -k {fitting.k}" * (fitting.k is not None))
    return k, {
        "method": method if has_method else None,
        "space": "auto" if fitting.space is None else fitting.space,
        "exact": bool(fitting.exact),
        "seed": fitting.seed or 0,
    }


def flatten_argument(fitting: Fitting) -> bool | float:
    return bool(fitting.flatten) if fitting.flatten_length is None else fitting.flatten_length


def refuse_fitting(fitting: Fitting) -> None:
    """Refuse every flag of a fit, as a saved model is used instead."""
    flags = [name for name, value in fitting._asdict().items() if value is not None and name != "settings"]
    settings.refuse_unused([*flags, *_settings(fitting)], "a saved model")


def _settings(fitting: Fitting) -> dict[str, str]:
    """In the order of the help, in which messages list them."""
    return {name: fitting.settings[name] for name in settings.FLAGS if name in fitting.settings}


def _k(text: str, flagged: dict[str, str]) -> K:
    if text.lower() == "auto" and not flagged:
        return "auto"  # Unlike the rule of that name, this also suits a method that finds its own K.
    if not text[:1].isalpha():
        with suppress(ValueError):
            return cast(int, number(text))  # The library refuses a fraction, and names the range.
    return settings.configured(text, rule_type, flagged)


def _ignore(text: str | None, tolerance: float | None) -> Ignore | None:
    if text is None:
        if tolerance is not None:
            raise OptionError("--ignore-tolerance cannot apply without --ignore.")
        return None
    if re.fullmatch(r"0\d{5}", text):  # Six digits with a leading zero are a hex code without its #.
        return Ignore(f"#{text}", tolerance)
    try:
        values = numbers(text)
    except ValueError:
        return Ignore(text.lower(), tolerance)
    return Ignore(values if len(values) > 1 else values[0], tolerance)
