"""Runs a batch's files off the main thread, which then stays free to notice Ctrl-C."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from pixclust.runtime.threads import wait_for

T = TypeVar("T")

#: Tasks started ahead of the next result, per worker, so that one slow file does not leave the others idle.
_AHEAD = 16


def in_order(tasks: Sequence[Callable[[], T]], workers: int) -> Generator[T | BaseException, None, None]:
    """Yield what each task returns, or the exception that it raises. Closing starts no further task."""
    pool = ThreadPoolExecutor(workers, thread_name_prefix="pixclust-file")
    waiting = iter(tasks)
    started: deque[Future[T]] = deque()
    try:
        for _ in tasks:
            started.extend(map(pool.submit, islice(waiting, _AHEAD * workers - len(started))))
            future = started.popleft()
            yield wait_for(future) or future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
