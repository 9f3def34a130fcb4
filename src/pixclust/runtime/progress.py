"""How long work tells a front end what it is doing. The library itself never prints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: Called, from any thread, with the name of a stage, its steps done and its steps in all.
Listener = Callable[[str, int, int], None]

#: The stage that is reported, as (0, 1) and then (1, 1), around each compilation of a kernel.
COMPILING = "Compiling"

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: int, total: int) -> None:
    """Say that `done` of the `total` steps of `stage` are finished."""
    if listener := _listener.get():
        listener(stage, done, total)


@contextmanager
def without_stages() -> Iterator[None]:
    """Inside the block, which is one step of a larger stage, report only compilations."""
    outer = _listener.get()
    with listening(
        lambda stage, done, total: outer(stage, done, total) if outer and stage == COMPILING else None
    ):
        yield
