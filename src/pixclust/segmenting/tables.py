"""Per-class figures as CSV."""

import csv
import io
import itertools
from collections.abc import Iterable
from typing import Any

from pixclust.image.atomic import Target, replacing
from pixclust.segmenting.result import Segmentation

_COLUMNS = ("input", "class", "name", "pixels", "share", "area", "unit", "color")

#: A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def save_table(target: Target, results: Segmentation | Iterable[Segmentation | dict[str, Any]]) -> None:
    """Write one CSV with a row for each class of each result, or for each row of a `table()`."""
    rows = []
    for result in [results] if isinstance(results, Segmentation) else results:
        if isinstance(result, Segmentation):
            rows += [{"input": result.image.name, **row} for row in result.table()]
        else:
            rows.append(result)
    columns = [column for column in _COLUMNS if any(column in row for row in rows)]
    centers = [dict(zip(row.get("bands") or itertools.count(1), row["center"], strict=False)) for row in rows]
    bands = list(dict.fromkeys(itertools.chain(*centers)))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*columns, *(f"center_{band}" for band in bands)])
    for row, center in zip(rows, centers, strict=True):
        writer.writerow([*(_as_text(row.get(column, "")) for column in columns), *map(center.get, bands)])
    with replacing(target) as stream:
        stream.write(text.getvalue().encode(errors="backslashreplace"))


def _as_text(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and (cell.startswith(_FORMULA_STARTS) or cell.lstrip().startswith("="))
    return f"'{cell}" if is_formula else cell
