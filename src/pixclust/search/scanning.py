"""One pass of a kernel over every signature, on all threads."""

import numpy as np

from pixclust.runtime.kernel import Kernel
from pixclust.runtime.threads import parallel_map

#: About a millisecond of work.
_ROWS = 8192


def scan(measure: Kernel, signatures: np.ndarray, n_figures: int, *arguments: object) -> np.ndarray:
    """(n_figures, n) float32. `measure(bytes, *arguments, out)` gives the figures of one after another."""
    figures = np.empty((len(signatures), n_figures), np.float32)

    def work(start: int) -> None:
        rows = slice(start, start + _ROWS)
        measure(signatures[rows].reshape(-1), *arguments, figures[rows].reshape(-1))

    parallel_map(work, range(0, len(signatures), _ROWS))
    return np.ascontiguousarray(figures.T)
