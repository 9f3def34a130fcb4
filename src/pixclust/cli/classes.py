"""A segmentation as a record for --json, and as a table for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from pixclust.cli.text import Record, Swatch, counted, outcome, percent, plain, table
from pixclust.results.segmentation import Segmentation

#: A center with more bands than this is cut short in the table; --json and --csv have them all.
_BANDS_SHOWN = 6


def record_of(result: Segmentation) -> Record:
    """What the command reports about one image."""
    rows = result.table()
    record = {
        "k": result.k,
        "centers": result.centers.tolist(),
        "shares": result.shares.tolist(),
        "pixels": result.counts.tolist(),
        "colors": [row["color"] for row in rows[: result.k]],
        "method": result.model.method,
        "space": result.model.space.name,
        "inertia": float(result.inertia),
        "converged": bool(result.converged),
        "_rows": rows,
    }
    if result.names:
        record["names"] = list(result.names)
    if "area" in rows[0]:
        record["unit"] = rows[0]["unit"]
    if result.image.frames:
        record["frames"] = [_sizes(rows[start : start + result.k]) for start in range(0, len(rows), result.k)]
    else:
        record |= _sizes(rows)
    if result.choice:
        record["reason"] = result.choice.reason
    return record


def _sizes(rows: Sequence[Mapping[str, object]]) -> Record:
    keys = {"pixels": "pixels", "shares": "share", "areas": "area"}
    return {plural: [row[key] for row in rows] for plural, key in keys.items() if key in rows[0]}


def headline(record: Record) -> str:
    """One line: the input, the output and the number of classes."""
    classes = counted(record["k"], "class", "classes")
    return outcome(record, f"{classes} ({record['method']}, {record['space']})")


def class_table(record: Record) -> str:
    """The headline, why K was chosen, and a row for each class. Frames that have areas each get their own."""
    by_frame = "frames" in record and "unit" in record
    parts = record["frames"] if by_frame else [record]
    numbers = range(record["k"])
    columns: dict[str, Any] = {}
    if by_frame:
        columns[">frame"] = [frame + 1 for frame in range(len(parts)) for _ in numbers]
    columns[">class"] = [*numbers] * len(parts)
    if "names" in record:
        columns["name"] = record["names"] * len(parts)
    columns["color"] = map(Swatch, record["colors"] * len(parts))
    columns[">share"] = [percent(share) for part in parts for share in part["shares"]]
    columns[">pixels"] = [f"{count:,}" for part in parts for count in part["pixels"]]
    if "unit" in record:
        columns[f">area ({record['unit']})"] = [
            f"{area:,.0f}" if area >= 1000 else f"{area:.4g}" for part in parts for area in part["areas"]
        ]
    columns["center"] = _centers(record["centers"]) * len(parts)
    reason = [plain(record["reason"])] if "reason" in record else []
    return "\n".join([headline(record), *reason, table(list(columns), zip(*columns.values(), strict=True))])


def _centers(centers: list[list[float]]) -> list[str]:
    shown = [center[:_BANDS_SHOWN] for center in centers]
    largest = max(abs(value) for center in shown for value in center)
    style = ".1f" if 20 <= largest < 1e9 else ".4g"
    cells = [[format(value, style) for value in center] for center in shown]
    width = max(len(cell) for row in cells for cell in row)
    more = " ..." * (len(centers[0]) > _BANDS_SHOWN)
    return [" ".join(cell.rjust(width) for cell in row) + more for row in cells]
