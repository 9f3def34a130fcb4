"""What `pixclust quantize` does with its options."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from pixclust.cli import messages
from pixclust.cli.batches.batch import Batch
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.options import color_list, given
from pixclust.cli.text import Record, counted, outcome, plain
from pixclust.color.names import hex_code
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image
from pixclust.io.color.gamut import in_gamut, widest
from pixclust.io.files.atomic import Target, is_stream
from pixclust.io.files.suffixes import format_of
from pixclust.quantizing.options import Options
from pixclust.quantizing.planning import Plan
from pixclust.quantizing.quantize import opened_for, prepared, quantize_one, shared_plan
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import FORMATS, WITH_PROFILE, Encoding, TooLargeError, holds_exactly
from pixclust.quantizing.survey import Survey, merge_surveys, survey_image


def quantize_files(
    *,
    quality: tuple[float | None, float] | None,
    shared_palette: bool,
    skip_if_larger: bool,
    matte: str | None,
    level: int | None,
    duration: tuple[float, ...] | None,
    plays: int | None,
    **options: Any,
) -> None:
    """Carry out the command."""
    palette_file = options["palette"]
    least, aim = quality or (None, None)
    wanted = _take_wanted(options, aim)
    if least is not None:
        wanted = replace(wanted, insists=False)
    encoding: dict[str, Any] = {"matte": matte and color_list((matte,)), "level": level}
    timing = {"duration": _one_or_all(duration), "plays": plays}

    def suffix_of(name: str) -> str:
        is_gif = name.lower().endswith(".gif") or options["stack"] == "frames"
        return f".{options['format'] or ('gif' if is_gif else 'png')}"

    def work(job: Job) -> Record:
        target, format = _claim(job, suffix_of(job.name), encoding)
        if plan:
            result = Quantized.of(_in_profile(job, wanted, plan.profile), plan)
        else:
            result = quantize_one(_open(job, wanted, format not in WITH_PROFILE), wanted, job.source)
        if least is not None and result.quality < least:
            raise DataError(f"{job.name} reaches only quality {int(result.quality)}, so it was not saved.")
        return _save(job, result, target, skip_if_larger, format=format, **encoding, **timing)

    batch = Batch("quantized", also=(palette_file, "the palette"), suffix_of=suffix_of, **options)
    if skip_if_larger and is_stdout(batch.naming.output):
        raise OptionError("--skip-if-larger cannot apply to standard output, whose reader expects a picture.")
    plan = _shared_plan(batch, wanted) if shared_palette else None
    records = batch.run(work, _show)
    if len(records) > 1:
        messages.note(_total(records))


def _take_wanted(options: dict[str, Any], quality: float | None) -> Options:
    """Remove from the command's options those that say which colors to use."""
    asked = {name: options.pop(name) for name in ("palette", "space", "dither", "strength", "stretch")}
    bits, keep = _one_or_all(options.pop("bits")), color_list(options.pop("keep"))
    return Options.of(options.pop("colors"), **given(quality=quality, bits=bits, keep=keep, **asked))


def _one_or_all(values: tuple[Any, ...] | None) -> Any:
    return values[0] if values and len(values) == 1 else values


def _claim(job: Job, suffix: str, encoding: dict[str, Any]) -> tuple[Target, str]:
    """The job's output, and its format."""
    if job.naming.keeps_names and format_of(Path(job.name).suffix) not in FORMATS:
        raise DataError(
            f"{job.name} cannot be replaced in place, as its format has no palette. Name an output."
        )
    target = job.output(suffix)
    is_nameless = is_stream(target) and not Path(str(job.saved_as)).suffix
    return target, Encoding.of(target, suffix if is_nameless else job.format, **encoding).format


def _open(job: Job, wanted: Options, srgb: bool = False) -> Image:
    return prepared([opened_for(job.read(), wanted, srgb=srgb)], wanted)[0]


def _in_profile(job: Job, wanted: Options, profile: bytes | None) -> Image:
    return in_gamut(_open(job, wanted), profile)


def _shared_plan(batch: Batch, wanted: Options) -> Plan | None:
    """One palette in the widest gamut. Only if the inputs' gamuts differ are they surveyed twice."""
    n_images = len(batch.jobs)
    profiles: set[bytes | None] = set()

    def survey_as_stored(job: Job) -> Survey:
        image = _open(job, wanted)
        profiles.add(image.profile)
        return survey_image(image, n_images)

    surveys = (survey for _, survey in batch.map(survey_as_stored))
    if (first := next(surveys, None)) is None:
        return None
    merged, profile = merge_surveys(chain([first], surveys)), widest(profiles)
    if len(profiles) <= 1:
        return shared_plan([merged], wanted, profile)
    again = batch.map(lambda job: survey_image(_in_profile(job, wanted, profile), n_images))
    return shared_plan((survey for _, survey in again), wanted, profile)


def _save(job: Job, result: Quantized, target: Target, only_smaller: bool, **saving: Any) -> Record:
    before = _bytes_of(job.source)
    try:
        after = result.save(target, max_bytes=before - 1 if only_smaller else None, **saving)
    except TooLargeError:
        job.saved_as, after = None, before
    return {
        "colors": len(result.palette),
        "quality": round(result.quality, 1),
        "lossless": result.quality == 100 and holds_exactly(saving["format"], result.palette, result.profile),
        "input_bytes": before,
        "output_bytes": after,
        "palette": list(map(hex_code, result.palette.tolist())),
    }


def _bytes_of(source: bytes | str | list[str]) -> int:
    if isinstance(source, list):
        return sum(map(_bytes_of, source))
    return len(source) if isinstance(source, bytes) else Path(source).stat().st_size


def _show(record: Record) -> str:
    if record["output"] is None:
        return plain(f"{record['input']}: skipped, as the result is no smaller")
    quality = "lossless" if record["lossless"] else f"quality {int(record['quality'])}"
    sizes = _change(record["input_bytes"], record["output_bytes"])
    return outcome(record, f"{counted(record['colors'], 'color')}, {quality}, {sizes}")


def _total(records: list[Record]) -> str:
    before, after = (sum(record[key] for record in records) for key in ("input_bytes", "output_bytes"))
    saved = f"{_size(before - after)} saved" if after <= before else f"{_size(after - before)} more"
    return f"{counted(len(records), 'file')}: {_change(before, after)}, {saved}."


def _change(before: int, after: int) -> str:
    return f"{_size(before)} to {_size(after)} ({after / before - 1:+.0%})" if before else _size(after)


def _size(n_bytes: int) -> str:
    if n_bytes < 10_000:
        return counted(n_bytes, "byte")
    return f"{n_bytes / 1e3:.0f} kB" if n_bytes < 1e6 else f"{n_bytes / 1e6:,.1f} MB"
