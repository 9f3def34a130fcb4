"""What `pixclust segment` does with its options: which library calls it makes, and what it saves."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pixclust.cli import messages, tables
from pixclust.cli.batches.batch import Batch
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.batches.masks import open_mask
from pixclust.cli.classes import ClassRecord, class_table, headline, saved
from pixclust.cli.fitting import (
    FitArguments,
    K,
    LabelArguments,
    fit_arguments,
    flatten_argument,
    label_arguments,
    refuse_fitting,
)
from pixclust.cli.groups import Files, Fitting, Labeling, Marking, Models, Saving
from pixclust.cli.marks import MarkFiles, scored, with_score
from pixclust.cli.regions import check_counting, classes_named
from pixclust.errors import OptionError, require
from pixclust.image.image import Image
from pixclust.io.files.atomic import Target
from pixclust.io.types import MaskLike
from pixclust.io.writing import Kind, check_target, default_suffix
from pixclust.results.saving.legend import SaveOptions
from pixclust.results.segmentation import Model, Segmentation, load_model
from pixclust.runtime.threads import thread_count
from pixclust.segmenting.distributed import as_dask, connect
from pixclust.segmenting.segment import segment

if TYPE_CHECKING:
    from distributed import Client

    from pixclust.cli.features import FeatureFiles
    from pixclust.features.feature import Feature
    from pixclust.features.options import FeaturesLike
    from pixclust.marks.marks import MarksLike


Records = dict[Job, ClassRecord]
_Examples = Sequence["MarksLike | None"]


@dataclass(frozen=True)
class Segmenter:
    """Labels images as the flags say.

    Attributes:
        label: `segment` or a saved model's `apply`, which takes images, masks, features and examples.
        groups: the classes to merge afterwards.
        model: the saved model, if there is one, with its classes merged.
        features: what --features names.
    """

    label: Callable[[list[Image], list[MaskLike | None], "FeaturesLike", _Examples], Sequence[Segmentation]]
    groups: Sequence[tuple[str, str]]
    model: Model | None = None
    features: Sequence["Feature | FeatureFiles"] = ()

    @classmethod
    def of(cls, fitting: Fitting, labeling: Labeling, models: Models) -> "Segmenter":
        label = label_arguments(labeling)
        groups = models.merge
        features: list[Feature | FeatureFiles] = []
        if models.features and models.features != ("values",):
            from pixclust.cli.features import parsed

            features = list(map(parsed, models.features))
        if not models.model:
            k, fit = fit_arguments(fitting)
            fit_and_label = partial(_fit, "auto" if k is None else k, flatten_argument(fitting), fit, label)
            return cls(fit_and_label, groups, None, features)
        refuse_fitting(fitting)
        model = load_model(models.model)
        merged = model.merge(_groups(groups, model)) if groups else model
        # Cleaning merged classes would move pixels between groups.
        used, groups = (model, groups) if labeling.smooth or labeling.min_region else (merged, ())
        return cls(partial(_apply, used, label), groups, merged, features)

    def features_for(self, jobs: Sequence[Job]) -> list["Feature | list[Path]"] | None:
        """The library's `features` for these inputs."""
        return [
            [each.path_for(job) for job in jobs] if hasattr(each, "path_for") else each
            for each in self.features
        ] or None

    def segment(
        self, images: list[Image], masks: list[MaskLike | None], features: "FeaturesLike", examples: _Examples
    ) -> list[Segmentation]:
        results = self.label(images, masks, features, examples)
        return [
            result.merge(_groups(self.groups, result.model)) if self.groups else result for result in results
        ]


def _fit(
    k: K,
    flatten: bool | float,
    fit: FitArguments,
    label: LabelArguments,
    images: list[Image],
    masks: list[MaskLike | None],
    features: "FeaturesLike",
    marks: _Examples,
) -> Sequence[Segmentation]:
    examples = marks if any(marks) else None
    return segment(
        images, k, features=features, flatten=flatten, examples=examples, mask=masks, **fit, **label
    )


def _apply(
    model: Model,
    label: LabelArguments,
    images: list[Image],
    masks: list[MaskLike | None],
    features: "FeaturesLike",
    _: _Examples,
) -> Sequence[Segmentation]:
    return model.apply(images, features=features, mask=masks, **label)


def _groups(flags: Sequence[tuple[str, str]], model: Model) -> dict[str, tuple[int | str, ...]]:
    """The classes of `model` that each --merge lists. A name may be given more than once."""
    groups: dict[str, tuple[int | str, ...]] = {}
    for name, text in flags:
        groups[name] = groups.get(name, ()) + classes_named(text, model.names or ())
    return groups


class Targets(NamedTuple):
    """Where one image's results go."""

    classes: Target | None
    memberships: Target | None
    plot: Target | None
    model: Target | None


def segment_files(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    models: Models,
    marking: Marking,
    saving: Saving,
    scheduler: str | None,
) -> None:
    """Carry out the command."""
    segmenter = Segmenter.of(fitting, labeling, models)
    _check_together(models, marking, saving)
    usual = "objects" if saving.counting.objects else "classes"
    tag = tables.tag_for(usual, saving.tabling, files, render=saving.render, outline=saving.counting.outline)
    batch = Batch(
        tag, files, also=(models.model, "the model"), other_outputs=(saving.memberships, saving.plot)
    )
    if segmenter.features:
        from pixclust.cli.features import guard

        guard(segmenter.features, batch, files.inputs)
    known = MarkFiles(marking, batch, files.inputs)
    if saving.changes and (len(batch.jobs) < 2 or (scheduler and not models.shared_model)):
        raise OptionError("--changes needs two inputs or more and, with --scheduler, --shared-model.")
    changes_target = batch.claim(saving.changes)
    has_one_model = batch.several and bool(models.shared_model or models.model)
    if batch.several and not has_one_model:
        if models.merge:
            raise OptionError("--merge needs --shared-model or --model: class numbers differ between fits.")
        if saving.save_model and saving.save_model.lower().endswith(".json"):
            raise OptionError(
                "Each input has its own model. Add --shared-model, or give --save-model a folder."
            )
    table_target, model_target, model = batch.claim(saving.tabling.csv), None, segmenter.model
    if has_one_model:
        model_target, saving = batch.claim(saving.save_model), saving._replace(save_model=None)

    with connect(scheduler) if scheduler else nullcontext() as client:
        if models.shared_model:
            records, model = _run_shared(batch, segmenter, known, saving, bool(client))
        elif client and batch.several:
            records = _run_on_workers(batch, segmenter, known, saving, client)
        else:
            work = partial(_run_one, segmenter, known, saving, bool(client))
            # For --changes, records hold whole results, which are not worth sending between processes.
            records = batch.run(
                work, partial(_show, batch.several), thread_count() if saving.changes else None
            )
        # Labels may be held by the cluster, so they are compared before leaving it.
        changes = _changes(records) if changes_target else {}
    for job, record in records.items():
        if not record["converged"]:
            messages.warning(f"The fit to {job.name} had not settled when it reached --max-iter.")
    if model and model_target:
        model.save(model_target)
    tables.save(table_target, records)
    known.save_scores(records)
    tables.save(changes_target, changes)


def _changes(records: Records) -> dict[Job, tables.Tabled]:
    """For each input but the last, the rows that compare it with the next."""
    return {
        job: {"_rows": [{"later": later.name, **row} for row in record["_result"].changes(after["_result"])]}
        for (job, record), (later, after) in itertools.pairwise(records.items())
    }


def _check_together(models: Models, marking: Marking, saving: Saving) -> None:
    check_counting(saving.counting, saving.render)
    if any(map(is_stdout, (saving.memberships, saving.plot, saving.save_model, saving.changes))):
        raise OptionError("Only -o may be standard output. For figures that a program reads, use --json.")
    if models.model and models.shared_model:
        raise OptionError("--shared-model cannot apply: with --model, the inputs already share one.")
    if models.model and marking.examples:
        raise OptionError("--examples cannot apply: with --model, nothing is fitted.")
    if saving.changes and not (models.model or models.shared_model or marking.examples):
        raise OptionError("--changes needs --shared-model, --model or --examples, so that classes agree.")
    if saving.plot_kind == "confusion" and not marking.truth:
        raise OptionError("--plot-kind confusion cannot apply without --truth.")
    if saving.plot_kind and not saving.plot:
        raise OptionError("--plot-kind cannot apply without --plot.")
    if saving.plot_kind == "trajectory" and models.model:
        raise OptionError("--plot-kind trajectory cannot apply: a saved model does not keep its iterations.")
    if saving.plot:
        require("matplotlib", "plot", "--plot")


def _claim(job: Job, image: Image, saving: Saving) -> Targets:
    """Claim every output of one image before its work starts."""
    kind: Kind = "picture" if saving.render or saving.counting.outline else "labels"
    classes = None if saving.tabling.table_only else job.image_output(image, kind)
    suffix = ".memberships" + default_suffix(image, "bands")
    memberships = job.other_output(saving.memberships, suffix, like=image)
    if memberships:
        check_target(memberships, "bands", image)
    plot, model = (
        job.other_output(saving.plot, ".plot.png"),
        job.other_output(saving.save_model, ".model.json"),
    )
    if plot:
        from pixclust.plot import check_target as check_figure_target

        check_figure_target(plot)
    return Targets(classes, memberships, plot, model)


def _save(
    result: Segmentation, targets: Targets, saving: Saving, options: SaveOptions, truth: "MarksLike | None"
) -> ClassRecord:
    score = result.score(truth) if truth else None
    # The classes are saved last: they may replace the input, which the other outputs still read.
    if targets.plot:
        from pixclust import plot

        plot.save(
            getattr(plot, saving.plot_kind or "summary")(
                score if saving.plot_kind == "confusion" else result
            ),
            targets.plot,
        )
    if targets.memberships:
        result.save_memberships(targets.memberships)
    if targets.model:
        result.model.save(targets.model)
    record = saved(result, targets.classes, saving.render, options, saving.tabling, saving.counting)
    if saving.changes:
        record["_result"] = result
    return {**record, **scored(score)} if score else record


def _show(several: bool, job: Job, record: ClassRecord) -> str:
    return with_score((headline if several else class_table)(job, record), record, several)


def _run_one(segmenter: Segmenter, known: MarkFiles, saving: Saving, on_dask: bool, job: Job) -> ClassRecord:
    image = job.read()
    targets, mask, truth = _claim(job, image, saving), job.mask(image), known.truth(job)
    [result] = segmenter.segment(
        [as_dask(image) if on_dask else image], [mask], segmenter.features_for([job]), [known.examples(job)]
    )
    return _save(result, targets, saving, job.save_options, truth)


def _run_shared(
    batch: Batch, segmenter: Segmenter, known: MarkFiles, saving: Saving, on_dask: bool
) -> tuple[Records, Model | None]:
    images = batch.read_all()
    ready = dict(batch.map(lambda job: (_claim(job, images[job], saving), job.mask(images[job]))))
    if not ready:
        return {}, None
    sources = [as_dask(images[job]) if on_dask else images[job] for job in ready]
    fitted = segmenter.segment(
        sources,
        [mask for _, mask in ready.values()],
        segmenter.features_for(list(ready)),
        known.shared_examples(list(ready)),
    )
    if batch.several and fitted[0].choice:
        messages.note(fitted[0].choice.reason)
    results = dict(zip(ready, fitted, strict=True))

    def save(job: Job) -> ClassRecord:
        return _save(results[job], ready[job][0], saving, job.save_options, known.truth(job))

    return batch.run(save, partial(_show, batch.several), thread_count()), fitted[0].model


def _run_on_workers(
    batch: Batch, segmenter: Segmenter, known: MarkFiles, saving: Saving, client: "Client"
) -> Records:
    from pixclust.cli.batches.scheduler import Workers

    workers = Workers(client)

    def work(job: Job) -> ClassRecord:
        handle, outline = workers.read(batch.reader.read, job.name)
        paths = (*_claim(job, outline, saving), job.mask_path())
        *targets, mask = (Path(path).absolute() if isinstance(path, str | Path) else None for path in paths)
        codes, options = job.masks.values, job.save_options  # The job itself cannot be sent to a worker.

        examples, truth = known.examples(job), known.truth(job)
        features = [
            [path.absolute() for path in each] if isinstance(each, list) else each
            for each in segmenter.features_for([job]) or ()
        ]

        def finish(image: Image) -> ClassRecord:
            [result] = segmenter.segment(
                [image], [open_mask(mask, image, codes)], features or None, [examples]
            )
            return _save(result, Targets._make(targets), saving, options, truth)

        return workers.call(finish, handle)

    return batch.run(work, partial(_show, True), workers.capacity)
