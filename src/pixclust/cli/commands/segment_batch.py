"""What `pixclust segment` does with its options: which library calls it makes, and what it saves."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pixclust.cli import messages
from pixclust.cli.batches.batch import Batch
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.batches.masks import open_mask
from pixclust.cli.classes import class_table, headline, record_of
from pixclust.cli.fitting import refuse_fitting, take_fitting, take_labeling
from pixclust.cli.text import Record
from pixclust.errors import OptionError, require
from pixclust.image.image import Image
from pixclust.io.files.atomic import Target
from pixclust.io.writing import Kind, check_target, default_suffix
from pixclust.results.segmentation import Model, Segmentation
from pixclust.segmenting.distributed import as_dask, connect
from pixclust.segmenting.segment import segment


@dataclass(frozen=True)
class Recipe:
    """How to segment: with a saved `model`, or by `fitting` one. `options` go to either."""

    model: Model | None
    options: dict[str, Any]
    fitting: dict[str, Any]
    groups: dict[str, tuple[int, ...]]

    def segment(self, images: list[Image], masks: list[Any]) -> list[Segmentation]:
        if self.model:
            return list(self.model.apply(images, mask=masks, **self.options))
        results = segment(images, mask=masks, **self.options, **self.fitting)
        return [result.merge(self.groups) if self.groups else result for result in results]


class Targets(NamedTuple):
    """Where one image's results go."""

    classes: Target
    memberships: Target | None
    plot: Target | None
    model: Target | None


@dataclass(frozen=True)
class Saving:
    """The options that say what to save for each image."""

    render: bool
    format: str | None
    memberships: str | None
    plot: str | None
    plot_kind: str
    model: str | None

    def claim(self, job: Job, image: Image) -> Targets:
        """Settle every name before the work starts."""
        kind: Kind = "picture" if self.render else "labels"
        classes = job.image_output(image, kind)
        suffix = ".memberships" + default_suffix(image, "bands")
        memberships = job.other_output(self.memberships, suffix, like=image)
        if memberships:
            check_target(memberships, "bands", image)
        plot, model = job.other_output(self.plot, ".plot.png"), job.other_output(self.model, ".model.json")
        if plot:
            from pixclust.plot import check_target as check_figure_target

            check_figure_target(plot)
        return Targets(classes, memberships, plot, model)

    def save(self, result: Segmentation, targets: Targets) -> Record:
        # These may still read the input, which the classes may replace.
        if targets.plot:
            from pixclust import plot

            plot.save(getattr(plot, self.plot_kind)(result), targets.plot)
        if targets.memberships:
            result.save_memberships(targets.memberships)
        if targets.model:
            result.model.save(targets.model)
        result.save(targets.classes, render=self.render, format=self.format)
        return record_of(result)


def segment_files(
    *,
    render: bool,
    memberships: str | None,
    csv: str | None,
    plot: str | None,
    plot_kind: str | None,
    shared_model: bool,
    save_model: str | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Carry out the command."""
    model_file = options["model"]
    recipe = _take_recipe(options)
    if any(map(is_stdout, (memberships, csv, plot, save_model))):
        raise OptionError("Only -o may be standard output. For figures that a program reads, use --json.")
    if recipe.model and shared_model:
        raise OptionError("--shared-model cannot apply: with --model, the inputs already share one.")
    if plot_kind and not plot:
        raise OptionError("--plot-kind cannot apply without --plot.")
    if plot_kind == "trajectory" and recipe.model:
        raise OptionError("--plot-kind trajectory cannot apply: a saved model does not keep its iterations.")
    if plot:
        require("matplotlib", "plot", "--plot")
    batch = Batch("classes", also=(model_file, "the model"), other_outputs=(memberships, plot), **options)
    has_one_model = batch.several and bool(shared_model or recipe.model)
    if batch.several and not has_one_model:
        if recipe.groups:
            raise OptionError("--merge needs --shared-model or --model: class numbers differ between fits.")
        if save_model and save_model.lower().endswith(".json"):
            raise OptionError(
                "Each input has its own model. Add --shared-model, or give --save-model a folder."
            )
    own_models = None if has_one_model else save_model
    saving = Saving(render, batch.naming.format, memberships, plot, plot_kind or "summary", own_models)
    table_target = batch.claim(csv)
    model_target = batch.claim(save_model) if has_one_model else None

    with connect(scheduler) if scheduler else nullcontext() as client:
        if shared_model:
            records, model = _run_shared(batch, recipe, saving, bool(client))
        elif client and batch.several:
            records, model = _run_on_workers(batch, recipe, saving, client), recipe.model
        else:
            records, model = _run_each(batch, recipe, saving, bool(client)), recipe.model
    for record in records:
        if not record["converged"]:
            messages.warning(f"The fit to {record['input']} had not settled when it reached --max-iter.")
    if model and model_target:
        model.save(model_target)
    if records and table_target:
        from pixclust.results.tables import save_table

        rows = [{"input": each["input"], **row} for each in records for row in each["_rows"]]
        save_table(table_target, rows)


def _run_each(batch: Batch, recipe: Recipe, saving: Saving, on_dask: bool) -> list[Record]:
    def work(job: Job) -> Record:
        image = job.read()
        targets, mask = saving.claim(job, image), job.mask(image)
        return saving.save(recipe.segment([as_dask(image) if on_dask else image], [mask])[0], targets)

    return batch.run(work, headline if batch.several else class_table)


def _run_shared(
    batch: Batch, recipe: Recipe, saving: Saving, on_dask: bool
) -> tuple[list[Record], Model | None]:
    images = batch.read_all()
    ready = dict(batch.map(lambda job: (saving.claim(job, images[job]), job.mask(images[job]))))
    if not ready:
        return [], None
    sources = [as_dask(images[job]) if on_dask else images[job] for job in ready]
    fitted = recipe.segment(sources, [mask for _, mask in ready.values()])
    if batch.several and fitted[0].choice:
        messages.note(fitted[0].choice.reason)
    results = dict(zip(ready, fitted, strict=True))
    show = headline if batch.several else class_table
    return batch.run(lambda job: saving.save(results[job], ready[job][0]), show), fitted[0].model


def _run_on_workers(batch: Batch, recipe: Recipe, saving: Saving, client: Any) -> list[Record]:
    from pixclust.cli.batches.scheduler import Cluster

    cluster = Cluster(client)

    def work(job: Job) -> Record:
        handle, outline = cluster.read(batch.reader.read, job.name)
        paths = (*saving.claim(job, outline), job.mask_path())
        *targets, mask = (Path(path).absolute() if isinstance(path, str | Path) else None for path in paths)
        finish = partial(_finish, recipe, saving, Targets._make(targets), mask, job.masks.values)
        return dict(cluster.call(finish, handle))

    return batch.run(work, headline, cluster.capacity)


def _finish(recipe: Recipe, saving: Saving, targets: Targets, mask: Any, codes: Any, image: Image) -> Record:
    return saving.save(recipe.segment([image], [open_mask(mask, image, codes)])[0], targets)


def _take_recipe(options: dict[str, Any]) -> Recipe:
    """Remove from the command's options those that say how to segment."""
    labeling = take_labeling(options)
    groups: dict[str, tuple[int, ...]] = {}
    for name, classes in options.pop("merge"):
        groups[name] = groups.get(name, ()) + classes
    if model_file := options.pop("model"):
        from pixclust.results.segmentation import load_model

        refuse_fitting(options)
        model = load_model(model_file)
        return Recipe(model.merge(groups) if groups else model, labeling, {}, groups)
    return Recipe(None, labeling, take_fitting(options), groups)
