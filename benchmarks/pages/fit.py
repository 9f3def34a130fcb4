"""Fit and rewrite the weights of pixclust.documents: python -m benchmarks.pages.fit

It takes about two hours on one core, and 5 GB. The network sees generated pages alone. Every seed
is fixed, and the fit starts from nothing. It needs the fonts that `layout`, `office` and `examples` name.

A new fit does not repeat the weights that ship, which saw `variations.rearranged` in the last round only.
A long fit also magnifies the last bits of its sums. So run the tests and the benchmark on new weights.
"""

import functools
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.pages import layout
from benchmarks.pages.examples import LARGE, SMALL, Example, example
from benchmarks.pages.gradients import Network, Odds, Weights
from benchmarks.pages.variations import defocused, rearranged, shadowed, varied
from pixclust import documents
from pixclust.documents.cues import N_CUES, N_FINE_CUES
from pixclust.documents.network import SHARED
from pixclust.documents.pyramid import pyramid_of

#: The outputs, the inputs and the width of each layer's filter. See pixclust/documents/network.py.
_LAYERS = {
    "encode0": (8, N_FINE_CUES, 3),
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

N_STEPS = 60_000


class Round(NamedTuple):
    """A part of the fit.

    Attributes:
        stray_cost: what ink costs on an old page, where it touches no true ink.
        defocused: the share of small pages that are put out of focus.
    """

    steps: range
    stray_cost: float
    defocused: float


#: Strokes are learned first, and then the hard task of telling soft writing from what shows through. That
#: is done twice, each time with a falling rate.
ROUNDS = (
    Round(range(40_000), 1, 0),
    Round(range(40_000, N_STEPS), 1.4, 0.18),
    Round(range(42_000, N_STEPS), 1.4, 0.2),
)

#: The learning rate. After a fifth of the steps it starts to fall to 0.
_RATE = 0.0036

#: Each step learns from this many small pages, and one in so many from a large page too.
_PAGES_A_STEP, _STEPS_A_LARGE_PAGE = 3, 4

#: Small and large pages are drawn from so many of the latest, and one more is made every so many steps.
_SMALL_KEPT, _STEPS_A_NEW_SMALL = 1500, 6
_LARGE_KEPT, _STEPS_A_NEW_LARGE = 100, 60

#: This share of the large pages gets one more shadow, a new one each time.
_SHADOWED = 0.35

#: This many of the latest failures are kept, and make up this share of the small pages.
_FAILURES, _AGAIN = 200, 0.15

#: A page has failed if a line keeps under this share of its ink, or if this share of a blank one is ink.
_LEAST_KEPT, _MOST_SPECKS = 0.82, 0.005

#: At each step, filters shrink by this share of the learning rate.
_DECAY = 0.02

#: A page's gradient is that of its total cost over this many pixels.
_USUAL_PIXELS = 200_000

#: Erasing ink costs this many times as much as adding some. A high cost would only thicken the vague edges
#: of old pages.
_INK_COST, _OLD_INK_COST = 1.6, 1.4

#: The surest pixel of each mark costs this much more, so that dots survive and do not grow.
_MARK_COST = 150

#: A line's ink costs up to this much more, as the share that is lost grows to a quarter.
_LINE_COST = 7

#: Ink on a blank page costs this many times as much as on another.
_BLANK_COST = 2

#: A page's gradient is cut to this length.
_LONGEST = 3

#: A cell of the first shared level costs as much as this many pixels, and one of the next twice as much.
_CELL_COST = 40


def _chances(odds: np.ndarray) -> np.ndarray:
    # Clipping keeps the gradient from becoming denormal, which is slow.
    return 1 / (1 + np.exp(-odds.clip(-20, 20)))


def pixel_gradient(odds: np.ndarray, page: Example, strictness: float, stray_cost: float) -> np.ndarray:
    """The gradient of the weighted cross-entropy, by the log odds of each pixel.

    The costs of marks and lines are scaled by `strictness`. For `stray_cost`, see `Round`.
    """
    gradient, places = _chances(odds), np.flatnonzero(ink := page.lines > 0)
    found, costs = odds.take(places), _OLD_INK_COST
    if page.kind in layout.OLD and len(places):
        gradient *= np.where(ndimage.maximum_filter(ink, 5), np.float32(1), np.float32(stray_cost))
    elif len(places):
        lines, (marks, count) = page.lines.take(places), ndimage.label(ink, np.ones((3, 3)))
        lost = np.bincount(lines, found < 0) / np.bincount(lines).clip(1)
        marks, surest = marks.take(places), np.full(count + 1, -np.inf, np.float32)
        np.maximum.at(surest, marks, found)
        is_surest = found == surest[marks]
        ties = np.bincount(marks, is_surest)[marks]
        extra = _LINE_COST * np.minimum(4 * lost, 1)[lines] + _MARK_COST * is_surest / ties
        costs = _INK_COST + strictness * extra
    gradient.put(places, (gradient.take(places) - 1) * costs)
    return gradient * ((1 if len(places) else _BLANK_COST) / _USUAL_PIXELS)


def cell_gradients(odds: Odds, page: Example) -> Odds:
    """The same for the shared levels, which are to tell what share of each cell is ink.

    That is one task at every scale, so what is learned from a word holds for letters as high as a page.
    """
    shares, gradients = Image.fromarray((page.lines > 0) * np.uint8(255)).reduce(1 << SHARED), {}
    for depth in range(SHARED, max(odds) + 1):
        ink, chances = np.asarray(shares := shares.reduce(2), np.float32) / 255, _chances(odds[depth])
        cost = _CELL_COST * 2 ** (depth - SHARED) / _USUAL_PIXELS
        gradients[depth] = cost * (chances * (1 - ink) - _INK_COST * (1 - chances) * ink)
    return gradients


def has_failed(odds: np.ndarray, page: Example) -> bool:
    """Whether a blank page got ink, or a modern one lost a line."""
    if not (ink := page.lines > 0).any():
        return bool(np.mean(odds > 0) > _MOST_SPECKS)
    margins = np.bincount(page.lines[ink], (odds[ink] > 0) - _LEAST_KEPT)
    return page.kind not in layout.OLD and bool(margins.min() < 0)


def first_weights(rng: np.random.Generator) -> Weights:
    weights = {}
    for name, (outputs, inputs, size) in _LAYERS.items():
        deviation = ((0.4 if "pass" in name else 1.5) / size**2 / inputs) ** 0.5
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


def _gradients(
    network: Network, page: Example, finest: int, strictness: float, stray_cost: float
) -> tuple[Weights, Odds]:
    """What a page asks of the weights, and its log odds."""
    odds, backward = network.log_odds(pyramid_of(page.pixels), finest)
    given = cell_gradients(odds, page)
    if not finest:
        given[0] = pixel_gradient(odds[0], page, strictness, stray_cost)
    gradients = backward(given)
    length = sum(float(np.vdot(values, values)) for values in gradients.values()) ** 0.5
    scale = 1 / max(1, length / (_LONGEST * strictness))
    return {name: values * scale for name, values in gradients.items()}, odds


def fitting(weights: Weights, part: Round, rng: np.random.Generator) -> Iterator[int]:
    """Improve the weights in place, and yield each step's number: Muon for filters, and Adam for biases."""
    small = functools.lru_cache(2 * _SMALL_KEPT)(functools.partial(example, SMALL))
    large = functools.lru_cache(2 * _LARGE_KEPT)(functools.partial(example, LARGE))
    means, squares = ({name: np.zeros_like(values) for name, values in weights.items()} for _ in range(2))
    failures: deque[int] = deque(maxlen=_FAILURES)
    for count, step in enumerate(part.steps, 1):
        # The usual page is learned first, and the rare faults later.
        network, done, asked = Network(weights), step / N_STEPS, []
        strictness = min(1, 0.3 + 1.4 * done)
        for number in step // _STEPS_A_NEW_SMALL + rng.integers(_SMALL_KEPT, size=_PAGES_A_STEP):
            is_again = len(failures) == _FAILURES and rng.random() < _AGAIN * min(1, 2 * done)
            page = rearranged(rng, small(int(rng.choice(failures) if is_again else number)))
            is_soft = part.defocused and rng.random() < part.defocused
            page = (defocused if is_soft else varied)(rng, page)
            gradients, odds = _gradients(network, page, 0, strictness, part.stray_cost)
            asked.append(gradients)
            if not is_again and has_failed(odds[0], page):
                failures.append(number)
        if step % _STEPS_A_LARGE_PAGE == 0:
            page = rearranged(rng, large(step // _STEPS_A_NEW_LARGE + int(rng.integers(_LARGE_KEPT))))
            page = varied(rng, shadowed(rng, page) if rng.random() < _SHADOWED else page)
            asked.append(_gradients(network, page, SHARED, strictness, part.stray_cost)[0])
        rate = _RATE * min(count / 100, 1, 1.25 * (1 - done))
        for name in weights:
            gradient = sum(each[name] for each in asked)
            means[name] += 0.07 * (gradient - means[name])
            if name in _LAYERS:
                direction = _orthogonal(means[name] + 0.07 * (gradient - means[name]))
                weights[name] -= rate * (direction + _DECAY * weights[name])
            else:
                squares[name] += max(0.002, 1 / count) * (gradient**2 - squares[name])
                weights[name] -= rate / 3 * means[name] / (np.sqrt(squares[name]) + 1e-8)
        yield step


def main() -> None:
    weights = first_weights(rng := np.random.default_rng(0))
    for number, part in enumerate(ROUNDS, 1):
        for step in fitting(weights, part, rng):
            print(f"Round {number}, step {step + 1} of {part.steps.stop}", end="\r")
    np.savez(Path(documents.__file__).with_name("weights.npz"), **weights)


if __name__ == "__main__":
    main()
