"""What a front end says about a result, a warning or a failure."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from pixclust.binarizing.documents import DocumentModel
from pixclust.binarizing.result import Binarization
from pixclust.controls.recipe import Result
from pixclust.errors import PixclustError, PixclustWarning
from pixclust.plot import style
from pixclust.quantizing.result import Quantized
from pixclust.results.objects import Objects
from pixclust.results.regions import Regions
from pixclust.runtime.process import fork_safe_lock

#: Python's filters of warnings belong to the process, so one thread at a time may change them.
_WARNINGS_LOCK = fork_safe_lock()


def headline(result: Result) -> str:
    """Such as "37 objects"."""
    if isinstance(result, Regions):
        return _counted(result.count, "object" if isinstance(result, Objects) else "region")
    return _counted(len(result.palette), "color") if isinstance(result, Quantized) else style.describe(result)


def remark(result: Result) -> str:
    """Why K was chosen, a threshold or a quality; or nothing."""
    if isinstance(result, Regions):
        return ""
    if isinstance(result, Quantized):
        return f"Quality {int(result.quality)} of 100"
    if isinstance(result, Binarization) and result.threshold is not None:
        is_local = isinstance(result.model, DocumentModel)
        return f"Dark up to {result.threshold:g}{' where the paper has its usual brightness' * is_local}"
    return f"Why {result.k}: {result.choice.grounds}" if result.choice else ""


def one_line(error: Exception) -> str:
    """What to show the user of any failure."""
    if isinstance(error, PixclustError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory."
    return f"Unexpected {type(error).__name__}: {error}"


@contextmanager
def noting() -> Iterator[list[str]]:
    """Afterwards, the list holds what pixclust warned of, such as a band that it left out. Do not nest it."""
    notes: list[str] = []
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True, action="always") as caught:
        yield notes
    notes.extend(dict.fromkeys(str(each.message) for each in caught if each.category is PixclustWarning))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
