"""The runner that the commands share: it makes a job of each input, and spreads their work over cores.

def work(colors, job):
    target = job.output(".png")
    quantize(job.read(), colors).save(target, format=job.format)
    return {"colors": colors}

def command(files: Files, colors: int):
    Batch("quantized", files).run(partial(work, colors), show=lambda job, record: job.outcome("done"))
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import TypeVar

from pixclust.cli import messages
from pixclust.cli.batches.guard import INPUT, Guard
from pixclust.cli.batches.inputs import PIPE, find_inputs, find_stack, names_a_folder, without_links
from pixclust.cli.batches.job import Job, Reader
from pixclust.cli.batches.legend import legend_options
from pixclust.cli.batches.masks import Masks
from pixclust.cli.batches.naming import Naming
from pixclust.cli.batches.processes import Processes, process_count
from pixclust.cli.batches.workers import in_order
from pixclust.cli.groups import Files
from pixclust.errors import OptionError
from pixclust.image.image import Image
from pixclust.io.files.atomic import Target
from pixclust.io.rereading import Budget
from pixclust.runtime.progress import report, without_stages
from pixclust.runtime.threads import thread_count, using_threads

T = TypeVar("T")
R = TypeVar("R", bound=Mapping[str, object])


class Batch:
    """A command's jobs.

    Args:
        tag: see `Naming`.
        also: another file that the command reads, and what messages call it, such as "the model".
        other_outputs: the options that go to `Job.other_output`.
        suffix_of: the suffix of an input's result, if its name tells. Otherwise equal stems clash.
    """

    def __init__(
        self,
        tag: str | None,
        files: Files,
        *,
        also: tuple[str | None, str] = (None, ""),
        other_outputs: Sequence[str | None] = (),
        suffix_of: Callable[[str], str] = lambda _: "",
    ) -> None:
        inputs, output, in_place = files.inputs, files.output, files.in_place
        is_stack, is_piped = files.reading.stack is not None, PIPE in inputs
        if is_piped and len(inputs) > 1:
            raise OptionError("- (standard input) must be the only input.")
        if in_place and (is_stack or is_piped):
            raise OptionError(
                "--in-place cannot apply to a stack or a pipe: there is no one file to replace."
            )
        if tag and is_piped and output is None:
            output = PIPE
        self.several = are_several(files)
        self.naming = Naming(
            tag, output, files.format and files.format.lower().lstrip("."), in_place, self.several
        )
        self.reader, self.guard = Reader(files.reading), Guard(files.overwrite)

        # A file named as output stays among the inputs, where the guard sees it.
        folders = [path for path in (output, *other_outputs) if path and names_a_folder(path)]
        excluded = [path for path in (*folders, files.mask, also[0]) if path]
        items = [find_stack(inputs, excluded)] if is_stack else find_inputs(inputs, excluded)
        self.guard.protect((file for item in items for file in item.files), INPUT)
        self.guard.protect([also[0]], also[1])
        masks = Masks(files.mask, files.mask_values, self.guard)
        items = self.naming.without_clashes(without_links(items) if in_place else items, suffix_of)
        legend = legend_options(files)
        self.jobs = [Job(item, self.reader, masks, self.naming, self.guard, legend) for item in items]

    def protect_other(self, paths: Sequence[str | Path], role: str, inputs: Sequence[str]) -> None:
        """Keep files that a flag names from being replaced, or taken for inputs because of their folder."""
        self.guard.protect(map(str, paths), role)
        if resolved := {Path(path).resolve() for path in paths}:
            self.jobs = [
                job for job in self.jobs if job.name in inputs or Path(job.name).resolve() not in resolved
            ]

    def claim(self, path: str | None) -> Target | None:
        """Claim a file that the whole batch has one of, if it was asked for."""
        if path is None:
            return None
        self.naming.make_room_for(path)
        return self.guard.claim(path)

    def run(
        self, work: Callable[[Job], R], show: Callable[[Job, R], str], threads: int | None = None
    ) -> dict[Job, R]:
        """Do `work` for each input, and print its record: by `show`, or as JSON with `input` and `output`.

        `work` and its records may be pickled for other processes, unless a number of `threads` is given.
        """
        n_processes, processes = 0 if threads else process_count(self.jobs), Processes(work)
        records: dict[Job, R] = {}
        unreported: dict[Job, R] = {}

        def finish(job: Job) -> None:
            found = processes(job)
            job.restore_links()
            unreported[job] = found

        def print_record(job: Job) -> None:
            records[job] = found = unreported.pop(job)
            output = {"output": job.saved_as} if self.naming.tag else {}
            messages.records([{"input": job.name, **output, **found}], lambda: show(job, found))

        try:
            with closing(processes):
                # Loading or compiling the kernels for the first file then serves every process.
                start = partial(processes.start, n_processes, self.jobs[0]) if n_processes else None
                for job, _ in self.map(finish, threads or n_processes, start):
                    print_record(job)
        except KeyboardInterrupt:
            # Files that were done ahead of their turn have been saved too.
            for job in list(unreported):
                print_record(job)
            raise
        return records

    def map(
        self, work: Callable[[Job], T], workers: int = 0, after_first: Callable[[], None] | None = None
    ) -> Iterator[tuple[Job, T]]:
        """Yield each job with its `work`, in order. One that fails is reported, and leaves `jobs`.

        An `OptionError` would recur in every job, so no more are started. It is raised after those under way.
        With `after_first`, the first job is done alone, and that is called before the others start.
        """
        jobs, threads, succeeded = self.jobs, thread_count(), []
        workers = max(1, min(workers or threads, len(jobs)))
        wrong_usage: list[OptionError] = []

        def attempt(job: Job) -> T:
            if wrong_usage:
                raise CancelledError
            with using_threads(max(1, threads // workers)), job.resources:
                if len(jobs) > 1:
                    job.resources.enter_context(without_stages())
                return work(job)

        def attempts() -> Generator[T | BaseException, None, None]:
            tasks = [partial(copy_context().run, attempt, job) for job in jobs]
            if after_first:
                yield from in_order([tasks.pop(0)], 1)
                after_first()
            yield from in_order(tasks, workers)

        with closing(attempts()) as outcomes:
            for done, (job, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
                if isinstance(outcome, OptionError):
                    wrong_usage.append(outcome)
                elif not isinstance(outcome, BaseException):
                    succeeded.append(job)
                    yield job, outcome
                elif not (wrong_usage and isinstance(outcome, CancelledError)):
                    self._report(job, outcome)
                report("Files", done, len(jobs))
        if wrong_usage:
            raise wrong_usage[0]
        self.jobs = succeeded

    def read_all(self) -> dict[Job, Image]:
        """Every image that can be read, for a command that fits one thing to all of them.

        Past a budget of memory, an image holds no pixels, and decodes its file again when they are needed.
        """
        budget = Budget()
        return dict(self.map(lambda job: budget.within(job.read(), job.source, self.reader.read)))

    def _report(self, job: Job, error: BaseException) -> None:
        """Give a failure one line that names its file. A closed pipe ends the batch."""
        if messages.is_closed_pipe(error):
            raise error
        message = messages.describe(error)
        if job.has_replaced_input:
            message += f" {job.name} had already been replaced by its result."
        messages.error(f"{job.name}: {message}" if self.several and job.name not in message else message)


def are_several(files: Files) -> bool:
    """Whether the IN arguments may stand for more than one image."""
    return files.reading.stack is None and (len(files.inputs) > 1 or names_a_folder(files.inputs[0]))
