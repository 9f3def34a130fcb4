"""What `pixclust palette` does with its options."""

from pathlib import Path
from typing import Any

from pixclust.cli import messages
from pixclust.cli.batches.batch import Batch, are_several
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.batches.naming import is_plainly_a_folder
from pixclust.cli.fitting import take_fitting, take_labeling
from pixclust.cli.options import given
from pixclust.cli.text import Record, Swatch, counted, outcome, percent, table
from pixclust.errors import OptionError
from pixclust.palettes.dominant import palette
from pixclust.palettes.palette import Palette
from pixclust.palettes.writing import palette_format
from pixclust.pipeline.pictures import open_picture


def find_palettes(*, colors: int | None, each: bool, **options: Any) -> None:
    """Carry out the command."""
    chosen = given(colors=colors) | take_fitting(options) | take_labeling(options)
    output, several = options["output"], are_several(options["inputs"], options["stack"])
    if output is None and options["format"]:
        raise OptionError("--format cannot apply without -o. For standard output, pass -o -.")
    to_folder = output is not None and _means_folder(output, several)
    if each and several and output is not None and not to_folder:
        raise OptionError(f"--each makes several palettes, so {output} must be a folder.")
    if to_folder:
        options["format"] = palette_format(output, options["format"] or "gpl")
    batch = Batch("palette" if to_folder else None, **options)
    if to_folder or (each and several):
        _for_each(batch, chosen)
    else:
        _for_all(batch, chosen)


def _means_folder(output: str, several: bool) -> bool:
    return is_plainly_a_folder(output) or (several and not is_stdout(output) and not Path(output).suffix)


def _for_each(batch: Batch, chosen: dict[str, Any]) -> None:
    def work(job: Job) -> Record:
        target = job.output(f".{job.format}") if batch.naming.tag else None
        image = job.read()
        found = palette(image, mask=job.mask(image), **chosen)
        if target:
            found.save(target, job.format)
        return _record(found)

    batch.run(work, _show)


def _for_all(batch: Batch, chosen: dict[str, Any]) -> None:
    output = batch.naming.output
    target = batch.claim(output)
    format = palette_format(target, batch.naming.format) if target else None
    images = batch.read_all()
    usable = dict(batch.map(lambda job: (open_picture(images[job]), job.mask(images[job]))))
    if not usable:
        return
    pictures, masks = zip(*usable.values(), strict=True)
    found = palette(pictures, mask=masks, **chosen)
    if target:
        found.save(target, format)
    names = [job.name for job in usable]
    source = {"inputs": names} if batch.several else {"input": names[0]}
    if not is_stdout(output):
        messages.record({**source, **given(output=output), **_record(found)}, _show)


def _record(found: Palette) -> Record:
    return {"colors": found.colors, "hex": found.hex, "shares": found.shares, "names": found.names}


def _show(record: Record) -> str:
    source = record.get("input") or counted(len(record["inputs"]), "image")
    headline = outcome(record | {"input": source}, counted(len(record["hex"]), "color"))
    rows = zip(map(Swatch, record["hex"]), map(percent, record["shares"]), record["names"], strict=True)
    return f"{headline}\n{table(['color', '>share', 'nearest name'], rows)}"
