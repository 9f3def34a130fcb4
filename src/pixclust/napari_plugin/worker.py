"""Runs jobs off the main thread, so that the window never waits for one."""

import threading
from collections.abc import Callable
from typing import TypeVar

from napari.qt.threading import WorkerBase, WorkerBaseSignals
from qtpy.QtCore import QObject, Signal

from pixclust.controls.reports import one_line
from pixclust.errors import PixclustWarning
from pixclust.runtime.progress import listening
from pixclust.runtime.threads import stopped_by

T = TypeVar("T")


class Runner(QObject):
    """One job at a time. Whatever a stopped or replaced job still sends is dropped.

    It emits whether it is `busy`, and what is to be `said` to the user: progress, an error or a summary.
    """

    busy = Signal(bool)
    said = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._worker: _Worker | None = None

    @property
    def is_busy(self) -> bool:
        return self._worker is not None

    def start(self, job: Callable[[], T], then: Callable[[T], str]) -> None:
        """`then` gets the job's result on the main thread, and returns what to say of it."""
        self.stop("Working...")
        worker = self._worker = _Worker(job)
        notes: dict[str, None] = {}

        def note(warning: tuple[Warning, ...]) -> None:
            if isinstance(warning[0], PixclustWarning):
                notes[str(warning[0])] = None

        def progress(stage: str, done: int, total: int) -> None:
            if worker is self._worker:
                self.said.emit(f"{stage}: {done} of {total}" if total > 1 else f"{stage}...")

        def end(say: Callable[[], str]) -> None:
            if worker is self._worker:
                self.stop("")
                self.said.emit("\n".join([say(), *notes]))

        worker.warned.connect(note)
        worker.progressed.connect(progress)
        worker.returned.connect(lambda result: end(lambda: then(result)))
        worker.errored.connect(lambda error: end(lambda: one_line(error)))
        self.busy.emit(True)
        worker.start()

    def stop(self, message: str) -> None:
        if self._worker:
            self._worker.quit()
        self._worker = None
        self.busy.emit(False)
        self.said.emit(message)


class _Signals(WorkerBaseSignals):
    progressed = Signal(str, int, int)


class _Worker(WorkerBase):
    def __init__(self, job: Callable[[], object]) -> None:
        super().__init__(SignalsClass=_Signals)
        self._job, self._stopped = job, threading.Event()

    def work(self) -> object:
        try:
            with stopped_by(self._stopped), listening(self.signals.progressed.emit):
                return self._job()
        except KeyboardInterrupt:  # How the library leaves a job that was stopped.
            return None

    def quit(self) -> None:
        """Stop the job at its next kernel. napari calls this too, as it exits."""
        super().quit()
        self._stopped.set()
