"""From scenes to a model and its labels, when a rule chooses the number of classes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pixclust.choose.rule import Choice, Rule
from pixclust.cluster.method import Method
from pixclust.cluster.registry import as_method
from pixclust.image.scene import Scene
from pixclust.pipeline.fitting import (
    Clustering,
    fit_and_label,
    fit_summary,
    label_checked,
    label_with,
    summary_of,
    with_sample,
)
from pixclust.pipeline.inputs.units import settled_space, with_working_lengths
from pixclust.summary.sample import summarize


def choose_and_label(
    scenes: Sequence[Scene], space: str, rule: Rule, method: Method | None, *, exact: bool, seed: int
) -> tuple[Clustering, Choice]:
    """Let `rule` make one model of the scenes, refit it if there is a `method`, and label them all.

    `exact` refits on every pixel, by k-means if no method is given.
    """
    image = scenes[0].image
    sample = rule.sample(scenes, seed)
    space = settled_space(space, sample.pixels, scenes)
    summary = summary_of(sample, space, image)
    run, choice = with_working_lengths(rule, summary.space).choose(
        summary, [scene.image for scene in scenes], seed
    )
    if len(run.fit.centers) < rule.k_min:
        # The sample has too few distinct values. A fit with K given also looks for rare ones.
        found = fit_and_label(scenes, space, as_method(method), rule.k_min, exact=exact, seed=seed)
        if len(found.values) > choice.k:
            choice = rule.choice(
                len(found.values), choice.grounds, choice.k, choice.measure, choice.scores, choice.threshold
            )
    elif method is None and not exact:
        found = label_with(scenes, summary, run)
    else:
        if exact:
            summary = with_sample(summary, summarize(scenes, None, seed), image)
        start, k = run.fit.centers, len(run.fit.centers)
        fit = partial(fit_summary, method=as_method(method), k=k, exact=exact, seed=seed, start=start)
        found = label_checked(scenes, summary, fit, k)
    return found, replace(choice, k=len(found.values))
