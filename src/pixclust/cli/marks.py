"""--examples and --truth: their files, and the score as a record and as a table."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import click

from pixclust.cli import tables
from pixclust.cli.groups import Marking
from pixclust.cli.options import Decorator, section
from pixclust.cli.text import table
from pixclust.errors import FileError, MissingFileError, OptionError

if TYPE_CHECKING:
    from pixclust.cli.batches.batch import Batch
    from pixclust.cli.batches.job import Job
    from pixclust.marks.marks import Shapes
    from pixclust.results.accuracy.score import Score

#: A printed score leaves out its confusion matrix if that has more columns, as its lines would wrap.
_MOST_COLUMNS = 10

#: Beside a shapefile's geometry: its index, its fields, its CRS and the encoding of its text.
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


class ScoreRecord(TypedDict):
    """What --json prints of a score. A figure that is not defined is null."""

    accuracy: float
    kappa: float | None
    names: list[str]
    precision: list[float | None]
    recall: list[float | None]
    dice: list[float | None]
    confusion: list[list[int]]
    columns: list[str]
    left_out: int
    seen: int


class Scored(TypedDict, total=False):
    """What a record holds of a score. --json does not print the rows."""

    score: ScoreRecord
    _score_rows: Sequence[Mapping[str, object]]


def mark_options(*others: Decorator) -> Decorator:
    """The flags of the truth, after any `others` of their section."""
    return section(
        "Known pixels",
        *others,
        click.option(
            "--truth",
            metavar="PATH",
            help="Score the result on these: a raster of codes (0 is unmarked), a vector file, or a folder.",
        ),
        click.option("--score", metavar="FILE", help="Save the score of every image as one table."),
        click.option("--field", metavar="NAME", help="The field of a vector file that holds the classes."),
        click.option("--layer", metavar="NAME", help="The layer of a vector file, if it has several."),
    )


class MarkFiles:
    """The files of --examples and of --truth: one for every input, or in a folder one named like each."""

    def __init__(self, marking: Marking, batch: "Batch", inputs: Sequence[str]) -> None:
        if marking.score == "-":
            raise OptionError("Only -o may be standard output. For figures that a program reads, use --json.")
        if marking.score and not marking.truth:
            raise OptionError("--score cannot apply without --truth.")
        if (marking.field or marking.layer) and not (marking.examples or marking.truth):
            raise OptionError("--field and --layer cannot apply without --examples or --truth.")
        self._marking = marking
        self._files = {path: _files_at(path) for path in (marking.examples, marking.truth) if path}
        names = [file for files in self._files.values() for file in files]
        names += [part for file in names for part in _shapefile_parts(file)]
        batch.protect_other(names, "a file of known pixels", inputs)
        self._target = batch.claim(marking.score)

    def examples(self, job: "Job") -> "Path | Shapes | None":
        return self._source(self._marking.examples, job, True)

    def shared_examples(self, jobs: Sequence["Job"]) -> "list[Path | Shapes | None]":
        """Those of inputs that share a model, of which only one needs any."""
        found = [self._source(self._marking.examples, job, False) for job in jobs]
        return found if any(found) else [self.examples(job) for job in jobs]

    def truth(self, job: "Job") -> "Path | Shapes | None":
        return self._source(self._marking.truth, job, True)

    def save_scores(self, records: Mapping["Job", "Scored"]) -> None:
        """Write what --score asked for."""
        tables.save(
            self._target, {job: {"_rows": record.get("_score_rows", ())} for job, record in records.items()}
        )

    def _source(self, path: str | None, job: "Job", required: bool) -> "Path | Shapes | None":
        if path is None:
            return None
        from pixclust.io.files.suffixes import split_suffix
        from pixclust.marks.marks import Shapes
        from pixclust.marks.reading import VECTOR_SUFFIXES

        files = self._files[path]
        if files != [Path(path)]:
            stem = Path(path, job.input.stem)
            files = [file for file in files if file.with_name(split_suffix(file.name)[0]) == stem]
        if len(files) > 1 or (required and not files):
            found = " and ".join(map(str, files)) or "none"
            raise FileError(f"{path} needs one file named {job.input.stem}, but has {found}.")
        if not files:
            return None
        file = files[0].absolute()  # A worker of a cluster may have another current folder.
        is_vector = file.name.lower().endswith(VECTOR_SUFFIXES)
        return Shapes(file, self._marking.field, self._marking.layer) if is_vector else file


def _files_at(path: str) -> list[Path]:
    from pixclust.cli.batches.inputs import names_a_folder
    from pixclust.io.formats.table import SUFFIXES
    from pixclust.marks.reading import VECTOR_SUFFIXES

    if not Path(path).exists():
        raise MissingFileError(f"{path} does not exist.")
    if not names_a_folder(path):
        return [Path(path)]
    suffixes = (*SUFFIXES, *VECTOR_SUFFIXES)
    return sorted(file for file in Path(path).rglob("*") if file.name.lower().endswith(suffixes))


def _shapefile_parts(file: Path) -> list[Path]:
    if file.suffix.lower() != ".shp":
        return []
    endings = map(str.upper, _SHAPEFILE_PARTS) if file.suffix.isupper() else _SHAPEFILE_PARTS
    return [part for part in map(file.with_suffix, endings) if part.exists()]


def scored(score: "Score") -> Scored:
    record: ScoreRecord = {
        "accuracy": score.accuracy,
        "kappa": _defined(score.kappa),
        "names": list(score.names),
        "precision": list(map(_defined, score.precision)),
        "recall": list(map(_defined, score.recall)),
        "dice": list(map(_defined, score.dice)),
        "confusion": score.confusion.tolist(),
        "columns": list(score.columns),
        "left_out": score.left_out,
        "seen": score.seen,
    }
    return {"score": record, "_score_rows": score.table()}


def with_score(text: str, found: Scored, briefly: bool) -> str:
    """`text`, followed by any score: its accuracy alone if `briefly`, and else a row for each true class."""
    if (record := found.get("score")) is None:
        return text
    if briefly:
        return f"{text}, accuracy {record['accuracy']:.1%}"
    confusion = record["confusion"]
    columns: list[tuple[str, Sequence[object]]] = [("true class", record["names"])]
    columns.append((">pixels", [f"{sum(row):,}" for row in confusion]))
    figures = {"precision": record["precision"], "recall": record["recall"], "Dice": record["dice"]}
    columns += [(f">{name}", list(map(_shown, values))) for name, values in figures.items()]
    for at, name in enumerate(record["columns"] if len(record["columns"]) <= _MOST_COLUMNS else ()):
        columns.append((f">as {name}", [f"{row[at]:,}" for row in confusion]))
    headline = f"Accuracy {record['accuracy']:.1%}, kappa {_shown(record['kappa'])}."
    if record["left_out"]:
        headline += f" Marked pixels without a label: {record['left_out']:,}."
    headers, cells = zip(*columns, strict=True)
    return f"{text}\n\n{headline}\n{table(list(headers), zip(*cells, strict=True))}"


def _defined(figure: float) -> float | None:
    return None if math.isnan(figure) else float(figure)


def _shown(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.3f}"
