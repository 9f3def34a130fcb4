"""`pixclust segment`."""

import click

from pixclust.cli import options, settings, tables
from pixclust.cli.groups import Files, Fitting, Labeling, Marking, Models, Saving
from pixclust.cli.marks import mark_options
from pixclust.cli.options import section
from pixclust.cli.regions import object_options

_FIGURES = ("summary", "histogram", "scatter", "trajectory", "memberships", "choice", "confusion")


def _group(text: str) -> tuple[str, str]:
    name, equals, classes = text.rpartition("=")
    if not equals:
        raise ValueError(f"{text!r} is not a name and its classes, such as plant=2,5.")
    return name.strip(), classes


@options.subcommand(
    "pixclust segment photo.jpg                          # chooses K; saves photo.classes.png",
    "pixclust segment photo.jpg -k 5 -o classes.png",
    "pixclust segment photo.jpg -k 8 --render -o poster.jpg",
    "pixclust segment photo.jpg -k 4 --method gmm:covariance=diag --smooth 2",
    "pixclust segment leaves/ -o out/ -k 3 --shared-model --ignore border --csv shares.csv",
    "pixclust segment B2.tif B3.tif B4.tif --stack bands -k 10 -o map.tif --save-model land.json",
    "pixclust segment scene.tif -k 8 --features context --features nd:B8:B4",
    "pixclust segment scene.tif --examples training.gpkg --truth checks.gpkg -o cover.gpkg",
    "pixclust segment 2025/ -o maps/ --model land.json --merge water=0,1 --merge forest=2-4",
    "cat photo.jpg | pixclust segment - -k 4 > classes.png",
)
@options.inputs
@section(
    "Classes",
    click.option(
        "-k",
        metavar="N|RULE",
        help="How many classes, or the rule that chooses: auto (the default), xmeans, gmeans or roughset.",
    ),
    click.option(
        "--method",
        metavar="NAME",
        help="How to fit: kmeans, gmm, fcm or meanshift. Default: kmeans, or the rule's own fit.",
    ),
    click.option(
        "--features",
        multiple=True,
        metavar="KIND|PATH",
        help="What to cluster: values (the default), context, texture, a normalized difference such as "
        "nd:B8:B4, or your own features in a file or a folder. Repeatable.",
    ),
    options.space_option,
    options.exact_option,
    options.seed_option,
)
@options.output_options
@options.legend_options
@section(
    "Output",
    click.option("--render", is_flag=True, help="Save the picture of the classes instead of their numbers."),
    click.option("--memberships", metavar="PATH", help="Save each pixel's memberships, as .tif or .npy."),
    click.option("--plot", metavar="PATH", help="Save a figure of the fit, as .png, .svg or .pdf."),
    click.option(
        "--plot-kind",
        type=click.Choice(_FIGURES, case_sensitive=False),
        metavar="NAME",
        help=f"Which figure: {', '.join(_FIGURES)}. Default: summary.",
    ),
)
@tables.table_options("the figures of every class, or every object, of every image")
@object_options
@mark_options(
    click.option(
        "--examples",
        metavar="PATH",
        help="Learn named classes from these: a raster of codes (0 is unmarked), a vector file, or a folder.",
    )
)
@section(
    "Models",
    click.option("--shared-model", is_flag=True, help="Fit one model to all the inputs."),
    click.option("--save-model", metavar="PATH", help="Save the model as JSON."),
    click.option(
        "--changes", metavar="FILE", help="Save what changed into what, from each input to the next."
    ),
    click.option("--model", metavar="FILE", help="Label with a saved model instead of fitting one."),
    click.option(
        "--merge",
        type=_group,
        multiple=True,
        metavar="NAME=LIST",
        help="Join classes, by number or name, under a name. Repeatable.",
    ),
)
@options.flatten_options
@options.cleaning_options
@options.mask_options
@section(
    "Settings of methods and rules",
    *settings.flags("k_min", "k_max", "init", "n_init", "max_iter", "tol", "trim", "covariance", "bandwidth"),
)
@options.reading_options
@options.run_options
@click.option("--scheduler", metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://127.0.0.1:8786.")
def command(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    models: Models,
    marking: Marking,
    saving: Saving,
    scheduler: str | None,
) -> None:
    """Sort the pixels of each image into classes by color, value or features.

    IN is files, folders, or - for standard input. The result holds each pixel's class number, darkest first,
    with the classes' colors as its color table. Without -o it is saved beside its input, as NAME.classes.png
    (or .tif, or .nii.gz).

    Any setting of a method, rule or kind of features may follow its name:
    --method fcm:m=1.5 -k xmeans:criterion=aic,k_max=20
    """
    from pixclust.cli.commands.segment_batch import segment_files

    segment_files(files, fitting, labeling, models, marking, saving, scheduler)
