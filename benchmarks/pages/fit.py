"""Fit and rewrite the weights of pixclust.documents: python -m benchmarks.pages.fit

It takes about 45 minutes on one core. The network sees generated pages alone. Every seed is fixed, and the
fit starts from nothing. It needs the fonts that `layout` and `examples` name.
Sums have one order with OPENBLAS_NUM_THREADS=1.
"""

import functools
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from benchmarks.pages import layout
from benchmarks.pages.examples import HARD, OFFICE, RULED, SMALL, USUAL, Example, Mix, example, varied
from benchmarks.pages.gradients import Weights, log_odds
from pixclust import documents
from pixclust.documents.cues import N_CUES
from pixclust.documents.pyramid import pyramid_of

#: The outputs, the inputs and the width of each layer's filter. See pixclust/documents/network.py.
_LAYERS = {
    "encode0": (8, N_CUES, 3),
    "encode1": (12, N_CUES + 8, 3),
    "encode2": (16, N_CUES + 12, 3),
    "encode3": (24, N_CUES + 24, 3),
    "mix3": (24, 24, 3),
    "decode3": (24, 24, 3),
    "pass3": (24, 24, 1),
    "decode2": (16, 16, 3),
    "pass2": (12, 16, 1),
    "decode1": (12, 12, 3),
    "pass1": (8, 12, 1),
    "decode0": (8, 8, 3),
    "pass0": (8, 8, 1),
}

#: Each step learns from this many pages. A new page is made every so many steps.
_PAGES_A_STEP, _STEPS_A_PAGE = 3, 5

#: Pages are drawn from this many of the latest, which are kept in memory.
_KEPT = 2000

#: This many of the latest failures may be drawn again.
_FAILURES = 200

#: A page has failed if a line keeps under this share of its ink, or if this share of a blank one is ink.
_LEAST_KEPT, _MOST_SPECKS = 0.82, 0.005

#: At each step, filters shrink by this share of the learning rate.
_DECAY = 0.02

#: A page's gradient is that of its total cost over this many pixels.
_USUAL_PIXELS = 200_000

#: Erasing ink costs this many times as much as adding some.
_INK_COST = 1.6

#: Ink on a blank page costs this many times as much as on another.
_BLANK_COST = 2


class Round(NamedTuple):
    """A stretch of fitting.

    Attributes:
        mix: its pages.
        n_steps: the steps of the optimizer.
        rate: the highest learning rate.
        fall: the steps between which that falls toward 0.
        longest: a page's gradient is cut to this length.
        old_ink_cost: replaces `_INK_COST` on old pages, whose vague edges a high cost would only thicken.
        mark_cost: the surest pixel of each mark costs this much more, so that dots survive and do not grow.
        line_cost: a line's ink costs up to this much more, as the share that is lost grows to a quarter.
        again: the share of pages that are drawn from the latest failures.
    """

    mix: Mix
    n_steps: int
    rate: float
    fall: tuple[int, int]
    longest: float
    old_ink_cost: float
    mark_cost: float
    line_cost: float
    again: float = 0


#: Later rounds have more of what earlier ones get wrong: large type, blanks, small banners and rules.
ROUNDS = (
    Round(USUAL, 22_000, 0.0045, (10_000, 32_000), longest=1, old_ink_cost=1.25, mark_cost=40, line_cost=3),
    Round(HARD, 11_000, 0.0025, (0, 11_000), longest=2, old_ink_cost=1.35, mark_cost=80, line_cost=5),
    Round(SMALL, 6000, 0.0013, (0, 6000), longest=3, old_ink_cost=1.5, mark_cost=80, line_cost=5),
    Round(RULED, 2000, 0.0005, (0, 2000), longest=3, old_ink_cost=1.5, mark_cost=80, line_cost=5),
    Round(OFFICE, 36_000, 0.002, (4000, 36_000), 3, old_ink_cost=1.45, mark_cost=130, line_cost=6, again=0.15),
)


def cost_gradient(odds: np.ndarray, page: Example, plan: Round) -> np.ndarray:
    """The gradient of the weighted cross-entropy, by the log odds of each pixel."""
    # Clipping keeps the gradient from becoming denormal, which is slow.
    gradient = 1 / (1 + np.exp(-odds.clip(-20, 20)))
    places = np.flatnonzero(ink := page.lines > 0)
    found, costs = odds.take(places), plan.old_ink_cost
    if page.kind not in layout.OLD and len(places):
        lines, (marks, count) = page.lines.take(places), ndimage.label(ink, np.ones((3, 3)))
        lost = np.bincount(lines, found < 0) / np.bincount(lines).clip(1)
        marks, surest = marks.take(places), np.full(count + 1, -np.inf, np.float32)
        np.maximum.at(surest, marks, found)
        is_surest = found == surest[marks]
        ties = np.bincount(marks, is_surest)[marks]
        costs = (
            _INK_COST + plan.line_cost * np.minimum(4 * lost, 1)[lines] + plan.mark_cost * is_surest / ties
        )
    gradient.put(places, (gradient.take(places) - 1) * costs)
    return gradient * ((1 if len(places) else _BLANK_COST) / _USUAL_PIXELS)


def has_failed(odds: np.ndarray, page: Example) -> bool:
    """Whether a blank page got ink, or a modern one lost a line."""
    if not (ink := page.lines > 0).any():
        return bool(np.mean(odds > 0) > _MOST_SPECKS)
    margins = np.bincount(page.lines[ink], (odds[ink] > 0) - _LEAST_KEPT)
    return page.kind not in layout.OLD and bool(margins.min() < 0)


def first_weights(rng: np.random.Generator) -> Weights:
    weights = {}
    for name, (outputs, inputs, size) in _LAYERS.items():
        deviation = ((1.5 if size > 1 else 0.4) / size**2 / inputs) ** 0.5
        weights[name] = deviation * rng.standard_normal((outputs, size, size, inputs), np.float32)
        weights[f"{name}_bias"] = np.zeros(outputs, np.float32)
    weights["pass0_bias"] += [-2] * 4 + [-1] * 4  # At first, only dark pixels are ink.
    return weights


def _orthogonal(filters: np.ndarray) -> np.ndarray:
    """The filters with their singular values near 1, by the Newton-Schulz steps of the Muon optimizer."""
    matrix = filters.reshape(len(filters), -1) / (np.linalg.norm(filters) + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix.reshape(filters.shape)


def fitting(weights: Weights, plan: Round, rng: np.random.Generator) -> Iterator[None]:
    """Improve the weights in place, and yield after each step: Muon for filters, and Adam for biases."""
    kept, (start, end) = functools.lru_cache(3 * _KEPT // 2)(functools.partial(example, plan.mix)), plan.fall

    def zeros() -> Weights:
        return {name: np.zeros_like(values) for name, values in weights.items()}

    means, squares = zeros(), zeros()
    failures: deque[int] = deque(maxlen=_FAILURES)
    for step in range(plan.n_steps):
        sums = zeros()
        for number in step // _STEPS_A_PAGE + rng.integers(_KEPT, size=_PAGES_A_STEP):
            is_again = len(failures) == _FAILURES and rng.random() < plan.again
            page = varied(rng, plan.mix, kept(int(rng.choice(failures) if is_again else number)))
            odds, backward = log_odds(weights, pyramid_of(page.pixels), own := zeros())
            backward(cost_gradient(odds, page, plan))
            if plan.again and not is_again and has_failed(odds, page):
                failures.append(number)
            length = sum(float(np.vdot(values, values)) for values in own.values()) ** 0.5
            for name, values in own.items():
                sums[name] += values / max(1, length / plan.longest)
        rate = plan.rate * min((step + 1) / 100, 1, (end - step) / (end - start))
        for name, gradient in sums.items():
            means[name] += 0.07 * (gradient - means[name])
            if name in _LAYERS:
                direction = _orthogonal(means[name] + 0.07 * (gradient - means[name]))
                weights[name] -= rate * (direction + _DECAY * weights[name])
            else:
                squares[name] += max(0.002, 1 / (step + 1)) * (gradient**2 - squares[name])
                weights[name] -= rate / 3 * means[name] / (np.sqrt(squares[name]) + 1e-8)
        yield


def main() -> None:
    weights = first_weights(rng := np.random.default_rng(0))
    for number, plan in enumerate(ROUNDS, 1):
        for step, _ in enumerate(fitting(weights, plan, rng), 1):
            print(f"Round {number}, step {step} of {plan.n_steps}", end="\r")
        rng = np.random.default_rng(number)
    np.savez(Path(documents.__file__).with_name("weights.npz"), **weights)


if __name__ == "__main__":
    main()
