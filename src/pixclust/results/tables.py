"""The tables of classes and regions, as CSV."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pixclust.errors import OptionError
from pixclust.io.files.atomic import Target, replacing
from pixclust.results.regions import Regions
from pixclust.results.segmentation import Segmentation

Row = Mapping[str, Any]
_Result = Segmentation[object] | Regions[object]

#: Those of these columns that any row has come first, in this order.
_COLUMNS = ("input", "frame", "class", "region", "name", "pixels", "share", "area", "unit", "color")

#: These entries of a row hold a value for each band, and become a column for each.
_PER_BAND = ("center", "mean")

#: A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def save_table(target: Target, results: _Result | Iterable[_Result | Row]) -> None:
    """Write one CSV with the rows of each result's `table()`, or with such rows themselves."""
    rows = [_flat(row) for row in _rows(results)]
    present = dict.fromkeys(itertools.chain.from_iterable(rows))
    columns = list(dict.fromkeys([*(column for column in _COLUMNS if column in present), *present]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column)) for column in columns] for row in rows)
    with replacing(target) as stream:
        stream.write(text.getvalue().encode(errors="backslashreplace"))


def _rows(results: object) -> Iterator[Row]:
    if isinstance(results, Segmentation | Regions):
        yield from ({"input": results.image.name, **row} for row in results.table())
    elif isinstance(results, dict):
        yield results
    elif isinstance(results, Iterable) and not isinstance(results, str):
        for result in results:
            yield from _rows(result)
    else:
        raise OptionError(f"save_table takes results or the rows of their table(), not {results!r:.40}.")


def _flat(row: Row) -> Row:
    cells = {column: cell for column, cell in row.items() if column not in (*_PER_BAND, "bands")}
    for column in _PER_BAND:
        for band, value in zip(row.get("bands") or itertools.count(1), row.get(column, ()), strict=False):
            cells[f"{column}_{band}"] = value
    return cells


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and (cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith("="))
    return f"'{cell}" if is_formula else cell
