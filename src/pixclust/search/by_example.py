"""Scoring signatures by how like an example they are.

One pass compares every signature with the example. The best few hundred are then linked to their nearest
neighbors, and rank by how much of a random walk from the example reaches them (Zhou and others, 2003), which
follows a theme through pictures that differ from the example step by step.
"""

import numpy as np

from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, load, splat, total
from pixclust.search.scanning import scan
from pixclust.search.signature import LAYOUT_BYTES, LAYOUT_START, PATTERN_BYTES

#: The best matches are ranked again by a random walk on a graph of their likeness, whose time grows with the
#: square of their number.
_SHORTLIST = 256
#: The links from each picture in that graph.
_NEIGHBORS = 8

#: The weight of a link that only one of its two pictures makes. It keeps bland pictures from becoming hubs.
_ONE_WAY = 0.1

#: The fraction of the shortlist's mean signature that is subtracted first, so that differences decide the
#: links.
_COMMON = 0.5

#: The probability that the walk continues at each step, its number of steps, and its weight in the score.
_ONWARD, _STEPS, _WALK_SHARE = 0.9, 20, 0.75

#: A picture whose layout differs by fewer 8-bit levels than this (root mean square) is taken for a copy.
_COPY_LEVELS = 8
#: Copies score above this, and all other pictures below.
COPY_SCORE = 0.9


def scores_by_example(signatures: np.ndarray, example: np.ndarray) -> np.ndarray:
    """(n,) scores from 0 to 1, for (n, SIGNATURE_BYTES) signatures."""
    similarity, gaps = scan(_compare, signatures, 2, example, example.view(np.int8))
    scores = (1 - _WALK_SHARE) * similarity
    # Copies stay out of the walk: they would take the example's links, and lead nowhere.
    others = np.flatnonzero(gaps >= _COPY_LEVELS)
    if len(others) > _SHORTLIST:
        others = np.sort(others[np.argpartition(similarity[others], -_SHORTLIST)[-_SHORTLIST:]])
    if len(others):
        patterns = np.vstack([example, signatures[others]])[:, :PATTERN_BYTES].view(np.int8)
        visits = _visits(_links(patterns.astype(np.float32)))
        scores[others] += _WALK_SHARE * np.minimum(visits[1:] / visits[0], 1) ** 0.25
    copies = np.flatnonzero(gaps < _COPY_LEVELS)
    sameness = (1 - gaps[copies] / _COPY_LEVELS) * (1 + similarity[copies]) / 2
    scores *= COPY_SCORE
    scores[copies] = COPY_SCORE + (1 - COPY_SCORE) * sameness
    return scores


def _links(patterns: np.ndarray) -> np.ndarray:
    """(n, n) symmetric strengths, scaled so that a walk neither grows nor favors well-linked pictures."""
    # These are sums of whole numbers that float32 holds exactly, so threads cannot change them.
    alike = _cosines(patterns @ patterns.T)
    means = alike.mean(axis=0)
    alike = _cosines(alike - _COMMON * (means + means[:, None]) + _COMMON**2 * means.mean()).clip(0)
    np.fill_diagonal(alike, 0)
    rank = max(0, len(alike) - _NEIGHBORS)
    wanted = alike >= np.partition(alike, rank, axis=1)[:, rank, None]
    links = alike * alike * alike * np.maximum(wanted & wanted.T, np.float32(_ONE_WAY) * (wanted | wanted.T))
    scale = (links.sum(axis=1) + np.float32(1e-9)) ** -0.5
    return links * scale * scale[:, None]


def _cosines(products: np.ndarray) -> np.ndarray:
    scale = np.maximum(products.diagonal(), 1e-9) ** -0.5
    return products * scale * scale[:, None]


def _visits(links: np.ndarray) -> np.ndarray:
    visits = start = np.eye(1, len(links), dtype=np.float32)[0]
    for _ in range(_STEPS):
        visits = _ONWARD * np.einsum("ij,j->i", links, visits) + start
    return visits


@kernel
def _compare(flat: np.ndarray, example: np.ndarray, signed: np.ndarray, out: np.ndarray) -> None:
    """For each signature: the cosine of its pattern with the example's, if positive, and its layout's gap."""
    own = splat(np.int32(0))
    for at in range(0, PATTERN_BYTES, LANES):
        own += cast(load(signed, at), np.int32) * cast(load(signed, at), np.int32)
    for row in range(len(out) // 2):
        start = row * len(example)
        products = squares = gaps = splat(np.int32(0))
        for at in range(0, PATTERN_BYTES, LANES):
            # The product of two bytes fits 16 bits, where multiplying is cheaper.
            value = cast(cast(load(flat, start + at), np.int8), np.int16)
            products += cast(value * cast(load(signed, at), np.int16), np.int32)
            squares += cast(value * value, np.int32)
        for at in range(LAYOUT_START, LAYOUT_START + LAYOUT_BYTES, LANES):
            gap = cast(load(flat, start + at), np.int32) - cast(load(example, at), np.int32)
            gaps += gap * gap
        out[2 * row] = max(0, total(products)) / np.sqrt(max(1.0, float(total(squares)) * total(own)))
        out[2 * row + 1] = np.sqrt(total(gaps) / LAYOUT_BYTES)
