"""A segmentation as a record for --json, and as a table for people."""

from collections.abc import Iterable
from typing import NotRequired, TypedDict

import numpy as np

from pixclust.cli.batches.job import Job
from pixclust.cli.groups import Counting, Tabling
from pixclust.cli.marks import Scored
from pixclust.cli.regions import RegionRecord, objects_of, region_record
from pixclust.cli.tables import Tabled
from pixclust.cli.text import Swatch, counted, percent, plain, table
from pixclust.color.names import hex_code
from pixclust.io.files.atomic import Target
from pixclust.results.class_table import ClassRow, class_rows
from pixclust.results.saving.legend import Legend, SaveOptions
from pixclust.results.segmentation import Segmentation

#: A center with more bands than this is cut short in the table; --json and --csv have them all.
_BANDS_SHOWN = 6


class Sizes(TypedDict):
    """Of each class, in an image or in one frame."""

    pixels: list[int]
    shares: list[float]
    areas: NotRequired[list[float]]


class ClassRecord(Sizes, Tabled, Scored):
    """What --json prints about one image."""

    k: int
    centers: list[list[float]]
    colors: list[str]
    method: str
    space: str
    inertia: float
    converged: bool
    names: NotRequired[list[str]]
    features: NotRequired[str]
    unit: NotRequired[str]
    frames: NotRequired[list[Sizes]]
    reason: NotRequired[str]
    objects: NotRequired[RegionRecord]
    _result: NotRequired[Segmentation]


def saved(
    result: Segmentation,
    target: Target | None,
    render: bool,
    options: SaveOptions,
    tabling: Tabling,
    counting: Counting,
) -> ClassRecord:
    """Measure the classes, or the objects that the flags ask for, before saving replaces any input."""
    found = objects_of(result, counting) if counting.objects else None
    colors = result.colors if found or render else _saved_colors(result, options)
    record = record_of(result, colors, with_means=bool(tabling.csv and not found))
    if found:
        record["objects"] = objects = region_record(found, tabling)
        record["_rows"], record["_header"] = objects.pop("_rows", ()), objects.pop("_header", ())
    if target and found:
        found.save(target, render="outline" if counting.outline else render, **options)
    elif target:
        result.save(target, render=render, **options)
    return record


def _saved_colors(result: Segmentation, options: SaveOptions) -> np.ndarray:
    """(k, 3): the color of each class in the saved labels."""
    legend = Legend(result.label_colors, result.names).chosen(options.get("codes"), options.get("colors"))
    return legend.colors if legend.codes is None else legend.by_code().colors[legend.codes]


def record_of(result: Segmentation, colors: np.ndarray, with_means: bool) -> ClassRecord:
    rows = class_rows(result, with_means)
    for row in rows:
        row["color"] = hex_code(colors[row["class"]])
    record: ClassRecord = {
        "k": result.k,
        "centers": result.centers.tolist(),
        "shares": result.shares.tolist(),
        "pixels": result.counts.tolist(),
        "colors": [row["color"] for row in rows[: result.k]],
        "method": result.model.method,
        "space": result.model.space_name,
        "inertia": float(result.inertia),
        "converged": bool(result.converged),
        "_rows": rows,
    }
    if result.model.preparation.features:
        record["features"] = result.model.basis
    if result.names:
        record["names"] = list(result.names)
    if "area" in rows[0]:
        record["unit"] = rows[0]["unit"]
    if result.image.frames:
        record["frames"] = [_sizes(rows[start : start + result.k]) for start in range(0, len(rows), result.k)]
    else:
        record.update(_sizes(rows))
    if result.choice:
        record["reason"] = result.choice.reason
    return record


def _sizes(rows: list[ClassRow]) -> Sizes:
    sizes: Sizes = {"pixels": [row["pixels"] for row in rows], "shares": [row["share"] for row in rows]}
    if "area" in rows[0]:
        sizes["areas"] = [row["area"] for row in rows]
    return sizes


def headline(job: Job, record: ClassRecord) -> str:
    """One line: the input, the output and the number of classes."""
    classes = counted(record["k"], "class", "classes")
    basis = record.get("features", record["space"])
    return job.outcome(f"{classes} ({record['method']}, {basis}){objects_found(record)}")


def objects_found(record: ClassRecord) -> str:
    """The end of a headline: the number of objects, if they were asked for."""
    return f", {counted(record['objects']['count'], 'object')}" if "objects" in record else ""


def class_table(job: Job, record: ClassRecord) -> str:
    """The headline, why K was chosen, and a row for each class. Frames that have areas each get their own."""
    by_frame = "frames" in record and "unit" in record
    parts: list[Sizes] = record["frames"] if by_frame else [record]
    numbers = range(record["k"])
    columns: dict[str, Iterable[object]] = {}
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
    return "\n".join(
        [headline(job, record), *reason, table(list(columns), zip(*columns.values(), strict=True))]
    )


def _centers(centers: list[list[float]]) -> list[str]:
    shown = [center[:_BANDS_SHOWN] for center in centers]
    largest = max(abs(value) for center in shown for value in center)
    style = ".1f" if 20 <= largest < 1e9 else ".4g"
    cells = [[format(value, style) for value in center] for center in shown]
    width = max(len(cell) for row in cells for cell in row)
    more = " ..." * (len(centers[0]) > _BANDS_SHOWN)
    return [" ".join(cell.rjust(width) for cell in row) + more for row in cells]
