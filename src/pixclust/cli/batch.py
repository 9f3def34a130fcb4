"""The runner that every command shares: it finds the inputs, names the outputs and spreads the work.

def command(colors, **shared):
    batch = Batch("quantized", **shared)

    def work(job):
        image = job.read()
        target = job.output(".png")
        quantize(image, colors).save(target, format=job.format)
        return {"colors": colors}

    batch.run(work, show=lambda record: f"{plain(record['output'])}: {record['colors']} colors")
"""

import json
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from contextvars import copy_context
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import click

from pixclust.cli import messages
from pixclust.cli.inputs import PIPE, Input, beside, find_inputs, named, split_suffix, stack_of
from pixclust.cli.masks import Masks, open_mask
from pixclust.cli.outputs import INPUT, Guard, is_stdout, make_folder
from pixclust.cli.workers import in_order
from pixclust.errors import DataError, OptionError
from pixclust.image.atomic import Target
from pixclust.image.image import Image
from pixclust.image.reading import SUFFIXES, read
from pixclust.image.rereading import Budget
from pixclust.image.writing import Kind, check_target, default_suffix
from pixclust.limits import MAX_PIXELS
from pixclust.runtime.progress import report, without_stages
from pixclust.runtime.threads import thread_count, using_threads

T = TypeVar("T")

#: One input's result, for --json. Keys that start with "_" are for the command itself, and not printed.
Record = dict[str, Any]

#: Smaller images are worked on side by side. Of larger ones, one at a time is in memory, on every thread.
_LARGE_PIXELS = 1 << 25

_FILE_SUFFIXES = (*SUFFIXES, ".json", ".svg", ".pdf")


#: The usual file systems of macOS and Windows ignore case.
_same_name = str.casefold if sys.platform in ("darwin", "win32") else str


class Batch:
    """A command's inputs and outputs.

    Args:
        tag: one of `inputs.TAGS`, to name results that are saved beside their input; None if the command
            makes no file for each input, and claims its `output` itself.
        also: the other files that the command uses, which are no inputs even inside a folder.
        other_outputs: the options that go to `Job.other_output`.
        The rest are the options of `options.py`; `reading` goes to `pixclust.read`.
    """

    def __init__(
        self,
        tag: str | None,
        *,
        inputs: Sequence[str],
        also: Sequence[str | None] = (),
        other_outputs: Sequence[str | None] = (),
        output: str | None = None,
        format: str | None = None,
        overwrite: bool = False,
        in_place: bool = False,
        as_json: bool = False,
        quiet: bool = False,
        threads: int | None = None,
        mask: str | None = None,
        mask_values: Sequence[int] | None = None,
        max_pixels: int | None = None,
        **reading: Any,
    ) -> None:
        context = click.get_current_context()
        context.with_resource(using_threads(threads))
        context.with_resource(self._setting_status())
        if quiet:
            messages.be_quiet()
        self.tag, self.in_place, self.as_json, self.quiet = tag, in_place, as_json, quiet
        self.format = format and format.lower().lstrip(".")
        self.max_pixels = max_pixels or MAX_PIXELS
        self.read: Callable[..., Image] = partial(read, max_pixels=self.max_pixels, **reading)
        self.n_failed = 0
        self.large = threading.Lock()
        self.threads = thread_count()

        # A file named as output stays among the inputs, where the guard sees it.
        folders = [path for path in (output, *other_outputs) if path and Path(path).is_dir()]
        found = find_inputs(inputs, [path for path in (*folders, mask, *also) if path])
        self.guard = Guard(overwrite)
        self.guard.protect((item.name for item in found.inputs), INPUT)
        self.masks = Masks(mask, mask_values, self.guard)
        stacked = reading.get("stack") is not None
        #: Whether outputs go into folders, which does not depend on how many files a folder happens to hold.
        self.several = not stacked and (len(inputs) > 1 or Path(inputs[0]).is_dir())
        self.output = PIPE if tag and output is None and list(inputs) == [PIPE] else output
        self._check(inputs, stacked)
        if stacked:
            files = stack_of(inputs, found)
            self.jobs = [Job(self, named(inputs[0]), files if len(files) > 1 else files[0])]
        else:
            self.jobs = [Job(self, item, item.name) for item in found.inputs]
            for problem in found.problems:
                self.fail(problem)

    @contextmanager
    def _setting_status(self) -> Iterator[None]:
        yield
        if self.n_failed:
            raise click.exceptions.Exit(1)

    def _check(self, inputs: Sequence[str], stacked: bool) -> None:
        if PIPE in inputs and len(inputs) > 1:
            raise OptionError("- (standard input) must be the only input.")
        if self.in_place and (stacked or PIPE in inputs):
            raise OptionError(
                "--in-place cannot apply to a stack or a pipe: there is no one file to replace."
            )
        if self.in_place and self.output is None and self.format:
            raise OptionError("--format cannot apply: --in-place keeps each file's name.")
        named_format = split_suffix(self.output or "")[1].lower()
        if self.format and named_format in _FILE_SUFFIXES and named_format != f".{self.format}":
            raise OptionError(f"--format {self.format} contradicts the name {self.output}.")
        if self.tag and is_stdout(self.output):
            if self.several:
                raise OptionError("Standard output holds one result. For several, name a folder with -o.")
            if self.as_json:
                raise OptionError("--json and the image cannot share standard output. Name a file with -o.")

    def fail(self, message: str) -> None:
        """Report a problem that does not stop the batch, and that makes its exit status 1."""
        self.n_failed += 1
        messages.error(message)

    def claim(self, path: str | None) -> Target | None:
        """Claim a file that the whole batch has one of, if it was asked for."""
        if path is None:
            return None
        if (
            self.tag
            and self.output
            and self.is_folder(self.output)
            and Path(path).parent == Path(self.output)
        ):
            make_folder(Path(self.output))
        return self.guard.claim(path)

    def is_folder(self, path: str) -> bool:
        """Whether `path`, given for an output that each input has, means a folder to put those in."""
        if not self.several:
            return path.endswith(("/", os.sep)) or Path(path).is_dir()
        if (
            path == PIPE
            or Path(path).is_file()
            or (not Path(path).exists() and path.lower().endswith(_FILE_SUFFIXES))
        ):
            raise OptionError(f"There are several inputs, so {path} must be a folder.")
        return True

    def refuse_clashes(self, suffix_of: Callable[["Job"], str] | None = None) -> None:
        """Drop and report the inputs whose outputs would have the same name.

        `run` does this by stem, unless a command that can tell its outputs' suffixes has done it before.
        """
        if not self.tag or (self.in_place and self.output is None):
            return
        sharing = defaultdict(list)
        for job in self.jobs:
            stem = job.stem if self.output else Path(job.name).absolute().with_name(job.stem.name)
            job.known_suffix = suffix_of(job) if suffix_of else job.known_suffix
            sharing[_same_name(f"{stem}/{job.known_suffix}")].append(job)
        for jobs in sharing.values():
            if len(jobs) > 1:
                names = " and ".join(job.name for job in jobs)
                self.fail(f"The results of {names} would have the same name. Do one alone, with -o FILE.")
        self.jobs = [jobs[0] for jobs in sharing.values() if len(jobs) == 1]

    def map(self, work: Callable[["Job"], T], workers: int | None = None) -> Iterator[tuple["Job", T]]:
        """Yield each job with its `work`, in order. One that fails is reported, and leaves `jobs`."""
        jobs, failed = self.jobs, set()
        workers = max(1, min(workers or self.threads, len(jobs)))

        def attempt(job: Job) -> T:
            with job.resources, using_threads(max(1, self.threads // workers)):
                if len(jobs) > 1:
                    job.resources.enter_context(without_stages())
                return work(job)

        tasks = [partial(copy_context().run, attempt, job) for job in jobs]
        with closing(in_order(tasks, workers)) as outcomes:
            for done, (job, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
                if not isinstance(outcome, Exception):
                    yield job, outcome
                elif isinstance(outcome, OptionError) or messages.is_closed_pipe(outcome):
                    raise outcome
                else:
                    message = messages.describe(outcome)
                    self.fail(
                        message if job.name in message or not self.several else f"{job.name}: {message}"
                    )
                    failed.add(job)
                report("Files", done, len(jobs))
        self.jobs = [job for job in jobs if job not in failed]

    def run(
        self, work: Callable[["Job"], Record], show: Callable[[Record], str], workers: int | None = None
    ) -> list[Record]:
        """Do `work` for each input, and print its record, to which `input` and `output` are added."""
        self.refuse_clashes()
        records = []
        for job, record in self.map(work, workers):
            records.append({"input": job.name, **({"output": job.saved_as} if self.tag else {}), **record})
            self.print(records[-1], show)
        return records

    def print(self, record: Record, show: Callable[[Record], str]) -> None:
        """Print a record: as JSON, or as the text that `show` makes of it."""
        if self.as_json:
            public = {key: value for key, value in record.items() if not key.startswith("_")}
            messages.result(json.dumps(public, default=lambda array: array.tolist()))
        elif not self.quiet:
            messages.result(show(record), to_stderr=is_stdout(self.output))

    def read_all(self) -> dict["Job", Image]:
        """Every image that can be read, for a command that fits one thing to all of them.

        Past a budget of memory, an image holds no pixels, and decodes its file again when they are needed.
        """
        self.refuse_clashes()
        budget = Budget()
        return dict(self.map(lambda job: budget.within(job.read(), job.source, self.read)))


class Job:
    """One input. `name` is its path as typed; `stem` is the subfolder and stem that its outputs keep."""

    def __init__(self, batch: Batch, item: Input, files: str | list[str]) -> None:
        self.batch, self.name, self.stem, self._files = batch, item.name, item.stem, files
        self.resources = ExitStack()
        self.known_suffix = ""
        self.saved_as: str | None = None

    @cached_property
    def source(self) -> Any:
        """What `pixclust.read` takes: a path, the list of a stack, or the bytes that came through a pipe."""
        if self._files != PIPE:
            return self._files
        if sys.stdin.isatty():
            raise OptionError("- reads an image from a pipe, but standard input is the terminal.")
        return sys.stdin.buffer.read()

    @property
    def format(self) -> str | None:
        """The `format` to save the main output with: --format, or None."""
        return self.batch.format

    def read(self) -> Image:
        """The image, with the reading options applied."""
        batch = self.batch
        if len(batch.jobs) == 1 or not Path(self.name).is_file():
            return batch.read(self.source)
        try:
            # Only a file's reader can tell its size before decoding it, and it does so by refusing.
            image = batch.read(self.source, max_pixels=min(batch.max_pixels, _LARGE_PIXELS))
        except DataError:
            image = None
        if image is None or image.size > _LARGE_PIXELS:
            self.resources.enter_context(batch.large)
            self.resources.enter_context(using_threads(batch.threads))
        return batch.read(self.source) if image is None else image

    def mask(self, image: Image) -> Any:
        """The library's `mask` for this input's image, or None."""
        return open_mask(self.batch.masks.path_for(self.stem), image, self.batch.masks.values)

    def output(self, suffix: str) -> Target:
        """Claim the main output. `suffix` is that of its format if the user names none."""
        batch = self.batch
        suffix = f".{batch.format}" if batch.format else suffix
        path: str | Path
        if batch.output is not None:
            path = self._path(batch.output, suffix)
        elif batch.in_place:
            path = self.name
        else:
            path = beside(self.name) / f"{self.stem.name}.{batch.tag}{suffix}"
        self.saved_as = str(path)
        return batch.guard.claim(path, replaces=self.name if batch.in_place else None)

    def image_output(self, image: Image, kind: Kind) -> Target:
        """Claim the main output, in a format that can hold this kind of result for `image`."""
        target = self.output(default_suffix(image, kind))
        check_target(target, kind, image, self.format)
        return target

    def other_output(self, option: str | None, suffix: str) -> Target | None:
        """Claim another file that each input has: the one that `option` names, or one in that folder."""
        return None if option is None else self.batch.guard.claim(self._path(option, suffix))

    def _path(self, option: str, suffix: str) -> str | Path:
        if not self.batch.is_folder(option):
            return option
        path = Path(option, f"{self.stem}{suffix}")
        make_folder(path.parent)
        return path
