"""Keeps calls working in a forked child, and while the interpreter shuts down. Importing this sets both up.

A child inherits every lock but only the thread that forked, so a lock that another thread held is never
released. A fork therefore waits until no other thread holds a `fork_safe_lock` or is importing for pixclust.
"""

import _imp
import importlib
import os
import sys
import threading
import time
import weakref
from contextlib import ExitStack
from types import FrameType

#: A fork that cannot get a lock within this many seconds releases the others and starts again, so that it
#: cannot deadlock with a thread that takes them in another order.
_RETRY_SECONDS = 0.02

#: A fork waits no longer than this for an import, which might itself be waiting for the forking thread.
_IMPORT_SECONDS = 30

_locks: set["weakref.ref[threading.RLock]"] = set()
_forking = threading.local()


def fork_safe_lock() -> "threading.RLock":
    """A reentrant lock that is free in a forked child. Use it for any lock that outlives one call."""
    lock = threading.RLock()
    _locks.add(weakref.ref(lock, _locks.discard))
    return lock


def _is_importing(frame: FrameType | None) -> bool:
    """Whether the stack that ends at `frame` is importing a module of pixclust, or one that it asked for."""
    in_import = False
    while frame:
        module = str(frame.f_globals.get("__name__"))
        in_import |= module.endswith("importlib._bootstrap") or module == "_frozen_importlib"
        if module.partition(".")[0] == "pixclust" and (in_import or frame.f_code.co_name == "<module>"):
            return module != "pixclust.__main__"
        frame = frame.f_back
    return False


def _take_locks(held: ExitStack) -> bool:
    for reference in _locks.copy():
        if lock := reference():
            if not lock.acquire(timeout=_RETRY_SECONDS):
                return False
            held.callback(lock.release)
    # No import can begin while this lock is held.
    _imp.acquire_lock()
    held.callback(_imp.release_lock)
    return True


def _before_fork() -> None:
    deadline = time.monotonic() + _IMPORT_SECONDS
    while True:
        with ExitStack() as held:
            if _take_locks(held):
                stacks = sys._current_frames()
                del stacks[threading.get_ident()]
                if not any(map(_is_importing, stacks.values())) or time.monotonic() > deadline:
                    _forking.held = held.pop_all()
                    return
        time.sleep(_RETRY_SECONDS)


def _after_fork() -> None:
    _forking.held.close()


def _import_thread_pools() -> None:
    """Import the standard thread pool, as tifffile and others will. At shutdown a plain import raises."""
    try:
        importlib.import_module("concurrent.futures.thread")
    except RuntimeError:
        # It is too late to register the module's exit handler, so run the handler at once.
        hooks = vars(threading)
        register, hooks["_register_atexit"] = hooks["_register_atexit"], lambda handler: handler()
        try:
            importlib.import_module("concurrent.futures.thread")
        finally:
            hooks["_register_atexit"] = register


# This comes first because it imports `logging`, whose own fork handler takes a lock that imports need.
# Handlers run in reverse order, so ours finishes waiting before that lock is taken.
_import_thread_pools()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
