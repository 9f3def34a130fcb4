"""Runs a batch's files off the main thread, which then stays free to notice Ctrl-C."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

from pixclust.runtime.threads import wait_for

#: Results wait their turn to be printed. This many for each worker keeps all busy past a slow file.
_AHEAD = 16


def in_order(tasks: Sequence[Callable[[], Any]], workers: int) -> Generator[Any, None, None]:
    """Yield what each task returns, or the exception that it raises. Closing starts no further task."""
    pool = ThreadPoolExecutor(workers, thread_name_prefix="pixclust-file")
    waiting = iter(tasks)
    started: deque[Future] = deque()
    try:
        for _ in tasks:
            started.extend(map(pool.submit, islice(waiting, _AHEAD * workers - len(started))))
            future = started.popleft()
            yield wait_for(future) or future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
