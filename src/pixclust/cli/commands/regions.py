"""`pixclust regions`."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

import click

from pixclust.cli import options, settings, tables
from pixclust.cli.groups import Files, Fitting, Labeling, Tabling
from pixclust.cli.options import section
from pixclust.cli.regions import RegionRecord, check_one_picture, region_record
from pixclust.cli.text import counted

if TYPE_CHECKING:
    from pixclust import Regions
    from pixclust.cli.batches.job import Job


@options.subcommand(
    "pixclust regions photo.jpg                    # saves photo.regions.png",
    "pixclust regions photo.jpg --detail 4 --outline -o outlines.jpg",
    "pixclust regions photo.jpg --method meanshift --bandwidth 8 --spatial-radius 10 --render -o flat.png",
    "pixclust regions scene.tif --detail 500 --min-region 20 -o fields.tif --csv fields.csv",
)
@options.inputs
@section(
    "Regions",
    click.option("--detail", default=1.0, metavar="X", help="Above 1 for more regions, below 1 for fewer."),
    click.option(
        "--method",
        metavar="NAME",
        help="The clustering before merging: kmeans (the default), gmm or fcm. "
        "Or meanshift, on position and value.",
    ),
    click.option("-k", metavar="N|RULE", help="The classes before merging. Default: 16; 64 for flat art."),
    options.space_option,
    click.option("--exact", is_flag=True, default=None, help="Fit on every cell instead of a summary."),
    options.seed_option,
)
@options.output_options
@options.legend_options
@section(
    "Output",
    click.option("--render", is_flag=True, help="Save each region's mean color instead of its number."),
    click.option("--outline", is_flag=True, help="Save the picture with the regions' outlines."),
)
@tables.table_options("the size, place, shape and means of every region")
@options.cleaning_options
@options.mask_options
@section(
    "Settings of methods",
    *settings.flags("init", "n_init", "max_iter", "tol", "trim", "covariance", "bandwidth", "spatial_radius"),
)
@options.reading_options
@options.run_options
def command(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    tabling: Tabling,
    render: bool,
    outline: bool,
    detail: float,
) -> None:
    """Cut each image into connected regions that follow the things in it.

    IN is files, folders, or - for standard input. The result holds each pixel's region number, with the mean
    colors as its color table. Without -o it is saved beside its input, as NAME.regions.png (or .tif).
    """
    from pixclust.cli.batches.batch import Batch
    from pixclust.cli.fitting import fit_arguments, label_arguments
    from pixclust.partitioning.regions import regions

    check_one_picture(render, outline)
    (k, fit), label = fit_arguments(fitting), label_arguments(labeling)
    cut = partial(regions, detail=detail, k=k, **fit, **label)
    work = partial(_work, cut, tabling, "outline" if outline else render)
    batch = Batch(tables.tag_for("regions", tabling, files, render=render, outline=outline), files)
    table = batch.claim(tabling.csv)
    tables.save(table, batch.run(work, lambda job, record: job.outcome(counted(record["count"], "region"))))


def _work(
    cut: Callable[..., "Regions"], tabling: Tabling, style: bool | Literal["outline"], job: "Job"
) -> RegionRecord:
    image = job.read()
    target = None if tabling.table_only else job.image_output(image, "picture" if style else "labels")
    result = cut(image, mask=job.mask(image))
    record = region_record(result, tabling)
    if target:
        result.save(target, render=style, **job.save_options)
    return record
