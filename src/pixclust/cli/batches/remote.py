"""Doing a job in a worker process. What the jobs of a batch share stays in the command's own process.

The worker sends requests, each a name and arguments, and waits for the answer to each. Its last is "done".
"""

import pickle
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar, cast

from pixclust.cli import messages
from pixclust.cli.batches.guard import Guard
from pixclust.cli.batches.job import Job, Reader
from pixclust.errors import OptionError, PixclustError, PixclustWarning
from pixclust.runtime.progress import listening, report, without_stages
from pixclust.runtime.threads import using_threads

T = TypeVar("T")


def pack(work: Callable[[Job], object], like: Job, threads: int) -> bytes:
    """What a worker needs to do `work` for any job of the batch, on that many `threads`."""
    return pickle.dumps(
        (work, threads, like.reader.reading, like.reader.threads, like.masks, like.naming, like.legend)
    )


def delegate(link: Connection, job: Job) -> object:
    """Have the worker at the end of `link` do `job`. Return its result, or a `PixclustError` if it failed."""
    answers: dict[str, Callable[..., object]] = {
        "claim": job.guard.claim,
        "remove": job.guard.claim_removal,
        "wait": partial(job.reader.wait_turn, job.resources),
        "warn": warnings.warn,
        "report": report,
    }
    link.send(job.input)
    while True:
        name, arguments = link.recv()
        if name == "done":
            outcome, job.saved_as, job.original = arguments
            return outcome
        link.send(_outcome(answers[name], *arguments))


def serve(link: Connection, task: bytes) -> None:
    """Do the jobs that `delegate` sends, for ever."""
    work, threads, reading, all_threads, masks, naming, legend = pickle.loads(task)
    lock = threading.Lock()

    def ask(name: str, *arguments: object) -> object:
        with lock:
            link.send((name, arguments))
            answer = link.recv()
        if isinstance(answer, PixclustError):
            raise answer
        return answer

    class RemoteGuard(Guard):
        def claim(self, name: str, replaces: str | None = None) -> Path:
            return cast(Path, ask("claim", name, replaces))

        def claim_removal(self, name: str, sidecars: list[str]) -> None:
            ask("remove", name, sidecars)

    class RemoteReader(Reader):
        def wait_turn(self, resources: ExitStack) -> None:
            ask("wait")

    def warn(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        ask("warn", str(message), category)

    def progress(stage: str, done: int, total: int) -> None:
        ask("report", stage, done, total)

    warnings.simplefilter("always", PixclustWarning)
    warnings.showwarning = warn
    with using_threads(all_threads):  # A large image gets every thread.
        reader, guard = RemoteReader(reading), RemoteGuard(overwrite=False)
    link.send("ready")
    with using_threads(threads), listening(progress), without_stages():
        while True:
            job = Job(link.recv(), reader, masks, naming, guard, legend)
            with job.resources:
                outcome = _outcome(work, job)
            link.send(("done", (outcome, job.saved_as, job.original)))


def _outcome(function: Callable[..., T], *arguments: object) -> T | PixclustError:
    """What the call returns, or its error in a form that can be sent, as not every exception can."""
    try:
        return function(*arguments)
    except Exception as error:
        return (OptionError if isinstance(error, OptionError) else PixclustError)(messages.describe(error))
