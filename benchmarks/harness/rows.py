"""Rows of work, and the figures that they give."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from benchmarks.harness.measuring import duration, settle, warm_seconds


class Target(NamedTuple):
    least: float = -math.inf
    most: float = math.inf

    def is_met(self, value: float) -> bool:
        return self.least <= value <= self.most


def at_least(bound: float) -> Target:
    return Target(least=bound)


def at_most(bound: float) -> Target:
    return Target(most=bound)


class Figure(NamedTuple):
    """One line of the page: what was measured, its value, any target, and what the value was made from."""

    what: str
    value: float
    target: Target | None = None
    detail: str = ""


class Row(NamedTuple):
    """Work that measures itself, given the data folder."""

    work: str
    figures: Callable[[Path], Iterable[Figure]]


class Quality(NamedTuple):
    """`score(input, result)`, compared as a ratio of geometric means, or as a `difference` of plain means."""

    name: str
    score: Callable[[Any, Any], float]
    difference: bool = False


class Peer(NamedTuple):
    """Another tool.

    Attributes:
        speed: the target for its time over ours.
        quality: the target for our score over, or minus, its score.
        most_inputs: a slow peer gets only this many inputs, evenly spread, and is compared on those.
    """

    name: str
    run: Callable[[Any], Any]
    speed: Target | None = None
    quality: Target | None = None
    most_inputs: int | None = None


@dataclass(frozen=True)
class Race:
    """Work that we and the peers do on the same inputs. Only `ours` and each peer's `run` are timed."""

    work: str
    inputs: Callable[[Path], Sequence[Any]]
    ours: Callable[[Any], Any]
    peers: Sequence[Peer]
    quality: Quality | None = None

    def figures(self, data: Path) -> Iterator[Figure]:
        inputs = self.inputs(data)
        our_seconds, our_scores = self._enter(self.ours, inputs)
        for peer in self.peers:
            count = min(peer.most_inputs or len(inputs), len(inputs))
            chosen = [index * len(inputs) // count for index in range(count)]
            seconds, scores = self._enter(peer.run, [inputs[index] for index in chosen])
            ours, theirs = geometric_mean(our_seconds[index] for index in chosen), geometric_mean(seconds)
            detail = f"{duration(ours)} against {duration(theirs)}, n={count}"
            yield Figure(f"times as fast as {peer.name}", theirs / ours, peer.speed, detail)
            if self.quality:
                yield _compared(self.quality, peer, [our_scores[index] for index in chosen], scores)

    def _enter(self, run: Callable[[Any], Any], inputs: Sequence[Any]) -> tuple[list[float], list[float]]:
        seconds, scores = [], []
        for index, each in enumerate(inputs):
            if index == 0 or self.quality:
                settle()
            taken, result = warm_seconds(run, each, is_warm=index > 0)
            seconds.append(taken)
            scores.append(self.quality.score(each, result) if self.quality else math.nan)
        return seconds, scores


def _compared(quality: Quality, peer: Peer, our_scores: list[float], scores: list[float]) -> Figure:
    mean = fmean if quality.difference else geometric_mean
    ours, theirs = mean(our_scores), mean(scores)
    relation, value = ("minus", ours - theirs) if quality.difference else ("over", ours / theirs)
    detail = f"{ours:.5g} against {theirs:.5g}"
    return Figure(f"{quality.name}, {relation} that of {peer.name}", value, peer.quality, detail)
