"""What `pixclust palette` does with its options."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NotRequired

import numpy as np

from pixclust.cli import messages, tables
from pixclust.cli.batches.batch import Batch, are_several
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.job import Job
from pixclust.cli.batches.naming import is_plainly_a_folder
from pixclust.cli.fitting import fit_arguments, label_arguments
from pixclust.cli.groups import Files, Fitting, Labeling, Tabling
from pixclust.cli.tables import Tabled
from pixclust.cli.text import Swatch, counted, outcome, percent, table
from pixclust.errors import OptionError
from pixclust.io.files.atomic import Target
from pixclust.palettes.dominant import palette
from pixclust.palettes.palette import Palette
from pixclust.palettes.theme import ROLES, Scheme
from pixclust.palettes.usage import usage_rows
from pixclust.palettes.writing import palette_format
from pixclust.pipeline.pictures import open_picture
from pixclust.results.rows import Row

#: `usage_rows`, with every argument but the palette, the pictures and their masks.
Measure = Callable[..., list[list[Row]]]


class PaletteRecord(Tabled):
    """What --json prints about one palette."""

    colors: np.ndarray
    hex: Sequence[str]
    shares: np.ndarray
    names: Sequence[str]
    theme: NotRequired[dict[str, str]]
    contrast: NotRequired[dict[str, float]]


def find_palettes(
    files: Files,
    fitting: Fitting,
    labeling: Labeling,
    tabling: Tabling,
    colors: int,
    each: bool,
    scheme: Scheme | None,
) -> None:
    """Carry out the command."""
    _, fit = fit_arguments(fitting)
    ignore = label_arguments(labeling)["ignore"]
    find = partial(palette, colors=colors, ignore=ignore, **fit)
    measure = partial(usage_rows, space=fit["space"], ignore=ignore)
    output, several = files.output, are_several(files)
    if output is None and files.format:
        raise OptionError("--format cannot apply without -o. For standard output, pass -o -.")
    to_folder = output is not None and _means_folder(output, several)
    if each and several and output is not None and not to_folder:
        raise OptionError(f"--each makes several palettes, so {output} must be a folder.")
    if output and to_folder:
        files = files._replace(format=palette_format(output, files.format or "gpl"))
    batch = Batch(tables.tag_for("palette" if to_folder else None, tabling, files), files)
    csv = batch.claim(tabling.csv)
    if to_folder or (each and several):
        work = partial(_for_each, find, measure if csv else None, scheme)
        tables.save(csv, batch.run(work, lambda job, record: _show(job.name, job.saved_as, record)))
    else:
        _for_all(batch, find, measure, csv, scheme)


def _means_folder(output: str, several: bool) -> bool:
    return is_plainly_a_folder(output) or (several and not is_stdout(output) and not Path(output).suffix)


def _for_each(
    find: Callable[..., Palette], measure: Measure | None, scheme: Scheme | None, job: Job
) -> PaletteRecord:
    target = job.output(f".{job.format}") if job.naming.tag else None
    image = job.read()
    mask = job.mask(image)
    found = find(image, mask=mask)
    shown, record = _result(found, scheme)
    if measure:
        [record["_rows"]] = measure(found, [open_picture(image)], [mask])
    if target:
        shown.save(target, job.format)
    return record


def _for_all(
    batch: Batch, find: Callable[..., Palette], measure: Measure, csv: Target | None, scheme: Scheme | None
) -> None:
    output = batch.naming.output
    target = batch.claim(output)
    format = palette_format(target, batch.naming.format) if target else None
    images = batch.read_all()
    usable = dict(batch.map(lambda job: (open_picture(images[job]), job.mask(images[job]))))
    if not usable:
        return
    pictures, masks = zip(*usable.values(), strict=True)
    found = find(pictures, mask=masks)
    if csv:
        parts = zip(usable, measure(found, pictures, masks), strict=True)
        tables.save(csv, {job: Tabled(_rows=rows) for job, rows in parts})
    shown, record = _result(found, scheme)
    if target:
        shown.save(target, format)
    names = [job.name for job in usable]
    source = {"inputs": names} if batch.several else {"input": names[0]}
    if not is_stdout(output):
        saved = {"output": output} if output else {}
        name = counted(len(names), "image") if batch.several else names[0]
        messages.records([{**source, **saved, **record}], lambda: _show(name, output, record))


def _result(found: Palette, scheme: Scheme | None) -> tuple[Palette, PaletteRecord]:
    """What to save, which is the theme if one is asked for, and what to print."""
    assert found.shares is not None  # Only a palette from a file may lack them.
    record = PaletteRecord(colors=found.colors, hex=found.hex, shares=found.shares, names=found.names)
    if scheme is None:
        return found, record
    theme = found.theme(scheme)
    record["theme"], record["contrast"] = dict(zip(ROLES, theme.hex, strict=True)), theme.contrast
    return theme, record


def _show(source: str, output: str | None, record: PaletteRecord) -> str:
    if "theme" in record:
        ratios = {role: f"{ratio:.1f}" for role, ratio in record["contrast"].items()}
        roles = [(Swatch(code), role, ratios.get(role, "")) for role, code in record["theme"].items()]
        return f"{outcome(source, output, 'a theme')}\n{table(['color', 'role', '>contrast'], roles)}"
    headline = outcome(source, output, counted(len(record["hex"]), "color"))
    rows = zip(map(Swatch, record["hex"]), map(percent, record["shares"]), record["names"], strict=True)
    return f"{headline}\n{table(['color', '>share', 'name'], rows)}"
