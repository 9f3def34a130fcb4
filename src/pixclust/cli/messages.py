"""What the command says: results, and on stderr errors, warnings and progress. All is thread-safe."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import click

from pixclust.cli.text import plain
from pixclust.errors import OptionError, PixclustError, PixclustWarning
from pixclust.runtime.progress import COMPILING, listening

#: Seconds before a terminal shows a progress bar, so that quick work shows none.
_TERMINAL_DELAY = 0.5

#: Seconds between redraws of the bar.
_TERMINAL_INTERVAL = 0.1

#: Seconds between lines of progress when stderr is no terminal, so that a log stays short.
_LOG_INTERVAL = 5.0

_BAR_WIDTH = 24


class _Screen:
    """What has been said so far, and the progress bar that may stand on the last line."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.said: set[str] = set()
        self.quiet = self.as_json = False
        self.has_failed = self.stdout_is_taken = self.has_bar = False
        self.is_terminal = bool(sys.stderr) and sys.stderr.isatty()
        self.postpone()

    def postpone(self) -> None:
        self.next_update = time.monotonic() + (_TERMINAL_DELAY if self.is_terminal else _LOG_INTERVAL)


_screen = _Screen()


@contextmanager
def reporting() -> Iterator[None]:
    """Show the warnings and the progress of the work inside the block."""
    global _screen
    _screen = _Screen()
    with warnings.catch_warnings(), listening(progress):
        warnings.simplefilter("always", PixclustWarning)
        warnings.showwarning = _show_warning
        try:
            yield
        finally:
            _erase_bar()


def configure(quiet: bool, as_json: bool) -> None:
    """Follow --quiet and --json from now on."""
    _screen.quiet, _screen.as_json = quiet, as_json


def leave_stdout() -> None:
    """A file is going to standard output, so from now on results go to stderr."""
    if _screen.as_json:
        raise OptionError("--json and the output cannot share standard output. Name a file with -o.")
    _screen.stdout_is_taken = True


def has_failed() -> bool:
    """Whether there has been an `error`."""
    return _screen.has_failed


def error(message: str) -> None:
    """Report a failure. The command may go on, but it will not end with status 0."""
    _screen.has_failed = True
    _say(f"{click.style('Error:', 'red', bold=True)} {plain(message)}")


def warning(message: str) -> None:
    _say(f"{click.style('Warning:', 'yellow', bold=True)} {plain(message)}")


def note(message: str) -> None:
    if not _screen.quiet:
        _say(plain(message))


def records(found: Sequence[Mapping[str, object]], text: Callable[[], str]) -> None:
    """Print results: a line of JSON for each, without the keys that start with "_"; or else `text()`."""
    if _screen.as_json:
        import json

        for each in found:
            public = {key: value for key, value in each.items() if not key.startswith("_")}
            result(json.dumps(public, default=lambda array: array.tolist()))
    elif not _screen.quiet:
        result(text(), to_stderr=_screen.stdout_is_taken)


def result(text: str, *, to_stderr: bool = False) -> None:
    """Print a result, in which users' text has been made `plain`."""
    with _screen.lock:
        _erase_bar()
        click.echo(text, err=to_stderr, color=False if os.environ.get("NO_COLOR") else None)


def describe(error: BaseException) -> str:
    """The one line that reports `error`."""
    if os.environ.get("PIXCLUST_TRACEBACK"):
        sys.excepthook(type(error), error, error.__traceback__)
    if isinstance(error, click.ClickException):
        return " ".join(error.format_message().split())
    if isinstance(error, PixclustError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {type(error).__name__}: {error}. Set PIXCLUST_TRACEBACK=1 to see where."


def is_closed_pipe(error: BaseException) -> bool:
    """Whether `error` only means that the program which reads our output has closed it."""
    return isinstance(error, BrokenPipeError) or isinstance(error.__cause__, BrokenPipeError)


def progress(stage: str, done: int, total: int) -> None:
    """The listener for `runtime.progress`."""
    if _screen.quiet:
        return
    if stage == COMPILING:
        if _is_new(stage):
            from pixclust.runtime.kernel import can_keep_kernels

            _say(
                "Compiling for this processor. That happens once; later runs start at once."
                if can_keep_kernels()
                else "Compiling for this processor. To keep it, set NUMBA_CACHE_DIR to a writable folder."
            )
        _screen.postpone()  # Time spent compiling does not count toward showing a progress bar.
        return
    with _screen.lock:
        if done >= total:
            _erase_bar()
        elif (now := time.monotonic()) >= _screen.next_update:
            _screen.next_update = now + (_TERMINAL_INTERVAL if _screen.is_terminal else _LOG_INTERVAL)
            if _screen.is_terminal:
                bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
                click.echo(f"\r{stage} [{bar}] {done / total:.0%}\x1b[K", err=True, nl=False)
                _screen.has_bar = True
            else:
                _say(f"{stage}: {done / total:.0%}")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    # A file may be read twice, and so warn twice.
    if _is_new(text := " ".join(str(message).split())):
        warning(text)


def _is_new(message: str) -> bool:
    with _screen.lock:
        is_new = message not in _screen.said
        _screen.said.add(message)
        return is_new


def _say(line: str) -> None:
    result(line, to_stderr=True)


def _erase_bar() -> None:
    with _screen.lock:
        if _screen.has_bar:
            click.echo("\r\x1b[K", err=True, nl=False)
            _screen.has_bar = False
