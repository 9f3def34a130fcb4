"""What `pixclust quantize` does with its options."""

import io
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pixclust.cli import messages, tables
from pixclust.cli.batches.batch import Batch
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.groups import Files, Quantizing, Reading, Tabling, Writing
from pixclust.cli.options import color_list
from pixclust.cli.tables import Tabled
from pixclust.cli.text import counted
from pixclust.color.names import hex_codes
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image
from pixclust.io.color.gamut import as_stored
from pixclust.io.files.atomic import Target, is_stream
from pixclust.io.files.suffixes import format_of
from pixclust.io.formats.table import VIDEO_SUFFIXES
from pixclust.io.rereading import Budget
from pixclust.quantizing.options import Options
from pixclust.quantizing.planning import MissedQualityWarning
from pixclust.quantizing.quantize import PaletteKeywords, check_picture, quantize
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import (
    FORMATS,
    WITH_PROFILE,
    Encoding,
    TooLargeError,
    holds_exactly,
    retimed,
)
from pixclust.runtime.threads import thread_count

T = TypeVar("T")


class FileRecord(Tabled):
    """What --json prints about one file."""

    colors: int
    quality: float
    lossless: bool
    input_bytes: int
    output_bytes: int
    palette: list[str]


@dataclass(frozen=True)
class _Quantizer:
    """Quantizes and saves one input as the flags say.

    Attributes:
        shared: the image and the result of each job, if they have one palette.
    """

    reading: Reading
    format: str | None
    quantizing: Quantizing
    writing: Writing
    table_only: bool
    arguments: PaletteKeywords
    options: Options
    shared: dict[Job, tuple[Image, Quantized]] = field(default_factory=dict)

    def suffix_of(self, name: str) -> str:
        is_gif = name.lower().endswith((".gif", *VIDEO_SUFFIXES)) or self.reading.stack == "frames"
        return f".{self.format or ('gif' if is_gif else 'png')}"

    def __call__(self, job: Job) -> FileRecord:
        writing, suffix = self.writing, self.suffix_of(job.name)
        target, format = (io.BytesIO(), suffix) if self.table_only else _claim(job, suffix)
        matte = color_list((writing.matte,)) if writing.matte is not None else None
        encoding = Encoding.of(target, format, matte, writing.level)
        format = encoding.format
        if job in self.shared:
            image, result = self.shared.pop(job)
            job.check_output(image, keeps_grays=True)
        else:
            image, result = self._quantized(job, srgb=format not in WITH_PROFILE)
        duration = _one_or_all(writing.duration) if writing.duration else None
        result = result.within(writing.size, encoding, retimed(result.image, duration, writing.plays))
        job.check_loss(image, keeps_grays=_indices_are_levels(result))
        least, _ = self.quantizing.quality or (None, None)
        if least is not None and result.quality < least:
            raise DataError(f"{job.name} reaches only quality {int(result.quality)}, so it was not saved.")
        before = _bytes_of(job.source)
        may_stay = format == "gif" and job.replaces_input and self._only_shrinks(result)
        try:
            after = result.save(
                target,
                format,
                matte=matte,
                level=writing.level,
                duration=duration,
                plays=writing.plays,
                max_bytes=before - 1 if writing.skip_if_larger or may_stay else None,
            )
        except TooLargeError:
            job.saved_as, after = None, before
        return _record(result, format, before, after)

    def _quantized(self, job: Job, srgb: bool) -> tuple[Image, Quantized]:
        image = job.read() if srgb else _in_own_gamut(job.read(), self.options)
        result = quantize(image, self.quantizing.colors, srgb=srgb, **self.arguments)
        return image, result.no_larger_than(job.source)

    def _only_shrinks(self, result: Quantized) -> bool:
        """Whether a GIF, which has a palette already, is as good as its `result` for all that was asked."""
        asked, writing = self.quantizing, self.writing
        is_edited = self.reading._replace(max_pixels=None) != Reading() or asked.stretch or writing.matte
        if is_edited or writing.duration or writing.plays is not None or asked.shared_palette:
            return False
        return result.quality == 100 or not (
            asked.colors or asked.palette or asked.keep or asked.bits != (8,)
        )


def quantize_files(files: Files, quantizing: Quantizing, writing: Writing, tabling: Tabling) -> None:
    """Carry out the command."""
    least, aim = quantizing.quality or (None, None)
    arguments: PaletteKeywords = {
        "dither": quantizing.dither,
        "strength": quantizing.strength,
        "palette": quantizing.palette,
        "keep": color_list(quantizing.keep),
        "quality": aim,
        "bits": _one_or_all(quantizing.bits),
        "space": quantizing.space,
        "stretch": quantizing.stretch,
        "fit_tones": quantizing.fit_tones,
        "hard_alpha": quantizing.hard_alpha,
    }
    # This refuses wrong usage before any input is read, and reads a palette file once for all of them.
    options = Options.of(quantizing.colors, **arguments)
    arguments["palette"] = options.palette
    if least is not None:  # Anything in a range is what was asked for, and less is an error.
        warnings.simplefilter("ignore", MissedQualityWarning)
    work = _Quantizer(
        files.reading, files.format, quantizing, writing, tabling.table_only, arguments, options
    )
    # Without an output, --format still says which sizes to report.
    tag = tables.tag_for(
        "quantized", tabling, files._replace(format=None), skip_if_larger=writing.skip_if_larger
    )
    batch = Batch(tag, files, also=(quantizing.palette, "the palette"), suffix_of=work.suffix_of)
    table = batch.claim(tabling.csv)
    if writing.skip_if_larger and is_stdout(batch.naming.output):
        raise OptionError("--skip-if-larger cannot apply to standard output, whose reader expects a picture.")
    if quantizing.shared_palette and (images := _read_all(batch, options)):
        results = quantize(list(images.values()), quantizing.colors, **arguments)
        work.shared.update(zip(images, zip(images.values(), results, strict=True), strict=True))
        del images, results  # Each is freed once it is saved.
    records = batch.run(work, _show, thread_count() if work.shared else None)
    for job, record in records.items():
        figures = {name: cell for name, cell in record.items() if name != "palette"}
        record["_rows"] = [{"output": job.saved_as, **figures}]
    tables.save(table, records)
    if len(records) > 1:
        messages.note(_total(records.values()))


def _indices_are_levels(result: Quantized) -> bool:
    """Programs that read a mask take its indices for class numbers, whatever their colors."""
    return result.quality == 100 and result.palette[:, 0].tolist() == list(range(len(result.palette)))


def _one_or_all(values: tuple[T, ...]) -> T | tuple[T, ...]:
    return values[0] if len(values) == 1 else values


def _claim(job: Job, suffix: str) -> tuple[Target, str | None]:
    """The job's output, and its format unless the name gives that."""
    if job.naming.keeps_names and format_of(Path(job.name).suffix) not in FORMATS:
        raise DataError(
            f"{job.name} cannot be replaced in place, as its format has no palette. Name an output."
        )
    target = job.output(suffix)
    is_nameless = is_stream(target) and not Path(str(job.saved_as)).suffix
    return target, suffix if is_nameless else job.format


def _in_own_gamut(image: Image, options: Options) -> Image:
    """The pixels that `quantize` will use. Only these need be held, and it need not check them for edits."""
    return as_stored(image) if options.keeps_gamut and not options.stretch else image


def _read_all(batch: Batch, options: Options) -> dict[Job, Image]:
    """The inputs that can be quantized; the others are reported. Past a budget, they hold no pixels."""
    budget = Budget()

    def read(job: Job) -> Image:
        image = _in_own_gamut(job.read(), options)
        check_picture(image, options)
        return budget.within(image, job.source, lambda path: _in_own_gamut(batch.reader.read(path), options))

    return dict(batch.map(read))


def _record(result: Quantized, format: str, before: int, after: int) -> FileRecord:
    return {
        "colors": len(result.palette),
        "quality": round(result.quality, 1),
        "lossless": result.quality == 100 and holds_exactly(format, result.palette, result.profile),
        "input_bytes": before,
        "output_bytes": after,
        "palette": hex_codes(result.palette),
    }


def _bytes_of(source: bytes | str | list[str]) -> int:
    if isinstance(source, list):
        return sum(map(_bytes_of, source))
    return len(source) if isinstance(source, bytes) else Path(source).stat().st_size


def _show(job: Job, record: FileRecord) -> str:
    if job.naming.tag and job.saved_as is None:
        return job.outcome("skipped, as the result is no smaller")
    quality = "lossless" if record["lossless"] else f"quality {int(record['quality'])}"
    sizes = _change(record["input_bytes"], record["output_bytes"])
    return job.outcome(f"{counted(record['colors'], 'color')}, {quality}, {sizes}")


def _total(records: Collection[FileRecord]) -> str:
    before = sum(record["input_bytes"] for record in records)
    after = sum(record["output_bytes"] for record in records)
    saved = f"{_size(before - after)} saved" if after <= before else f"{_size(after - before)} more"
    return f"{counted(len(records), 'file')}: {_change(before, after)}, {saved}."


def _change(before: int, after: int) -> str:
    return f"{_size(before)} to {_size(after)} ({after / before - 1:+.0%})" if before else _size(after)


def _size(n_bytes: int) -> str:
    if n_bytes < 10_000:
        return counted(n_bytes, "byte")
    return f"{n_bytes / 1e3:.0f} kB" if n_bytes < 1e6 else f"{n_bytes / 1e6:,.1f} MB"
