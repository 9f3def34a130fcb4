"""`quantize`: a picture, an animation or several pictures, in few colors."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from pixclust.errors import OptionError
from pixclust.image.arrays import ChannelAxis
from pixclust.image.image import Image
from pixclust.image.rereading import read_all
from pixclust.quantizing.options import Options
from pixclust.quantizing.pictures import open_picture
from pixclust.quantizing.planning import Plan, make_plan
from pixclust.quantizing.result import Quantized, QuantizedList
from pixclust.quantizing.saving import png_original
from pixclust.quantizing.survey import Survey, merge_surveys, survey_image
from pixclust.runtime.threads import parallel_map, using_threads


def quantize(
    image: Any,
    colors: int | str | None = None,
    *,
    dither: str = "diffusion",
    strength: float | None = None,
    palette: Any = None,
    keep: Any = (),
    quality: float | None = None,
    bits: int | Sequence[int] = 8,
    space: str = "auto",
    channel_axis: ChannelAxis = "auto",
    threads: int | None = None,
) -> Any:
    """Reduce a picture to a palette. One that already fits is unchanged.

    Args:
        image: a path, an array, a Pillow image or what `read` returns; or a list, which shares one palette.
        colors: the most entries, from 2 to 256 (the default); or "auto", the fewest that look right.
        dither: "diffusion", "ordered" or "none".
        strength: of the dithering, from 0 to 1. By default 0.78; 0.84 up to 32 colors; 0.9 with `palette`.
        palette: a `Palette`, a palette file or a list of colors to use, in order; with `colors`, its best.
        keep: colors that the palette must hold exactly.
        quality: from 0 to 100. The fewest colors that reach it are used.
        bits: per channel, such as 5, (5, 6, 5) or (5, 5, 5, 1).
        space: where colors are compared. "auto" looks best and "raw" has the least RGB error;
            also "lab", "oklab" and "ycbcr".
        channel_axis: the axis of an array that holds its channels.
        threads: the most threads to use. The result does not depend on it.

    Returns:
        A `Quantized`. For a list, a list of them, whose `save` writes them as the frames of an animation.
    """
    options = Options.of(
        colors,
        dither=dither,
        strength=strength,
        palette=palette,
        keep=keep,
        quality=quality,
        bits=bits,
        space=space,
    )
    with using_threads(threads):
        if not isinstance(image, list | tuple):
            return quantize_one(open_picture(image, channel_axis), options, image)
        if not image:
            raise OptionError("The list of images is empty.")
        images = read_all(image, functools.partial(open_picture, channel_axis=channel_axis))
        plan = shared_plan(parallel_map(lambda opened: survey_image(opened, len(images)), images), options)
        assert plan is not None
        return QuantizedList(parallel_map(lambda opened: Quantized.of(opened, plan), images, "Quantizing"))


def quantize_one(image: Image, options: Options, source: Any = None) -> Quantized:
    """Quantize a picture by itself. `source` is what it was opened from."""
    plan = make_plan(survey_image(image), options, image.name)
    is_unchanged = plan.quality == 100 and options.is_free
    return Quantized.of(image, plan, png_original(source, image) if is_unchanged else None)


def shared_plan(surveys: Iterable[Survey], options: Options) -> Plan | None:
    """One palette for many pictures; None if there are none."""
    surveys = iter(surveys)
    first = next(surveys, None)
    return first and make_plan(merge_surveys(itertools.chain([first], surveys)), options, "the set of images")
