"""`pixclust quantize`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pixclust.cli import messages, options
from pixclust.cli.options import section
from pixclust.cli.text import counted, plain
from pixclust.errors import DataError, OptionError

if TYPE_CHECKING:
    from pixclust.cli.batch import Batch, Job, Record
    from pixclust.image.atomic import Target
    from pixclust.quantizing.options import Options
    from pixclust.quantizing.planning import Plan
    from pixclust.quantizing.result import Quantized


def _colors(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text) else text.lower()


def _quality(text: str) -> tuple[float | None, float]:
    """The least quality to accept, if one is given, and the quality to aim for."""
    if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?:\.\d+)?)", text)) or int(found[1] or 0) > float(
        found[2]
    ):
        raise ValueError(f"{text!r} is not a quality from 0 to 100, or a range such as 65-80.")
    return None if found[1] is None else float(found[1]), float(found[2])


@options.subcommand(
    "pixclust quantize photo.png                         # writes photo.quantized.png",
    "pixclust quantize site/ --in-place --quality 65-80 --skip-if-larger",
    "pixclust quantize sprites/ -o out/ --colors 16 --bits 5 --shared-palette",
    "pixclust quantize photo.jpg --palette pico8.gpl --dither ordered -o retro.png",
    "pixclust quantize frames/ --stack frames --duration 40 -o clip.gif",
)
@options.inputs
@section(
    "Palette",
    click.option(
        "--colors", type=_colors, metavar="N|auto", help="The most colors, from 2 to 256 (the default)."
    ),
    click.option(
        "--quality",
        type=_quality,
        metavar="[MIN-]Q",
        help="Use the fewest colors that reach Q, from 0 to 100. Fail an input that stays below MIN.",
    ),
    click.option("--palette", metavar="FILE", help="Use this palette; with --colors, its best entries."),
    click.option("--shared-palette", is_flag=True, help="Fit one palette to all the inputs."),
    click.option("--keep", multiple=True, metavar="COLOR", help="A color to hold exactly. May be repeated."),
    click.option("--bits", type=options.whole_numbers, metavar="N|R,G,B[,A]", help="Bits per channel."),
    click.option(
        "--space",
        metavar="NAME",
        help="Where colors are compared: auto, raw (least RGB error), lab, oklab, ycbcr.",
    ),
)
@section(
    "Dithering",
    click.option("--dither", metavar="KIND", help="diffusion (the default), ordered or none."),
    click.option(
        "--strength", type=float, metavar="X", help="From 0 to 1. Default: 0.78 to 0.9, by the palette."
    ),
)
@options.output_options
@section(
    "Output",
    click.option(
        "--skip-if-larger", is_flag=True, help="Write only results that are smaller than their input."
    ),
    click.option("--level", type=int, metavar="N", help="PNG compression, from 1 to 12, the smallest."),
    click.option("--matte", metavar="COLOR", help="For GIF and BMP: blend partial transparency with this."),
    click.option(
        "--duration", type=options.numbers, metavar="MS", help="How long every frame, or each, shows."
    ),
    click.option("--plays", type=int, metavar="N", help="How many times an animation plays; 0 is for ever."),
)
@options.reading_options
@options.run_options
def command(
    colors: int | str | None,
    quality: tuple[float | None, float] | None,
    palette: str | None,
    shared_palette: bool,
    keep: tuple[str, ...],
    bits: tuple[int, ...] | None,
    space: str | None,
    dither: str | None,
    strength: float | None,
    skip_if_larger: bool,
    matte: str | None,
    level: int | None,
    duration: tuple[float, ...] | None,
    plays: int | None,
    **shared: Any,
) -> None:
    """Reduce pictures and animations to a palette, and save them as PNG, GIF, WebP or BMP.

    IN is files, folders, or - for standard input. A GIF or a stack of frames becomes a GIF, and anything else
    a PNG, unless OUT or --format says otherwise.
    """
    from pixclust.cli.batch import Batch
    from pixclust.quantizing.options import Options
    from pixclust.quantizing.pictures import open_picture
    from pixclust.quantizing.quantize import quantize_one
    from pixclust.quantizing.result import Quantized

    least, aim = quality or (None, None)
    asked = options.given(quality=aim, palette=palette, bits=_one_or_all(bits), space=space, dither=dither)
    wanted = Options.of(colors, keep=options.color_list(keep), strength=strength, **asked)
    wanted = replace(wanted, insists=wanted.insists and least is None)
    encoding: dict[str, Any] = {"matte": matte and options.color_list((matte,)), "level": level}
    timing = {"duration": _one_or_all(duration), "plays": plays}
    batch = Batch("quantized", also=[palette], **shared)
    batch.guard.protect([palette], "the palette")
    if skip_if_larger and batch.output == "-":
        raise OptionError("--skip-if-larger cannot apply to standard output, whose reader expects a picture.")

    def suffix_of(job: "Job") -> str:
        is_gif = job.name.lower().endswith(".gif") or shared["stack"] == "frames"
        return f".{batch.format or ('gif' if is_gif else 'png')}"

    def work(job: "Job") -> "Record":
        target, format = _output(job, suffix_of(job), encoding)
        image = open_picture(job.read())
        result = Quantized.of(image, plan) if plan else quantize_one(image, wanted, job.source)
        if least is not None and result.quality < least:
            raise DataError(f"{job.name} reaches only quality {int(result.quality)}, so it was not saved.")
        return _saved(job, result, target, skip_if_larger, format=format, **encoding, **timing)

    batch.refuse_clashes(suffix_of)
    plan = _shared_plan(batch, wanted) if shared_palette else None
    records = batch.run(work, _show)
    if len(records) > 1:
        before, after = (sum(record[key] for record in records) for key in ("input_bytes", "output_bytes"))
        saved = f"{_size(before - after)} saved" if after <= before else f"{_size(after - before)} more"
        messages.note(f"{counted(len(records), 'file')}: {_change(before, after)}, {saved}.")


def _one_or_all(values: tuple[Any, ...] | None) -> Any:
    return values[0] if values and len(values) == 1 else values


def _output(job: "Job", suffix: str, encoding: dict[str, Any]) -> tuple["Target", str]:
    from pixclust.cli.outputs import is_stdout
    from pixclust.quantizing.saving import FORMATS, Encoding

    batch = job.batch
    if (
        batch.in_place
        and batch.output is None
        and not job.name.lower().endswith(tuple(f".{each}" for each in ("apng", *FORMATS)))
    ):
        raise DataError(
            f"{job.name} cannot be replaced in place, as its format has no palette. Name an output."
        )
    target = job.output(suffix)
    return target, Encoding.of(target, suffix if is_stdout(batch.output) else job.format, **encoding).format


def _shared_plan(batch: "Batch", wanted: "Options") -> "Plan | None":
    from pixclust.quantizing.pictures import open_picture
    from pixclust.quantizing.quantize import shared_plan
    from pixclust.quantizing.survey import survey_image

    n_images = len(batch.jobs)
    surveys = batch.map(lambda job: survey_image(open_picture(job.read()), n_images))
    return shared_plan((survey for _, survey in surveys), wanted)


def _saved(job: "Job", result: "Quantized", target: "Target", only_smaller: bool, **saving: Any) -> "Record":
    from pixclust.color.names import hex_code
    from pixclust.quantizing.saving import TooLargeError

    before = _bytes_of(job.source)
    try:
        after = result.save(target, max_bytes=before - 1 if only_smaller else None, **saving)
    except TooLargeError:
        job.saved_as, after = None, before
    return {
        "colors": len(result.palette),
        "quality": round(result.quality, 1),
        "lossless": _is_lossless(result, saving["format"]),
        "input_bytes": before,
        "output_bytes": after,
        "palette": [hex_code(color) for color in result.palette],
    }


def _is_lossless(result: "Quantized", format: str) -> bool:
    """Quality judges the palette for 8-bit pixels. Deeper ones were rounded, and opacity may be cut."""
    opacities = set(result.palette[:, 3:].flat)
    stored = {"gif": {0, 255}, "bmp": {255}}.get(format, opacities)
    return result.quality == 100 and result.image.dtype.itemsize == 1 and opacities <= stored


def _bytes_of(source: bytes | str | list[str]) -> int:
    if isinstance(source, list):
        return sum(map(_bytes_of, source))
    return len(source) if isinstance(source, bytes) else Path(source).stat().st_size


def _show(record: "Record") -> str:
    if record["output"] is None:
        return plain(f"{record['input']}: skipped, as the result is no smaller")
    quality = "lossless" if record["lossless"] else f"quality {int(record['quality'])}"
    sizes = _change(record["input_bytes"], record["output_bytes"])
    return plain(
        f"{record['input']} -> {record['output']}: {counted(record['colors'], 'color')}, {quality}, {sizes}"
    )


def _change(before: int, after: int) -> str:
    return f"{_size(before)} to {_size(after)} ({after / before - 1:+.0%})" if before else _size(after)


def _size(n_bytes: int) -> str:
    if n_bytes < 10_000:
        return counted(n_bytes, "byte")
    return f"{n_bytes / 1e3:.0f} kB" if n_bytes < 1e6 else f"{n_bytes / 1e6:,.1f} MB"
