"""Choosing a clip's palette, and whether its frames are drawn as `Footage`."""

from dataclasses import replace

from pixclust.image.image import Image
from pixclust.limits import MAX_COLORS
from pixclust.quantizing.animation.footage import Footage
from pixclust.quantizing.animation.scenes import Scene, survey_clip
from pixclust.quantizing.options import Options
from pixclust.quantizing.planning import Plan, make_plan
from pixclust.quantizing.survey import survey_image


def allows_footage(options: Options) -> bool:
    """Whether the options leave room to choose the palettes, and entries other than the nearest."""
    return options.is_free and options.dither == "diffusion" and options.space != "raw"


def plan_clip(image: Image, options: Options, tolerance: float | None = None) -> tuple[Plan, Footage | None]:
    """The one palette of a clip; and if the clip is opaque and filmed, how its frames are drawn.

    With a `tolerance`, it need not be filmed, nor have the largest palette.
    """
    is_largest = options.colors == MAX_COLORS and options.quality is None
    if not allows_footage(options) or not (tolerance or is_largest):
        return make_plan(survey_image(image), options, image.name, image.profile), None
    # "auto" spends entries on hue, which a large palette's dithering already gets right.
    filmed = replace(options, space="oklab" if options.space == "auto" else options.space)
    survey, scenes = survey_clip(image, replace(filmed, colors=min(options.colors or 0, MAX_COLORS - 1)))
    is_filmed = bool(tolerance) or survey.is_continuous
    plan = make_plan(survey, filmed if is_filmed else options, image.name, image.profile)
    whole = Scene.of(0, survey, plan)
    if plan.fits or not is_filmed or any(scene.shown[:, 3].min() < 255 for scene in [whole, *scenes]):
        return plan, None
    footage = Footage(whole, scenes or [whole], filmed.space, options.strength)
    return plan, footage._replace(tolerance=tolerance) if tolerance else footage
