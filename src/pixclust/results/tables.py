"""Tables as CSV."""

import csv
import io
import itertools
from collections.abc import Iterable, Mapping, Sequence

from pixclust.errors import OptionError
from pixclust.io.files.atomic import Target, replacing
from pixclust.results.regions import Regions
from pixclust.results.segmentation import Segmentation

_Row = Mapping[str, object]
_Result = Segmentation[object] | Regions[object]

#: Those of these columns that any row has come first, in this order.
_COLUMNS = ("input", "frame", "class", "region", "name", "pixels", "share", "area", "unit", "color")

#: A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def save_table(target: Target, results: _Result | Iterable[_Result | _Row]) -> None:
    """Write one CSV with the rows of each result's `table()`, or with such rows themselves."""
    rows: list[_Row] = []
    header: list[str] = []
    _gather(results, rows, header)
    write_rows(target, rows, header)


def write_rows(target: Target, rows: Sequence[_Row], header: Iterable[str] = ()) -> None:
    """Write a column for each key of any row, and for each name in `header` even if there are no rows."""
    present = dict.fromkeys(itertools.chain(header, itertools.chain.from_iterable(rows)))
    columns = list(dict.fromkeys([*(column for column in _COLUMNS if column in present), *present]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_cell, columns))
    writer.writerows([_as_cell(row[name]) if name in row else None for name in columns] for row in rows)
    with replacing(target) as stream:
        stream.write(text.getvalue().encode(errors="backslashreplace"))


def _gather(results: object, rows: list[_Row], header: list[str]) -> None:
    if isinstance(results, Segmentation | Regions):
        rows += ({"input": results.image.name, **row} for row in results.table())
        if isinstance(results, Regions) and not results.count:
            header += ["input", *results.columns()]
    elif isinstance(results, dict):
        rows.append(results)
    elif isinstance(results, Iterable) and not isinstance(results, str):
        for result in results:
            _gather(result, rows, header)
    else:
        raise OptionError(f"save_table takes results or the rows of their table(), not {results!r:.40}.")


def _as_cell(cell: object) -> object:
    """NaN is an empty cell, and text that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(cell, str):
        return f"'{cell}" if cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith("=") else cell
    return cell if cell == cell else None
