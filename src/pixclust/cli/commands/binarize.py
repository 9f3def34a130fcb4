"""`pixclust binarize`."""

import click

from pixclust.cli import options, settings
from pixclust.cli.groups import Files, Fitting, Labeling
from pixclust.cli.options import section


@options.subcommand(
    "pixclust binarize photo.jpg                   # Otsu's threshold; saves photo.binary.png",
    "pixclust binarize page.jpg --document -o page.tif",
    "pixclust binarize scans/ --document -o clean/ --min-region 8",
    "pixclust binarize cells.tif --method gmm --json",
)
@options.inputs
@section(
    "Threshold",
    click.option("--document", is_flag=True, help="Find ink on paper that is stained or unevenly lit."),
    click.option("--method", metavar="NAME", help="How to fit: kmeans (Otsu, the default), gmm or fcm."),
    click.option("--space", metavar="NAME", help="Sort colors in this space, as segment does, not by gray."),
    options.exact_option,
    options.seed_option,
)
@options.output_options
@section(
    "Output",
    click.option("--render", is_flag=True, help="Save each class in its mean gray, which may be a JPEG."),
)
@options.flatten_options
@options.cleaning_options
@options.mask_options
@section("Settings of methods", *settings.flags("init", "n_init", "max_iter", "tol", "trim", "covariance"))
@options.reading_options
@options.run_options
def command(files: Files, fitting: Fitting, labeling: Labeling, render: bool, document: bool) -> None:
    """Make each image black and white, and report the threshold.

    IN is files, folders, or - for standard input. A PNG or TIFF result has one bit a pixel. Without -o it is
    saved beside its input, as NAME.binary.png (or .tif).
    """
    from pixclust.binarizing.binarize import binarize
    from pixclust.cli.batches.batch import Batch
    from pixclust.cli.batches.job import Job
    from pixclust.cli.classes import ClassRecord, record_of
    from pixclust.cli.fitting import fit_arguments, flatten_argument, label_arguments

    class ThresholdRecord(ClassRecord):
        threshold: float | None

    (_, fit), label = fit_arguments(fitting), label_arguments(labeling)

    def work(job: Job) -> ThresholdRecord:
        image = job.read()
        target = job.image_output(image, "picture" if render else "labels")
        result = binarize(
            image, document=document, flatten=flatten_argument(fitting), mask=job.mask(image), **fit, **label
        )
        result.save(target, render=render, format=job.format)
        return {"threshold": result.threshold, **record_of(result)}

    def show(job: Job, record: ThresholdRecord) -> str:
        dark, light = record["pixels"]
        if not (dark and light):
            return job.outcome(f"all {'dark' if dark else 'light'}")
        threshold = "" if record["threshold"] is None else f"threshold {record['threshold']:g}, "
        return job.outcome(f"{threshold}{record['shares'][0]:.1%} dark")

    Batch("binary", files).run(work, show)
