"""`pixclust quantize`."""

import re

import click

from pixclust.cli import options, tables
from pixclust.cli.groups import Files, Quantizing, Tabling, Writing
from pixclust.cli.options import section
from pixclust.palettes.named import NAMED_PALETTES


def _colors(text: str) -> int | str:
    return int(text) if re.fullmatch(r"-?\d+", text) else text.lower()


def _quality(text: str) -> tuple[float | None, float]:
    """The least quality to accept, if one is given, and the quality to aim for."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?:\.\d+)?)", text)
    if not found or int(found[1] or 0) > float(found[2]):
        raise ValueError(f"{text!r} is not a quality from 0 to 100, or a range such as 65-80.")
    return None if found[1] is None else float(found[1]), float(found[2])


def _bytes(text: str) -> int:
    """kB and MB are powers of 1000, and KiB and MiB of 1024."""
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?(?:([kmg])(i)?)?b?", text.lower())
    size = found and round(float(found[1]) * (1024 if found[3] else 1000) ** " kmg".index(found[2] or " "))
    if not size:
        raise ValueError(f"{text!r} is not a size, such as 2MB, 500kB or 64KiB.")
    return size


@options.subcommand(
    "pixclust quantize photo.png                         # writes photo.quantized.png",
    "pixclust quantize site/ --in-place --quality 65-80 --skip-if-larger",
    "pixclust quantize sprites/ -o out/ --colors 16 --bits 5 --shared-palette",
    "pixclust quantize photo.jpg --palette pico8 --dither ordered -o retro.png",
    "pixclust quantize frames/ --stack frames --duration 40 -o clip.gif",
    "pixclust quantize clip.mp4 --start 5 --end 9 --fps 12 --width 480 --size 2MB",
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
    click.option(
        "--palette",
        metavar="FILE|NAME",
        help=f"Use this palette; with --colors, its best entries. Names: {', '.join(NAMED_PALETTES)}.",
    ),
    click.option(
        "--fit-tones/--no-fit-tones",
        default=True,
        help="Fit a photo's tones into a --palette that cannot span them (the default).",
    ),
    click.option(
        "--hard-alpha", is_flag=True, help="Make every pixel opaque or transparent, as sprites need."
    ),
    click.option("--shared-palette", is_flag=True, help="Fit one palette to all the inputs."),
    click.option("--keep", multiple=True, metavar="COLOR", help="A color to hold exactly. May be repeated."),
    click.option(
        "--bits", type=options.whole_numbers, default="8", metavar="N|R,G,B[,A]", help="Bits per channel."
    ),
    click.option(
        "--space",
        default="auto",
        metavar="NAME",
        help="Where colors are compared: auto, raw (least RGB error), lab, oklab, ycbcr.",
    ),
    click.option(
        "--stretch", is_flag=True, help="Spread the values from black to white, as 12-bit data needs."
    ),
)
@section(
    "Dithering",
    click.option(
        "--dither", default="diffusion", metavar="KIND", help="diffusion (the default), ordered or none."
    ),
    click.option(
        "--strength", type=float, metavar="X", help="From 0 to 1. Default: 0.78 to 0.95, by the palette."
    ),
)
@options.output_options
@section(
    "Output",
    click.option(
        "--size", type=_bytes, metavar="BYTES", help="The best-looking file within this, such as 2MB."
    ),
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
@tables.table_options("the colors, quality and bytes of every file")
@options.reading_options
@options.run_options
def command(files: Files, quantizing: Quantizing, writing: Writing, tabling: Tabling) -> None:
    """Reduce pictures and animations to a palette, and save them as PNG, GIF, WebP or BMP.

    IN is files, folders, or - for standard input. A GIF, a video or a stack of frames becomes a GIF, and
    anything else a PNG, unless OUT or --format says otherwise.
    """
    from pixclust.cli.commands.quantize_batch import quantize_files

    quantize_files(files, quantizing, writing, tabling)
