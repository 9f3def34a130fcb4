"""What `pixclust palette` does with its options."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np

from pixclust.cli import messages
from pixclust.cli.batches.batch import Batch, are_several
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.batches.naming import is_plainly_a_folder
from pixclust.cli.fitting import fit_arguments, label_arguments
from pixclust.cli.groups import Files, Fitting, Labeling
from pixclust.cli.text import Swatch, counted, outcome, percent, table
from pixclust.errors import OptionError
from pixclust.palettes.dominant import palette
from pixclust.palettes.palette import Palette
from pixclust.palettes.writing import palette_format
from pixclust.pipeline.pictures import open_picture


class PaletteRecord(TypedDict):
    """What --json prints about one palette."""

    colors: np.ndarray
    hex: Sequence[str]
    shares: np.ndarray
    names: Sequence[str]


def find_palettes(files: Files, fitting: Fitting, labeling: Labeling, colors: int, each: bool) -> None:
    """Carry out the command."""
    _, fit = fit_arguments(fitting)
    find = partial(palette, colors=colors, ignore=label_arguments(labeling)["ignore"], **fit)
    output, several = files.output, are_several(files)
    if output is None and files.format:
        raise OptionError("--format cannot apply without -o. For standard output, pass -o -.")
    to_folder = output is not None and _means_folder(output, several)
    if each and several and output is not None and not to_folder:
        raise OptionError(f"--each makes several palettes, so {output} must be a folder.")
    if output and to_folder:
        files = files._replace(format=palette_format(output, files.format or "gpl"))
    batch = Batch("palette" if to_folder else None, files)
    if to_folder or (each and several):
        _for_each(batch, find)
    else:
        _for_all(batch, find)


def _means_folder(output: str, several: bool) -> bool:
    return is_plainly_a_folder(output) or (several and not is_stdout(output) and not Path(output).suffix)


def _for_each(batch: Batch, find: Callable[..., Palette]) -> None:
    def work(job: Job) -> PaletteRecord:
        target = job.output(f".{job.format}") if batch.naming.tag else None
        image = job.read()
        found = find(image, mask=job.mask(image))
        if target:
            found.save(target, job.format)
        return _record(found)

    batch.run(work, lambda job, record: _show(job.name, job.saved_as, record))


def _for_all(batch: Batch, find: Callable[..., Palette]) -> None:
    output = batch.naming.output
    target = batch.claim(output)
    format = palette_format(target, batch.naming.format) if target else None
    images = batch.read_all()
    usable = dict(batch.map(lambda job: (open_picture(images[job]), job.mask(images[job]))))
    if not usable:
        return
    pictures, masks = zip(*usable.values(), strict=True)
    found = find(pictures, mask=masks)
    if target:
        found.save(target, format)
    names = [job.name for job in usable]
    source = {"inputs": names} if batch.several else {"input": names[0]}
    if not is_stdout(output):
        record, saved = _record(found), {"output": output} if output else {}
        name = counted(len(names), "image") if batch.several else names[0]
        messages.records([{**source, **saved, **record}], lambda: _show(name, output, record))


def _record(found: Palette) -> PaletteRecord:
    assert found.shares is not None  # Only a palette from a file may lack them.
    return {"colors": found.colors, "hex": found.hex, "shares": found.shares, "names": found.names}


def _show(source: str, output: str | None, record: PaletteRecord) -> str:
    headline = outcome(source, output, counted(len(record["hex"]), "color"))
    rows = zip(map(Swatch, record["hex"]), map(percent, record["shares"]), record["names"], strict=True)
    return f"{headline}\n{table(['color', '>share', 'nearest name'], rows)}"
