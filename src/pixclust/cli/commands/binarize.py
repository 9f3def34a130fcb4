"""`pixclust binarize`."""

import click

from pixclust.cli import options, settings, tables
from pixclust.cli.groups import Counting, Files, Fitting, Labeling, Marking, Tabling
from pixclust.cli.marks import MarkFiles, Scored, mark_options, scored, with_score
from pixclust.cli.options import section
from pixclust.cli.regions import check_counting, object_options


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
    from pixclust.binarizing.binarize import binarize
    from pixclust.cli.batches.batch import Batch
    from pixclust.cli.batches.job import Job
    from pixclust.cli.batches.page_files import claim_page_files
    from pixclust.cli.classes import ClassRecord, objects_found, saved
    from pixclust.cli.fitting import fit_arguments, flatten_argument, label_arguments
    from pixclust.io.writing import Kind

    class ThresholdRecord(ClassRecord):
        threshold: float | None

    check_counting(counting)
    (_, fit), label = fit_arguments(fitting), label_arguments(labeling)

    def work(job: Job) -> ThresholdRecord:
        image, truth = job.read(), known.truth(job)
        kind: Kind = "picture" if render else "labels"
        page_files = [] if tabling.table_only or counting.objects else claim_page_files(job, image, kind)
        target = None if tabling.table_only or page_files else job.image_output(image, kind)
        result = binarize(
            image, document=document, flatten=flatten_argument(fitting), mask=job.mask(image), **fit, **label
        )
        score = scored(result.score(truth)) if truth else Scored()
        record = saved(result, target, render, job.save_options, tabling, counting)
        if page_files:
            for page, file in zip(result.pages(), page_files, strict=True):
                page.save(file, render=render, **job.save_options)
        return {"threshold": result.threshold, **record, **score}

    def show(job: Job, record: ThresholdRecord) -> str:
        dark, light = record["pixels"]
        if not (dark and light):
            return job.outcome(f"all {'dark' if dark else 'light'}{objects_found(record)}")
        threshold = "" if record["threshold"] is None else f"threshold {record['threshold']:g}, "
        return job.outcome(f"{threshold}{record['shares'][0]:.1%} dark{objects_found(record)}")

    batch = Batch(
        tables.tag_for("objects" if counting.objects else "binary", tabling, files, render=render), files
    )
    known, table = MarkFiles(marking, batch, files.inputs), batch.claim(tabling.csv)
    records = batch.run(work, lambda job, record: with_score(show(job, record), record, batch.several))
    tables.save(table, records)
    known.save_scores(records)
