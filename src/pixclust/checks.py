"""Checks of option values, worded one way everywhere."""

import math
import numbers
from collections.abc import Collection

from pixclust.errors import OptionError


def whole_number(name: str, value: object, least: int = 0, most: float = math.inf) -> int:
    """Return `value` if it is a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise OptionError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def number(
    name: str, value: object, least: float = 0, below: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` if it is at least `least` (with `above`, more than that) and less than `below`."""
    if not isinstance(value, numbers.Real) or not least <= float(value) < below or (above and value == least):
        span = f"above {least}" if above else f"of {least} or more"
        raise OptionError(
            f"{name} must be a number {span}{f' and below {below}' * (below < math.inf)}, not {value!r}."
        )
    return float(value)


def number_up_to(name: str, value: object, most: float) -> float:
    """Return `value` if it is from 0 to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= most:
        raise OptionError(f"{name} must be a number from 0 to {most}, not {value!r}.")
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value` if it is among `choices`."""
    if not isinstance(value, str) or value not in choices:
        import difflib

        close = difflib.get_close_matches(str(value).lower(), choices, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        shown = repr(value) if isinstance(value, str) else f"a {type(value).__name__}"
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {shown}.{hint}")
    return value


def checked_seed(seed: object, name: str = "seed") -> int:
    """Return `seed` if kernels can take it."""
    return whole_number(name, seed, 0, 2**62)


def flag(name: str, value: object) -> bool:
    """Return `value` if it is true or false, and not merely truthy, as "no" is."""
    if value not in (True, False):
        raise OptionError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
