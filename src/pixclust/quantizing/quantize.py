"""`quantize`: a picture, an animation or several pictures, in few colors."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypedDict, Unpack, cast, overload

from pixclust.checks import flag
from pixclust.errors import OptionError
from pixclust.image.image import Image
from pixclust.image.rasters import Lazy
from pixclust.io.arrays import ChannelAxis
from pixclust.io.color.gamut import as_stored, in_gamut, widest, without_stale_pixels
from pixclust.io.rereading import read_all
from pixclust.io.types import ImageLike
from pixclust.pipeline.pictures import count_frames, open_bands, open_picture, packed_frames
from pixclust.quantizing.fidelity import own_table, recolored
from pixclust.quantizing.measurements import refuse_measurements, stretched
from pixclust.quantizing.options import Colors, Dither, Options, PaletteLike, SpaceName
from pixclust.quantizing.planning import make_plan
from pixclust.quantizing.result import Quantized, QuantizedList
from pixclust.quantizing.survey import merge_surveys, survey_image, survey_still
from pixclust.runtime.threads import parallel_map, parallel_stream, using_threads


class PaletteKeywords(TypedDict, total=False):
    """The keywords of `quantize` that `Options.of` checks."""

    dither: Dither
    strength: float | None
    palette: "PaletteLike | None"
    keep: Colors
    quality: float | None
    bits: int | Sequence[int]
    space: SpaceName
    stretch: bool
    fit_tones: bool
    hard_alpha: bool


class Keywords(PaletteKeywords, total=False):
    """All its keywords, for the overloads."""

    srgb: bool
    channel_axis: ChannelAxis
    threads: int | None


@overload
def quantize(  # type: ignore[overload-overlap]  # A str is a path, though also a sequence.
    image: ImageLike, colors: int | Literal["auto"] | None = None, **keywords: Unpack[Keywords]
) -> Quantized: ...
@overload
def quantize(
    image: Sequence[ImageLike], colors: int | Literal["auto"] | None = None, **keywords: Unpack[Keywords]
) -> QuantizedList: ...
def quantize(
    image: ImageLike | Sequence[ImageLike],
    colors: int | Literal["auto"] | None = None,
    *,
    dither: Dither = "diffusion",
    strength: float | None = None,
    palette: "PaletteLike | None" = None,
    keep: Colors = (),
    quality: float | None = None,
    bits: int | Sequence[int] = 8,
    space: SpaceName = "auto",
    stretch: bool = False,
    fit_tones: bool = True,
    hard_alpha: bool = False,
    srgb: bool = False,
    channel_axis: ChannelAxis = "auto",
    threads: int | None = None,
) -> Quantized | QuantizedList:
    """Reduce a picture to a palette. One that already fits is unchanged, and a wide gamut is kept.

    Args:
        image: a path, an array, a Pillow image or what `read` returns; or a list, which shares one palette.
        colors: the most entries, from 2 to 256 (the default); or "auto", the fewest that look right.
        dither: "diffusion", "ordered" or "none".
        strength: of the dithering, from 0 to 1. By default 0.78; 0.88 up to 32 colors; 0.95 with `palette`.
        palette: a `Palette`, a palette file, a name such as "pico8", or a list of colors to use, in order;
            with `colors`, its best.
        keep: colors that the palette must hold exactly.
        quality: from 0 to 100. The fewest colors that reach it are used.
        bits: per channel, such as 5, (5, 6, 5) or (5, 5, 5, 1).
        space: where colors are compared. "auto" looks best and "raw" has the least RGB error;
            also "lab", "oklab" and "ycbcr".
        stretch: spread the values from black to white first, as measurements such as 12-bit data need.
        fit_tones: when dithering a photo to a `palette` that cannot span its tones, fit them into its range.
        hard_alpha: make every pixel opaque or transparent, cutting at half opacity, as sprites need.
        srgb: fit the palette in sRGB even if the picture's gamut is wider, as suits GIF and BMP.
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
        fit_tones=fit_tones,
        hard_alpha=hard_alpha,
    )
    with using_threads(threads):
        open_one = functools.partial(
            _open, options=options, channel_axis=channel_axis, srgb=flag("srgb", srgb)
        )
        if not isinstance(image, list | tuple):
            [opened] = _stretched_if_asked([open_one(cast(ImageLike, image))], options)
            return _quantize_one(opened, options).no_larger_than(image)
        if not image:
            raise OptionError("The list of images is empty.")
        images = _stretched_if_asked(read_all(image, open_one), options)
        profile = widest(each.profile for each in images)
        images = [in_gamut(each, profile) for each in images]
        n_pixels = max(each.size // count_frames(each) for each in images)
        surveys = parallel_stream(lambda each: survey_image(each, len(images)), iter(images), n_pixels)
        plan = make_plan(merge_surveys(surveys), options, "the set of images", profile)

        def result(index: int) -> Quantized:
            # An `Image` that leaves its pixels in its file is mapped as it is saved, so memory stays bounded.
            if isinstance(image[index], Image) and isinstance(image[index].data, Lazy):
                return Quantized(images[index], plan, options, _is_shared=True)
            return replace(Quantized.of(images[index], plan, options), _is_shared=True)

        return QuantizedList(parallel_map(result, range(len(images)), "Quantizing"))


def check_picture(image: Image, options: Options) -> None:
    """Raise whatever `quantize` would for this picture, so that a caller can leave it out of a list."""
    [picture] = _stretched_if_asked([_open(image, options)], options)
    for _ in packed_frames(picture):
        pass


def _open(
    source: ImageLike, options: Options, channel_axis: ChannelAxis = "auto", srgb: bool = False
) -> Image:
    """The picture to quantize: in its own gamut, unless the options or `srgb` rule that out."""
    if options.stretch:
        return open_bands(source, channel_axis)
    keeps_gamut, profile = options.keeps_gamut and not srgb, None
    if isinstance(source, Image):
        source = without_stale_pixels(source)
        if keeps_gamut and (profile := source.profile):  # Opening would convert it to sRGB.
            source = replace(source, profile=None)
    image = open_picture(source, channel_axis)
    refuse_measurements(image)
    if profile:
        return replace(image, profile=profile)
    return as_stored(image) if keeps_gamut else image


def _stretched_if_asked(images: list[Image], options: Options) -> list[Image]:
    return stretched(images) if options.stretch else images


def _quantize_one(image: Image, options: Options) -> Quantized:
    frame = footage = None
    if image.frames:
        from pixclust.quantizing.animation.planning import plan_clip

        plan, footage = plan_clip(image, options)
    else:
        frame = next(packed_frames(image))
        plan = make_plan(survey_still(image, frame), options, image.name, image.profile)
    table = own_table(image, plan.palette, options.colors) if plan.fits and options.keeps_gamut else None
    if table is not None:
        # The plan's mapper is for the fitted palette, but is never used, since the indices are given.
        plan = plan._replace(palette=table.colors, shown=recolored(table.colors, image.profile, None))
        result = Quantized(image, plan, options, table.indices)
    elif frame is not None:
        result = Quantized(image, plan, options, plan.mapper.indices(frame))
    else:
        result = Quantized.of(image, plan, options, footage)
    return replace(result, _is_unchanged=plan.fits and options.is_free and not options.stretch)
