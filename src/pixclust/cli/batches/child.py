"""The start and the end of a worker process. It imports little, so that it soon ignores Ctrl-C."""

import gc
import os
import signal
import threading
from contextlib import suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection, wait
from typing import NoReturn

from pixclust.cli.app import GARBAGE_THRESHOLD, STOP_SIGNALS


def run_child(link: Connection, stop: Connection, task: bytes) -> NoReturn:
    """Serve jobs from `link`, until `stop` says to end or the command's own process is gone."""
    # A terminal signals every process of the command. Only the first acts on it, and it stops the others.
    for number in (signal.SIGINT, *STOP_SIGNALS):
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(GARBAGE_THRESHOLD)
    from pixclust.cli.batches.remote import serve

    def watch() -> None:
        parent = parent_process()
        assert parent
        wait([stop, parent.sentinel])
        _end()

    threading.Thread(target=watch, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        serve(link, task)
    _end()


def _end() -> NoReturn:
    from pixclust.io.files.atomic import discard_drafts

    discard_drafts()
    os._exit(0)
