"""What `pixclust binarize` does with its options."""

from collections.abc import Callable
from functools import partial

from pixclust.binarizing.binarize import binarize
from pixclust.binarizing.result import Binarization
from pixclust.cli import tables
from pixclust.cli.batches.batch import Batch
from pixclust.cli.batches.job import Job
from pixclust.cli.batches.page_files import claim_page_files
from pixclust.cli.classes import ClassRecord, objects_found, saved
from pixclust.cli.fitting import fit_arguments, flatten_argument, label_arguments
from pixclust.cli.groups import Counting, Files, Fitting, Labeling, Marking, Tabling
from pixclust.cli.marks import MarkFiles, Scored, scored, with_score
from pixclust.cli.regions import check_counting
from pixclust.io.writing import Kind


class ThresholdRecord(ClassRecord):
    """What --json prints about one image."""

    threshold: float | None


def binarize_files(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    tabling: Tabling,
    counting: Counting,
    marking: Marking,
    render: bool,
    document: bool,
) -> None:
    """Carry out the command."""
    check_counting(counting, render)
    (_, fit), label = fit_arguments(fitting), label_arguments(labeling)
    split = partial(binarize, document=document, flatten=flatten_argument(fitting), **fit, **label)
    usual = "objects" if counting.objects else "binary"
    tag = tables.tag_for(usual, tabling, files, render=render, outline=counting.outline)
    batch = Batch(tag, files)
    known, table = MarkFiles(marking, batch, files.inputs), batch.claim(tabling.csv)
    work = partial(_work, split, known, tabling, counting, render)
    records = batch.run(work, lambda job, record: with_score(_show(job, record), record, batch.several))
    tables.save(table, records)
    known.save_scores(records)


def _work(
    split: Callable[..., Binarization],
    known: MarkFiles,
    tabling: Tabling,
    counting: Counting,
    render: bool,
    job: Job,
) -> ThresholdRecord:
    image, truth = job.read(), known.truth(job)
    kind: Kind = "picture" if render or counting.outline else "labels"
    page_files = [] if tabling.table_only or counting.objects else claim_page_files(job, image, kind)
    target = None if tabling.table_only or page_files else job.image_output(image, kind)
    result = split(image, mask=job.mask(image))
    score = scored(result.score(truth)) if truth else Scored()
    record = saved(result, target, render, job.save_options, tabling, counting)
    if page_files:
        for page, file in zip(result.pages(), page_files, strict=True):
            page.save(file, render=render, **job.save_options)
    return {"threshold": result.threshold, **record, **score}


def _show(job: Job, record: ThresholdRecord) -> str:
    dark, light = record["pixels"]
    if not (dark and light):
        return job.outcome(f"all {'dark' if dark else 'light'}{objects_found(record)}")
    threshold = "" if record["threshold"] is None else f"threshold {record['threshold']:g}, "
    return job.outcome(f"{threshold}{record['shares'][0]:.1%} dark{objects_found(record)}")
