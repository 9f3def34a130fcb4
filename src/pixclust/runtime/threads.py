"""The one thread pool. Kernels release the GIL, so plain threads use every core."""

import contextvars
import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from pixclust.checks import whole_number
from pixclust.runtime import process  # noqa: F401  (prepares for forks and for shutdown)
from pixclust.runtime.progress import report
from pixclust.runtime.resources import core_count

T = TypeVar("T")
R = TypeVar("R")

#: The pool stops growing at this many threads, however large `threads` is.
_MOST_THREADS = 256

#: `parallel_stream` takes this many frames for each thread at once, so that a slow frame idles no thread.
_FRAMES_PER_THREAD = 4

#: `parallel_stream` takes fewer frames if they would hold more than this many pixels, to bound its memory.
_STREAM_PIXELS = 1 << 22

#: Encoding fewer values than this takes a third of a second at most, so Ctrl-C can wait for it.
_LONG_CALL_VALUES = 1 << 20

#: On Windows Ctrl-C does not end a wait for a lock, so waits wake up after this many seconds to notice it.
_WAKE_SECONDS = 0.1

_limit: contextvars.ContextVar[int | None] = contextvars.ContextVar("threads", default=None)
#: The event of each enclosing `stopped_by`. A pool thread has one for each `parallel_map` that it helps.
_interruptions: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "interruptions", default=()
)


def _start(target: Callable[[], object], daemon: bool) -> bool:
    """Start a thread, and say whether that was possible: at shutdown or at a limit on threads it is not."""
    if sys.is_finalizing():
        return False
    try:
        threading.Thread(target=target, name="pixclust", daemon=daemon).start()
    except RuntimeError:
        return False
    return True


def _task(function: Callable[[], R]) -> tuple[Callable[[], None], Future[R]]:
    """A call of `function` in the present context that any thread may make, and its outcome."""
    context = contextvars.copy_context()
    outcome: Future[R] = Future()

    def run() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(context.run(function))
            except BaseException as error:
                outcome.set_exception(error)

    return run, outcome


class _Pool:
    """Threads that are started on demand. `ThreadPoolExecutor` refuses work once the main script ends."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._size = 0

    def offer(self, function: Callable[[], R]) -> Future[R]:
        """Have a thread call `function`, if there is one to be had. If not, the outcome stays pending."""
        run, outcome = _task(function)
        if self._idle.acquire(blocking=False) or self._grow():
            self._tasks.put(run)
        return outcome

    def _grow(self) -> bool:
        if self._size >= _MOST_THREADS or not _start(self._serve, daemon=True):
            return False
        self._size += 1
        return True

    def _serve(self) -> None:
        while True:
            self._tasks.get()()
            self._idle.release()


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    # A forked child inherits the pool but none of its threads.
    os.register_at_fork(after_in_child=_pool.reset)


def thread_count() -> int:
    """The number of threads that the current job may use."""
    return _limit.get() or core_count()


def wait_for(future: Future[R]) -> BaseException | None:
    """Wait until `future` is done, noticing Ctrl-C on every platform. Return its exception, if any."""
    while True:
        try:
            return future.exception(_WAKE_SECONDS)
        except TimeoutError:
            continue


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Limit the work inside the block to `threads` threads. None keeps the current limit."""
    token = _limit.set(_limit.get() if threads is None else whole_number("threads", threads, 1))
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def stopped_by(event: threading.Event) -> Iterator[None]:
    """Once `event` is set, the work inside the block raises KeyboardInterrupt at its next kernel."""
    token = _interruptions.set((*_interruptions.get(), event))
    try:
        yield
    finally:
        _interruptions.reset(token)


def stop_if_interrupted() -> None:
    """Raise KeyboardInterrupt if a `stopped_by` event is set, since signals reach only the main thread."""
    for interruption in _interruptions.get():
        if interruption.is_set():
            raise KeyboardInterrupt


def aside(function: Callable[[], R], *, daemon: bool = False) -> R:
    """Return `function()`, run off the main thread: Ctrl-C then ends the wait, but not the function.

    The process waits for it before ending, unless it is a `daemon`.
    """
    if threading.current_thread() is not threading.main_thread():
        return function()
    run, outcome = _task(function)
    if not _start(run, daemon):
        return function()
    wait_for(outcome)
    return outcome.result()


def interruptible(encode: Callable[[], R], size: int) -> R:
    """Return `encode()`, a library call on `size` values that would delay Ctrl-C until it returns.

    After Ctrl-C the call is abandoned, so it must not write to a file.
    """
    return encode() if size < _LONG_CALL_VALUES else aside(encode, daemon=True)


def parallel_map(function: Callable[[T], R], items: Sequence[T], stage: str | None = None) -> list[R]:
    """Return `[function(item) for item in items]`, computed on the job's threads.

    Items are started in order. The caller works too, so calls may nest. After an error or Ctrl-C no
    further item starts, and after Ctrl-C those under way stop at their next kernel. With a `stage`, progress
    is reported under that name.
    """
    if len(items) == 1 and not stage:
        return [function(items[0])]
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

    n_helpers = min(thread_count(), len(items), _MOST_THREADS) - 1
    if n_helpers < 1:
        work()
        return results
    interruption = threading.Event()

    def assist() -> None:
        with stopped_by(interruption):
            work()

    helpers = [_pool.offer(assist) for _ in range(n_helpers)]
    try:
        work()
        errors = [wait_for(helper) for helper in helpers if not helper.cancel()]
    except BaseException:
        interruption.set()
        for helper in helpers:
            if not helper.cancel():
                wait_for(helper)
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
