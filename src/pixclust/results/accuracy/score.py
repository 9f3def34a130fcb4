"""How well labels agree with the truth."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from pixclust.errors import DataError, PixclustWarning
from pixclust.image.image import Raster
from pixclust.image.scene import Piece
from pixclust.marks.marks import Marks
from pixclust.pipeline.tidying import as_scene
from pixclust.results.accuracy.assignment import best_matching


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Labels against the truth, on its marked pixels. Arrays have an entry for each true class.

    Attributes:
        names: the true classes, sorted.
        confusion: the pixels of each true class (rows) that were given each label (columns). Column i is the
            label that goes with row i, and any labels that go with no true class follow.
        columns: the name of each column.
        classes: the class number of the result that each column counts; None if the result has no such class.
        left_out: the marked pixels that have no label, such as nodata. No figure counts them.
        seen: how many of the scored pixels were examples too.
    """

    names: tuple[str, ...]
    confusion: np.ndarray
    columns: tuple[str, ...]
    classes: tuple[int | None, ...]
    left_out: int = 0
    seen: int = 0

    @property
    def accuracy(self) -> float:
        """The fraction of the scored pixels that are right."""
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa: 1 if all are right, and 0 if no more are than by chance. NaN for one class alone."""
        total = self.confusion.sum()
        chance = float((self._true / total) @ (self._given / total))
        return (self.accuracy - chance) / (1 - chance) if chance < 1 else np.nan

    @property
    def precision(self) -> np.ndarray:
        """Of the pixels given each class, the fraction that are right: the user's accuracy. NaN if none."""
        return self._right_among(self._given)

    @property
    def recall(self) -> np.ndarray:
        """Of the pixels truly of each class, the fraction that were found: the producer's accuracy."""
        return self._right_among(self._true)

    @property
    def dice(self) -> np.ndarray:
        """The harmonic mean of precision and recall, which is also called F1."""
        return self._right_among((self._true + self._given) / 2)

    def table(self) -> list[dict[str, object]]:
        """A row for each true class: its figures, the overall ones, and its confusion under `as NAME`."""
        figures = {"precision": self.precision, "recall": self.recall, "dice": self.dice}
        return [
            {"class": self.classes[row], "name": name, "pixels": int(self._true[row])}
            | {key: float(values[row]) for key, values in figures.items()}
            | {"accuracy": self.accuracy, "kappa": self.kappa}
            | {f"as {column}": int(n) for column, n in zip(self.columns, self.confusion[row], strict=True)}
            for row, name in enumerate(self.names)
        ]

    def __repr__(self) -> str:
        return f"<Score: accuracy {self.accuracy:.3f}, kappa {self.kappa:.3f}>"

    @property
    def _true(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def _given(self) -> np.ndarray:
        return self.confusion.sum(axis=0)[: len(self.names)]

    def _right_among(self, totals: np.ndarray) -> np.ndarray:
        return np.divide(
            self.confusion.diagonal(), totals, out=np.full(len(totals), np.nan), where=totals > 0
        )


def score_of(
    labels: Raster, k: int, names: Sequence[str] | None, truth: Marks, examples: Marks | None
) -> Score:
    """Score the labels of `k` classes. Those go with the true classes by name, or else by their overlap."""
    work = partial(_count, k, truth, examples)
    counts = as_scene(labels).fold(work, partial(np.sum, axis=0), "Scoring")
    left_out, seen, counts = int(counts[:, k].sum()), int(counts[:, k + 1].sum()), counts[:, :k]
    if not counts.any():
        cause = "lies only on pixels that were left out" if left_out else "marks no pixel of the image"
        raise DataError(f"There is nothing to score: {truth.name} {cause}.")
    if seen:
        warnings.warn(
            f"{seen:,} of the {counts.sum():,} scored pixels were examples, so the score is too high. "
            "Check on other pixels.",
            PixclustWarning,
            stacklevel=3,
        )
    if names and set(names) & set(truth.names):
        matched = [names.index(name) if name in names else -1 for name in truth.names]
    else:
        matched = best_matching(counts).tolist()
    others = sorted(set(range(k)) - set(matched))
    confusion = np.pad(counts, ((0, 0), (0, 1)))[:, matched + others]  # -1 takes the column of zeros.
    columns = (*truth.names, *(names[number] if names else f"class {number}" for number in others))
    classes = tuple(None if number < 0 else number for number in matched + others)
    return Score(truth.names, confusion, columns, classes, left_out, seen)


def _count(k: int, truth: Marks, examples: Marks | None, piece: Piece) -> np.ndarray:
    """(true classes, k + 2): the pixels with each label, with none, and with a label but among `examples`."""
    numbers = np.asarray(truth.numbers[piece.window])
    marked, width = numbers > 0, k + 2
    rows = (numbers[marked].astype(np.int64) - 1) * width
    labels = np.minimum(piece.pixels[..., 0][marked], k, dtype=np.int64)
    cells = rows + labels
    if examples and len(rows):
        seen = (np.asarray(examples.numbers[piece.window])[marked] > 0) & (labels < k)
        cells = np.concatenate([cells, rows[seen] + k + 1])
    return np.bincount(cells, minlength=len(truth.keys) * width).reshape(-1, width)
