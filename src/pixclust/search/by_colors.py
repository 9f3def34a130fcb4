"""Scoring signatures by how well they hold some colors, in some shares."""

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, fma, lane_numbers, splat, sqrt, store, take
from pixclust.search.by_word import scores_by_word
from pixclust.search.codebook import likeness, membership
from pixclust.search.scanning import scan
from pixclust.search.signature import SHARES_START, SIGNATURE_BYTES
from pixclust.search.wishes import Wish

#: Colors of the codebook that are less like the wanted one than this do not count at all.
_LEAST_LIKENESS = 0.003

#: The share credited for a color that a picture lacks, so that those with only some of the colors are still
#: ranked.
_ABSENT = 0.02

#: For a word by itself, the pictures with most of its family are ranked again, at 20 times the cost for each.
_SHORTLIST = 2048
#: The other pictures' scores are multiplied by this, which is about what the second ranking would do to them.
_UNLISTED = 0.6


def scores_by_colors(signatures: np.ndarray, wishes: list[Wish]) -> np.ndarray:
    """(n,) scores from 0 to 1. As they are a geometric mean, having every color beats having much of one."""
    logs = np.zeros(len(signatures), np.float32)
    for color, share in wishes:
        alike = membership(color) if isinstance(color, str) else likeness(color)
        order = np.argsort(-alike, kind="stable")[: (alike > _LEAST_LIKENESS).sum()]
        drops = -np.diff(alike[order], append=0).astype(np.float32)
        presence = scan(_presence, signatures, 1, SHARES_START + order, drops, np.float32(share))[0]
        logs += np.log(_ABSENT + (1 - _ABSENT) * presence)
    scores = ((np.exp(logs / len(wishes)) - _ABSENT) / (1 - _ABSENT)).clip(0, 1)
    (color, share), *others = wishes
    if isinstance(color, str) and share == 1 and not others and len(scores):
        best = np.argpartition(scores, -min(_SHORTLIST, len(scores)))[-_SHORTLIST:]
        scores *= _UNLISTED
        scores[best] = scores_by_word(signatures[best], color)
    return scores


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
