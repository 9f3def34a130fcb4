"""`quantize`: a picture, an animation or several pictures, in few colors."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

from pixclust.errors import OptionError
from pixclust.image.image import Image
from pixclust.io.arrays import ChannelAxis
from pixclust.io.color.gamut import as_stored, in_gamut, widest, without_stale_pixels
from pixclust.io.rereading import read_all
from pixclust.pipeline.pictures import open_bands, open_picture
from pixclust.quantizing.fidelity import own_table, recolored
from pixclust.quantizing.measurements import refuse_measurements, stretched
from pixclust.quantizing.options import Options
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
    stretch: bool = False,
    channel_axis: ChannelAxis = "auto",
    threads: int | None = None,
) -> Any:
    """Reduce a picture to a palette. One that already fits is unchanged, and a wide gamut is kept.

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
        stretch: spread the values from black to white first, as measurements such as 12-bit data need.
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
        stretch=stretch,
    )
    with using_threads(threads):
        open_one = functools.partial(_open, options=options, channel_axis=channel_axis)
        if not isinstance(image, list | tuple):
            return quantize_one(prepared([open_one(image)], options)[0], options, image)
        if not image:
            raise OptionError("The list of images is empty.")
        images = prepared(read_all(image, open_one), options)
        profile = widest(each.profile for each in images)
        images = [in_gamut(each, profile) for each in images]
        surveys = parallel_map(lambda opened: survey_image(opened, len(images)), images)
        plan = shared_plan(surveys, options, profile)
        assert plan is not None
        return QuantizedList(parallel_map(lambda opened: Quantized.of(opened, plan), images, "Quantizing"))


def _open(source: Any, options: Options, channel_axis: ChannelAxis) -> Image:
    is_read = isinstance(source, Image)
    return opened_for(without_stale_pixels(source) if is_read else source, options, channel_axis)


def opened_for(
    source: Any, options: Options, channel_axis: ChannelAxis = "auto", srgb: bool = False
) -> Image:
    """The picture to quantize: in its own gamut, unless the options or `srgb` rule that out."""
    if options.stretch:
        return open_bands(source, channel_axis)
    image = open_picture(source, channel_axis)
    refuse_measurements(image)
    return as_stored(image) if options.keeps_gamut and not srgb else image


def prepared(images: list[Image], options: Options) -> list[Image]:
    """What `opened_for` gave, stretched alike if that was asked for."""
    return stretched(images) if options.stretch else images


def quantize_one(image: Image, options: Options, source: Any = None) -> Quantized:
    """Quantize a picture by itself. `source` is what it was opened from."""
    plan = make_plan(survey_image(image), options, image.name, image.profile)
    original = png_original(source, image) if plan.fits and options.is_free and not options.stretch else None
    table = own_table(image, plan.palette, options.colors) if plan.fits and options.keeps_gamut else None
    if table is None:
        return Quantized.of(image, plan, original)
    # The plan's mapper is for the fitted palette, but is never used, since the indices are given.
    plan = plan._replace(palette=table.colors, shown=recolored(table.colors, image.profile, None))
    return Quantized(image, plan, table.indices, original)


def shared_plan(surveys: Iterable[Survey], options: Options, profile: bytes | None) -> Plan | None:
    """One palette for many pictures, which were surveyed in `profile`; None if there are none."""
    surveys = iter(surveys)
    if (first := next(surveys, None)) is None:
        return None
    return make_plan(merge_surveys(itertools.chain([first], surveys)), options, "the set of images", profile)
