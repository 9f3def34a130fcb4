"""The rows of tables: one number or text in each cell, as pandas and CSV files need."""

from collections.abc import Mapping, Sequence

import numpy as np

from pixclust.image.image import Image

#: A table by columns, all of one length.
Columns = dict[str, np.ndarray]


class Row(dict[str, object]):
    """A row with a cell for each band, such as `center_1` and `center_2`, which `row["center"]` lists.

    `row["mean"]` does the same, and `row["bands"]` gives the bands' numbers if some were chosen.
    """

    __slots__ = ("bands",)
    bands: tuple[int, ...] | None

    def __missing__(self, key: str) -> object:
        if (found := self._gathered(key)) is None:
            raise KeyError(key)
        return found

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._gathered(key) is not None

    def get(self, key: str, default: object = None, /) -> object:
        return self[key] if key in self else default  # noqa: SIM401

    def _gathered(self, key: object) -> object:
        if key in ("center", "mean"):
            return [cell for column, cell in self.items() if column.startswith(f"{key}_")] or None
        return self.bands if key == "bands" else None


def rows_of(columns: Mapping[str, np.ndarray], bands: tuple[int, ...] | None) -> list[Row]:
    """The rows of a table, with Python's own numbers."""
    lines = zip(*(column.tolist() for column in columns.values()), strict=True)
    rows = [Row(zip(columns, cells, strict=False)) for cells in lines]
    for row in rows:
        row.bands = bands
    return rows


def texts(cells: Sequence[str]) -> np.ndarray:
    """A column of text, kept exactly: NumPy's own strings lose their trailing NULs."""
    return np.array(cells, object)


def mean_columns(means: np.ndarray, image: Image) -> Columns:
    """A column for each band of (rows, bands) `means`, by the band's name if it has one, else its number."""
    numbers = list(map(str, image.band_numbers or range(1, image.n_bands + 1)))
    names = [name or number for name, number in zip(image.band_names or numbers, numbers, strict=True)]
    if len(set(names)) < len(names):
        names = numbers
    return {f"mean_{name}": column for name, column in zip(names, means.T, strict=True)}
