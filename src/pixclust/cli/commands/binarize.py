"""`pixclust binarize`."""

import click

from pixclust.cli import options, settings, tables
from pixclust.cli.groups import Counting, Files, Fitting, Labeling, Marking, Tabling
from pixclust.cli.marks import mark_options
from pixclust.cli.options import section
from pixclust.cli.regions import object_options


@options.subcommand(
    "pixclust binarize photo.jpg                   # Otsu's threshold; saves photo.binary.png",
    "pixclust binarize page.jpg --document -o page.tif",
    "pixclust binarize scans/ --document -o clean/ --min-region 8",
    "pixclust binarize cells.tif --method gmm --json",
    "pixclust binarize nuclei/ --flatten --objects 1 --split --csv nuclei.csv --table-only",
)
@options.inputs
@section(
    "Threshold",
    click.option("--document", is_flag=True, help="Find the writing on a page, whatever its ink and paper."),
    click.option("--method", metavar="NAME", help="How to fit: kmeans (Otsu, the default), gmm or fcm."),
    click.option("--space", metavar="NAME", help="Sort colors in this space, as segment does, not by gray."),
    options.exact_option,
    options.seed_option,
)
@options.output_options
@options.legend_options
@section(
    "Output",
    click.option("--render", is_flag=True, help="Save each class in its mean gray, which may be a JPEG."),
)
@tables.table_options("the figures of both classes, or every object, of every image")
@object_options
@mark_options()
@options.flatten_options
@options.cleaning_options
@options.mask_options
@section("Settings of methods", *settings.flags("init", "n_init", "max_iter", "tol", "trim", "covariance"))
@options.reading_options
@options.run_options
def command(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    tabling: Tabling,
    counting: Counting,
    marking: Marking,
    render: bool,
    document: bool,
) -> None:
    """Make each image black and white, and report the threshold.

    IN is files, folders, or - for standard input. A PNG or TIFF result has one bit a pixel. Without -o it is
    saved beside its input, as NAME.binary.png (or .tif). With --format png, each page of a file gets its own.
    """
    from pixclust.cli.commands.binarize_batch import binarize_files

    binarize_files(files, fitting, labeling, tabling, counting, marking, render, document)
