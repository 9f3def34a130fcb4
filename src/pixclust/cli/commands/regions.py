"""`pixclust regions`."""

from typing import Any, Literal

import click

from pixclust.cli import options, settings
from pixclust.cli.options import section
from pixclust.cli.text import Record, counted, outcome


@options.subcommand(
    "pixclust regions photo.jpg                    # saves photo.regions.png",
    "pixclust regions photo.jpg --detail 4 --outline -o outlines.jpg",
    "pixclust regions photo.jpg --method meanshift --bandwidth 8 --spatial-radius 10 --render -o flat.png",
    "pixclust regions scene.tif --detail 500 --min-region 20 -o fields.tif",
)
@options.inputs
@section(
    "Regions",
    click.option("--detail", type=float, metavar="X", help="Above 1 for more regions, below 1 for fewer."),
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
@section(
    "Output",
    click.option("--render", is_flag=True, help="Save each region's mean color instead of its number."),
    click.option("--outline", is_flag=True, help="Save the picture with the regions' outlines."),
)
@options.cleaning_options
@options.mask_options
@section(
    "Settings of methods",
    *settings.flags("init", "n_init", "max_iter", "tol", "trim", "covariance", "bandwidth", "spatial_radius"),
)
@options.reading_options
@options.run_options
def command(render: bool, outline: bool, detail: float | None, **given: Any) -> None:
    """Cut each image into connected regions that follow the things in it.

    IN is files, folders, or - for standard input. The result holds each pixel's region number, with the mean
    colors as its color table. Without -o it is saved beside its input, as NAME.regions.png (or .tif).
    """
    from pixclust.cli.batches.batch import Batch
    from pixclust.cli.batches.job import Job
    from pixclust.cli.fitting import take_fitting, take_labeling
    from pixclust.errors import OptionError
    from pixclust.io.writing import Kind
    from pixclust.partitioning.regions import regions

    if render and outline:
        raise OptionError("--render and --outline are two different pictures. Choose one.")
    chosen = options.given(detail=detail) | take_fitting(given) | take_labeling(given)
    style: Literal["outline"] | bool = "outline" if outline else render
    kind: Kind = "picture" if style else "labels"
    batch = Batch("regions", **given)

    def work(job: Job) -> Record:
        image = job.read()
        target = job.image_output(image, kind)
        result = regions(image, mask=job.mask(image), **chosen)
        result.save(target, render=style, format=job.format)
        return {"count": result.count, "pixels": result.sizes, "means": result.means}

    batch.run(work, lambda record: outcome(record, counted(record["count"], "region")))
