"""Scoring signatures by how well they hold some colors, in some shares."""

import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pixclust.checks import number
from pixclust.color.names import parse_color
from pixclust.errors import OptionError
from pixclust.limits import MAX_SEARCH_COLORS
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, lane_numbers, splat, sqrt, store, take
from pixclust.search.codebook import likeness
from pixclust.search.scanning import scan
from pixclust.search.signature import SHARES_START, SIGNATURE_BYTES

#: Colors of the codebook that are less like the wanted one than this do not count at all.
_LEAST_LIKENESS = 0.003

#: What a color that is missing counts for, so that pictures with only some of the colors still have an order.
_ABSENT = 0.02

#: A color and its share.
Wish = tuple[tuple[int, ...], float]


def as_wishes(colors: Any) -> list[Wish]:
    """Read `colors`. Those without a share divide what is left; shares that pass 1 in all are proportions."""
    if isinstance(getattr(colors, "colors", None), np.ndarray):  # A palette.
        shares = [None] * len(colors.colors) if colors.shares is None else colors.shares
        colors = list(zip(colors.colors, shares, strict=True))
    elif isinstance(colors, Mapping):
        colors = list(colors.items())
    elif not isinstance(colors, list | tuple | set | np.ndarray) or _is_rgb(colors):
        colors = [colors]
    if not 1 <= len(colors) <= MAX_SEARCH_COLORS:
        raise OptionError(f"A search takes 1 to {MAX_SEARCH_COLORS} colors, not {len(colors)}.")
    wishes = [_wish(entry) for entry in colors]
    given = sum(share for _, share in wishes if share is not None)
    n_open = sum(share is None for _, share in wishes)
    if n_open and given >= 1:
        raise OptionError(
            f"The shares add up to {given:g}, which leaves nothing for the colors that have none. "
            "Give shares below 1, such as 0.2 or 20%, or one for every color."
        )
    return [
        (color, (1 - given) / n_open if share is None else share / max(1, given)) for color, share in wishes
    ]


def scores_by_colors(signatures: np.ndarray, wishes: list[Wish]) -> np.ndarray:
    """(n,) scores from 0 to 1. As they are a geometric mean, having every color beats having much of one."""
    logs = np.zeros(len(signatures), np.float32)
    for color, share in wishes:
        alike = likeness(color)
        order = np.argsort(-alike, kind="stable")[: (alike > _LEAST_LIKENESS).sum()]
        drops = -np.diff(alike[order], append=0).astype(np.float32)
        presence = scan(_presence, signatures, 1, SHARES_START + order, drops, np.float32(share))[0]
        logs += np.log(_ABSENT + (1 - _ABSENT) * presence)
    return ((np.exp(logs / len(wishes)) - _ABSENT) / (1 - _ABSENT)).clip(0, 1)


def _is_rgb(value: Any) -> bool:
    is_sequence = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_sequence and len(value) in (3, 4) and all(isinstance(each, numbers.Integral) for each in value)


def _wish(entry: Any) -> tuple[tuple[int, ...], float | None]:
    color, share = entry, None
    if isinstance(entry, str) and (parts := re.fullmatch(r"(.*)[:=]\s*([0-9]*[.]?[0-9]+)\s*(%?)\s*", entry)):
        color, share = parts[1], float(parts[2]) / (100 if parts[3] else 1)
    elif isinstance(entry, list | tuple) and len(entry) == 2:
        color, share = entry
    if isinstance(color, str):
        color = parse_color(color)
    elif not _is_rgb(color) or not 0 <= min(color) <= max(color) <= 255:
        raise OptionError(f"{color!r} is not a color. Give a CSS name, a hex code or three numbers to 255.")
    return tuple(map(int, color[:3])), None if share is None else number("A share", share, above=True)


@kernel
def _presence(
    flat: np.ndarray, places: np.ndarray, drops: np.ndarray, wanted: float, out: np.ndarray
) -> None:
    """How near the share of a color is to `wanted`, averaged over ever looser ideas of that color.

    `places` are those of the colors that pass for it, best first. `drops` is how much worse the next is.
    The fourth root lets a small area of the very color beat a large one of something like it.
    """
    for first in range(0, len(out), LANES):
        rows = min(lane_numbers(), min(LANES, len(out) - first) - 1) * SIGNATURE_BYTES
        share = presence = splat(np.float32(0))
        for index in range(len(places)):
            root = cast(take(flat[first * SIGNATURE_BYTES + places[index] :], rows), np.float32) * (1 / 255)
            share = fma(root * root, root * root, share)
            presence = fma(sqrt(sqrt(min(share, wanted) / max(share, wanted))), drops[index], presence)
        store(out, first, presence)
