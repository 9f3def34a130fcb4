"""Worker processes, for folders of small files. Threads would wait for the interpreter lock."""

import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from pixclust.cli.batches.job import Job
from pixclust.errors import PixclustError
from pixclust.runtime.threads import thread_count

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.context import DefaultContext
    from multiprocessing.process import BaseProcess

T = TypeVar("T")

#: A fork starts at once, with every module loaded. Windows has none, and on macOS it is not safe.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"

#: Processes repay their start on this many files.
_LEAST_FILES = {"fork": 32, "spawn": 300}

#: Each process gets at least this many files.
_FILES_PER_PROCESS = 4

#: Files of up to this size, on average, are small. Larger ones spend most of their time in kernels.
_SMALL_BYTES = 1 << 16


def process_count(jobs: Sequence[Job]) -> int:
    """The number of processes that are worth starting for `jobs`, which may be none."""
    if thread_count() == 1 or len(jobs) < _LEAST_FILES[_START_METHOD]:
        return 0
    bytes_left = _SMALL_BYTES * len(jobs)
    for job in jobs:
        # A pipe or a device may be this process's own, and a Zarr folder has no size.
        is_file = os.path.isfile(job.name) and not job.name.startswith("/dev/fd/")  # noqa: PTH113
        if not is_file or (bytes_left := bytes_left - os.path.getsize(job.name)) < 0:  # noqa: PTH202
            return 0
    return min(thread_count(), len(jobs) // _FILES_PER_PROCESS)


@dataclass
class _Child:
    process: "BaseProcess"
    link: "Connection"
    stop: "Connection"
    is_ready: bool = False


class Processes(Generic[T]):
    """Stands for `work`, which it has an idle process do. Until one is ready, the calling thread does it."""

    def __init__(self, work: Callable[[Job], T]) -> None:
        self._work = work
        self._children: list[_Child] = []
        self._idle: deque[_Child] = deque()

    def start(self, count: int, like: Job) -> None:
        """Start `count` processes, or as many as the system allows, for the batch that `like` is from."""
        import multiprocessing

        from pixclust.cli.batches.child import run_child
        from pixclust.cli.batches.remote import pack

        task = pack(self._work, like, thread_count() // count)
        context = cast("DefaultContext", multiprocessing.get_context(_START_METHOD))
        with suppress(OSError):
            for _ in range(count):
                (link, far_link), (far_stop, stop) = multiprocessing.Pipe(), multiprocessing.Pipe(False)
                with far_link, far_stop:
                    process = context.Process(target=run_child, args=(far_link, far_stop, task))
                    process.start()
                    self._children.append(_Child(process, link, stop))
        self._idle.extend(self._children)

    def __call__(self, job: Job) -> T:
        if not (child := self._take()):
            return self._work(job)
        from pixclust.cli.batches.remote import delegate

        try:
            outcome = delegate(child.link, job)
        except (EOFError, OSError):
            raise PixclustError(f"The process that was working on {job.name} ended unexpectedly.") from None
        self._idle.append(child)
        if isinstance(outcome, PixclustError):
            raise outcome
        return cast(T, outcome)

    def close(self) -> None:
        """End the processes, which delete what they have not finished."""
        for child in self._children:
            if not child.is_ready:  # It has had no job, and may still be importing.
                child.process.kill()
            with suppress(OSError):
                child.stop.send_bytes(b"stop")
        for child in self._children:
            child.process.join()

    def _take(self) -> _Child | None:
        """An idle process that is ready. One that ended as it started is dropped."""
        with suppress(IndexError, EOFError, OSError):
            child = self._idle.popleft()
            child.is_ready = child.is_ready or (child.link.poll() and child.link.recv() == "ready")
            if child.is_ready:
                return child
            self._idle.append(child)
        return None
