"""Ever coarser ways to quantize a picture or a clip."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image
from pixclust.limits import MAX_COLORS
from pixclust.quantizing.animation.footage import DEFAULT_TOLERANCE, Footage
from pixclust.quantizing.animation.planning import allows_footage, plan_clip
from pixclust.quantizing.options import DEFAULT_STRENGTH, FEW_COLORS, FEW_COLORS_STRENGTH, Options
from pixclust.quantizing.planning import Plan, make_plan
from pixclust.quantizing.survey import survey_image

#: The steps from a clip's usual tolerance to the highest, beyond which it is too streaked to watch.
_CLIP_STEPS, _HIGHEST_TOLERANCE = 96, 0.012

#: The colors of a clip, and the tolerance up to which it has them. One less than a power of two leaves an
#: index for transparency.
_CLIP_COLORS = ((255, 0.002), (127, 0.003), (63, 0.005), (31, 0.008), (15, math.inf))

#: Each step keeps about this fraction of a picture's colors, which costs less quality than weaker dithering.
_FEWER = 0.95

#: The fractions of the dithering that are tried once the palette cannot shrink.
_WEAKER = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.2, 0.0)


class Ladder(NamedTuple):
    """`step(n)` quantizes more coarsely for each n from 1 to `n_steps`."""

    step: Callable[[int], tuple[Plan, Footage | None]]
    n_steps: int


def ladder_for(image: Image, plan: Plan, options: Options, is_shared: bool) -> Ladder:
    """What is coarser than `plan`, which these options gave. A given or shared palette stays as it is."""
    is_fixed = is_shared or options.palette is not None
    options = replace(options, quality=None, insists=False)
    if is_fixed:
        fit_tones = plan.mapper.tones is not None
        options = replace(
            options, palette=plan.palette, colors=None, keep=options.keep[:0], fit_tones=fit_tones
        )
    k = len(plan.palette)
    if image.frames and allows_footage(options) and not plan.fits and plan.palette[:, 3].min() == 255:
        return _clip_ladder(image, options, min(k, MAX_COLORS - 1))
    # Beside the colors to keep, there must be room for a transparent entry and an opaque one.
    fewest = k if is_fixed else min(k, len(options.keep) + 2)
    counts = sorted({max(fewest, round(k * _FEWER**n)) for n in range(MAX_COLORS)}, reverse=True)[1:]
    steps = [(count, 1.0) for count in counts] + [(fewest, share) for share in _WEAKER if options.strength]
    survey = survey_image(image)

    def step(number: int) -> tuple[Plan, None]:
        colors, share = steps[number - 1]
        strength = options.strength
        if strength == DEFAULT_STRENGTH and colors <= FEW_COLORS:
            strength = FEW_COLORS_STRENGTH
        coarser = replace(
            options,
            colors=None if is_fixed else colors,
            strength=strength * share,
            dither=options.dither if share else "none",
        )
        return make_plan(survey, coarser, image.name, image.profile), None

    return Ladder(step, len(steps))


def _clip_ladder(image: Image, options: Options, most: int) -> Ladder:
    tolerances = np.geomspace(DEFAULT_TOLERANCE, _HIGHEST_TOLERANCE, _CLIP_STEPS + 1).tolist()

    @functools.cache
    def planned(colors: int) -> tuple[Plan, Footage | None]:
        plan, footage = plan_clip(image, replace(options, colors=colors), DEFAULT_TOLERANCE)
        if footage and options.colors != MAX_COLORS:  # A number that was asked for holds for the whole file.
            footage = footage._replace(scenes=[footage.whole])
        return plan, footage

    def step(number: int) -> tuple[Plan, Footage | None]:
        tolerance = tolerances[number]
        plan, footage = planned(min(most, next(k for k, up_to in _CLIP_COLORS if tolerance <= up_to)))
        return plan, footage and footage._replace(tolerance=tolerance)

    return Ladder(step, _CLIP_STEPS)
