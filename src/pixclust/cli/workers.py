"""Runs a batch's files off the main thread, which then stays free to notice Ctrl-C."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

#: Results wait their turn to be printed. This many for each worker keeps all busy past a slow file.
_AHEAD = 16

#: On Windows Ctrl-C does not end a wait for a result, so the wait wakes up after this many seconds.
_WAKE_SECONDS = 0.1


def in_order(tasks: Sequence[Callable[[], Any]], workers: int) -> Generator[Any, None, None]:
    """Yield what each task returns, or the exception that it raises. Closing starts no further task."""
    pool = ThreadPoolExecutor(workers, thread_name_prefix="pixclust-file")
    waiting = iter(tasks)
    started: deque[Future] = deque()
    try:
        for _ in tasks:
            started.extend(map(pool.submit, islice(waiting, _AHEAD * workers - len(started))))
            future = started.popleft()
            while not future.done():
                wait([future], _WAKE_SECONDS)
            yield future.exception() or future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
