"""`pixclust palette`."""

from typing import TYPE_CHECKING

import click

from pixclust.cli import options, tables
from pixclust.cli.groups import Files, Fitting, Labeling, Tabling
from pixclust.cli.options import section

if TYPE_CHECKING:
    from pixclust.palettes.theme import Scheme


@options.subcommand(
    "pixclust palette photo.jpg                          # shows six colors",
    "pixclust palette photo.jpg --colors 12 -o photo.gpl",
    "pixclust palette product.jpg --colors 3 --ignore border --json",
    "pixclust palette cover.jpg --theme -o cover.css     # background, text and accent",
    "pixclust palette holiday/ -o holiday.ase            # one palette for all",
    "pixclust palette leaves/ --csv shares.csv           # how much of each color each has",
    "pixclust palette covers/ -o themes/ --format css    # one for each",
)
@options.inputs
@section(
    "Colors",
    click.option("--colors", default=6, metavar="N", help="How many colors. Default: 6."),
    click.option("--each", is_flag=True, help="Find a palette for each input, as -o FOLDER does."),
    click.option(
        "--theme",
        type=click.Choice(["auto", "light", "dark"]),
        is_flag=False,
        flag_value="auto",
        metavar="[light|dark]",
        help="Give a background, a text color and an accent, with readable contrast.",
    ),
    click.option("--method", metavar="NAME", help="Give the plain centers of kmeans, gmm or fcm."),
    options.space_option,
    options.exact_option,
    options.seed_option,
)
@section(
    "Output",
    click.option(
        "-o", "--output", metavar="OUT", help="A .gpl, .ase, .json, .css, .hex or .png file, a folder, or -."
    ),
    click.option("--format", metavar="SUFFIX", help="For a folder (default: gpl) or - (default: hex)."),
    click.option("--overwrite", is_flag=True, help="Replace outputs that exist."),
)
@section("Output", tables.csv_option("each color's share and mean in every image"))
@options.mask_options
@options.reading_options
@options.run_options
def command(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    tabling: Tabling,
    colors: int,
    each: bool,
    theme: "Scheme | None",
) -> None:
    """Show or save the dominant colors of images, largest share first.

    IN is files, folders, or - for standard input. Several images give one palette for all of them, unless
    you pass --each or OUT is a folder.
    """
    from pixclust.cli.commands.palette_batch import find_palettes

    find_palettes(files, fitting, labeling, tabling, colors, each, theme)
