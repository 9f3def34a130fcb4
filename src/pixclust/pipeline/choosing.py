"""From scenes to a model and its labels, when a rule chooses the number of classes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pixclust.choose.rule import Choice, Rule
from pixclust.cluster.method import Method, Run
from pixclust.cluster.registry import as_method
from pixclust.image.scene import Scene
from pixclust.pipeline.fitting import (
    Fitted,
    Labeling,
    fit_and_label,
    fit_summary,
    label_checked,
    label_with,
    summary_of,
)
from pixclust.pipeline.inputs.units import settled_space, with_working_lengths
from pixclust.summary.points import Points, Summary
from pixclust.summary.sample import summarize


def choose_and_label(
    scenes: Sequence[Scene], space: str, rule: Rule, method: Method | None, *, exact: bool, seed: int
) -> tuple[Fitted, list[Labeling], Choice]:
    """Let `rule` make one model of the scenes, refit it if there is a `method`, and label them all.

    `exact` refits on every pixel, by k-means if no method is given.
    """
    image = scenes[0].image
    sample = rule.sample(scenes, seed)
    space = settled_space(space, sample.pixels, scenes)
    summary = summary_of(sample, space, image)
    outcome, choice = with_working_lengths(rule, summary.space).choose(
        summary, [scene.image for scene in scenes], seed
    )
    if len(outcome.fit.centers) < rule.k_min:
        # The sample has too few values. A fit with K given also looks for those that it missed.
        fitted, labeled = fit_and_label(scenes, space, as_method(method), rule.k_min, exact=exact, seed=seed)
        if len(fitted.values) > choice.k:
            choice = rule.choice(
                len(fitted.values), choice.grounds, choice.k, choice.measure, choice.scores, choice.threshold
            )
    elif method is None and not exact:
        fitted, labeled = label_with(scenes, summary, outcome)
    else:
        if exact:
            sample = summarize(scenes, None, seed)
            # The rule's centers are the start, so they must keep their meaning.
            kept = summary.space.band_map
            summary = Summary(sample, summary.space) if kept else summary_of(sample, space, image)
        refit = _Refit(with_working_lengths(as_method(method), summary.space), outcome.fit.centers)
        k = len(refit.centers)
        fit = functools.partial(fit_summary, method=refit, k=k, exact=exact, seed=seed)
        fitted, labeled = label_checked(scenes, summary, fit, k)
    return fitted, labeled, replace(choice, k=len(fitted.values))


@dataclass(frozen=True, eq=False)
class _Refit(Method):
    """A method started from working centers, unless it was told to make starts of its own."""

    method: Any
    centers: np.ndarray

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        return float(self.method.cell_tolerance(n_dims, complete))

    def fit(self, points: Points, k: int, seed: int) -> Run:
        method = self.method
        if method.init == type(method)().init and getattr(method, "n_init", 1) == 1:
            method = replace(method, init=self.centers)
        outcome: Run = method.fit(points, k, seed)
        return outcome
