"""The one thread pool. Kernels release the GIL, so plain threads use every core."""

import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

from pixclust.checks import whole_number
from pixclust.runtime.progress import report

T = TypeVar("T")
R = TypeVar("R")

#: The pool starts threads only as they are needed, so this bounds `threads` and costs nothing.
_MOST_THREADS = 256

#: A stream holds this many frames for each thread, or fewer if they come to this many pixels.
_FRAMES_PER_THREAD = 4
_STREAM_PIXELS = 1 << 22

#: The slowest encoders take a third of a second for this many.
_LONG_CALL_VALUES = 1 << 20

_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)
#: On a helper thread, a flag for each `parallel_map` that it works for. Its caller sets it on failing.
_interruptions: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "interruptions", default=()
)
_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="pixclust")


_new_pool()
if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_new_pool)


def thread_count() -> int:
    """The number of threads that the current job may use."""
    if limit := _limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Limit the work inside the block to `threads` threads. None keeps the current limit."""
    token = _limit.set(_limit.get() if threads is None else whole_number("threads", threads, 1))
    try:
        yield
    finally:
        _limit.reset(token)


def stop_if_interrupted() -> None:
    """Pass Ctrl-C on to a helper thread, which no signal reaches."""
    for interruption in _interruptions.get():
        if interruption.is_set():
            raise KeyboardInterrupt


def aside(function: Callable[[], R], *, daemon: bool = False) -> R:
    """Return `function()`, run where no signal lands: Ctrl-C ends the wait, and leaves it to finish.

    The process waits for it before ending, unless it is a `daemon`.
    """
    if threading.current_thread() is not threading.main_thread():
        return function()
    outcome: Future[R] = Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=daemon).start()
    return outcome.result()


def interruptible(encode: Callable[[], R], size: int) -> R:
    """Return `encode()`, a library's one call on `size` values, which hears no Ctrl-C and writes no file."""
    return encode() if size < _LONG_CALL_VALUES else aside(encode, daemon=True)


def parallel_map(function: Callable[[T], R], items: Sequence[T], stage: str | None = None) -> list[R]:
    """Return `[function(item) for item in items]`, computed on the job's threads.

    Items are started in order. The caller works too, so calls may nest. After an error or Ctrl-C no
    further item starts, and after Ctrl-C those under way stop at their next kernel. With a `stage`, progress
    is reported under that name.
    """
    results: list[Any] = [None] * len(items)
    started = finished = 0
    lock = threading.Lock()

    def work() -> None:
        nonlocal started, finished
        try:
            while True:
                with lock:
                    index, started = started, started + 1
                if index >= len(items):
                    return
                results[index] = function(items[index])
                if stage:
                    with lock:
                        finished += 1
                        report(stage, finished, len(items))
        finally:
            with lock:
                started = len(items)

    n_helpers = min(thread_count(), len(items)) - 1
    if n_helpers < 1:
        work()
        return results
    interruption = threading.Event()

    def assist() -> None:
        _interruptions.set((*_interruptions.get(), interruption))
        work()

    helpers = [_pool.submit(contextvars.copy_context().run, assist) for _ in range(n_helpers)]
    try:
        work()
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    except BaseException:
        interruption.set()
        wait([helper for helper in helpers if not helper.cancel()])
        raise
    for error in errors:
        if error:
            raise error
    return results


def parallel_stream(function: Callable[[T], R], frames: Iterator[T], n_pixels: int) -> Iterator[R]:
    """`parallel_map`, a few at a time, for frames of `n_pixels` each that must not all be held."""
    count = max(1, min(_FRAMES_PER_THREAD * thread_count(), _STREAM_PIXELS // n_pixels))
    while batch := list(itertools.islice(frames, count)):
        yield from parallel_map(function, batch)
