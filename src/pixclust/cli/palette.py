"""`pixclust palette`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pixclust.cli import options, settings
from pixclust.cli.options import section
from pixclust.cli.text import Swatch, counted, plain, table
from pixclust.errors import OptionError

if TYPE_CHECKING:
    from pixclust.cli.batch import Batch, Job, Record
    from pixclust.quantizing.palette import Palette


@options.subcommand(
    "pixclust palette photo.jpg                          # shows six colors",
    "pixclust palette photo.jpg --colors 12 -o photo.gpl",
    "pixclust palette product.jpg --colors 3 --ignore border --json",
    "pixclust palette holiday/ -o holiday.ase            # one palette for all",
    "pixclust palette covers/ -o themes/ --format css    # one for each",
)
@options.inputs
@section(
    "Colors",
    click.option("--colors", type=int, metavar="N", help="How many colors. Default: 6."),
    click.option("--each", is_flag=True, help="Find a palette for each input, as -o FOLDER does."),
    click.option("--method", metavar="NAME", help="How to fit: kmeans (the default), gmm or fcm."),
    options.space_option,
    click.option("--exact", is_flag=True, default=None, help="Fit on every pixel instead of a summary."),
    options.seed_option,
)
@section(
    "Output",
    click.option(
        "-o", "--output", metavar="OUT", help="A .gpl, .ase, .json, .css, .hex or .png file, a folder, or -."
    ),
    click.option("--format", metavar="SUFFIX", help="For a folder (default: gpl) or - (default: hex)."),
    click.option("--overwrite", is_flag=True, help="Replace outputs that exist."),
)
@options.mask_options
@options.reading_options
@options.run_options
def command(
    colors: int | None,
    each: bool,
    method: str | None,
    space: str | None,
    exact: bool | None,
    seed: int | None,
    ignore: str | None,
    ignore_tolerance: float | None,
    **shared: Any,
) -> None:
    """Show or save the dominant colors of images, largest share first.

    IN is files, folders, or - for standard input. Several images give one palette for all of them, unless
    you pass --each or OUT is a folder.
    """
    from pixclust.cli.batch import Batch
    from pixclust.cluster.registry import method_type

    fitting = options.given(
        colors=colors,
        method=method and settings.configured(method, method_type, {}),
        space=space,
        exact=exact,
        seed=seed,
        ignore=options.ignore_of(ignore, ignore_tolerance),
    )
    to_folder = _is_folder(shared["output"], shared["inputs"])
    batch = Batch("palette" if to_folder else None, **shared)
    _check_output(batch, each, to_folder)
    (_for_each if to_folder or (each and batch.several) else _for_all)(batch, fitting)


def _is_folder(output: str | None, inputs: tuple[str, ...]) -> bool:
    from pixclust.cli.outputs import is_stdout

    if output is None or is_stdout(output):
        return False
    several = len(inputs) > 1 or Path(inputs[0]).is_dir()
    return output.endswith(("/", "\\")) or Path(output).is_dir() or (several and not Path(output).suffix)


def _check_output(batch: "Batch", each: bool, to_folder: bool) -> None:
    from pixclust.cli.outputs import is_stdout
    from pixclust.quantizing.palette_writing import PALETTE_FORMATS, palette_format

    if batch.output is None:
        if batch.format:
            raise OptionError("--format cannot apply without -o. For standard output, pass -o -.")
        return
    if each and batch.several and not to_folder:
        raise OptionError(f"--each makes several palettes, so {batch.output} must be a folder.")
    if is_stdout(batch.output) and batch.as_json:
        raise OptionError("--json and the palette cannot share standard output. Name a file with -o.")
    suffix = "" if to_folder else Path(batch.output).suffix.lower().lstrip(".")
    if batch.format and suffix in PALETTE_FORMATS and suffix != batch.format:
        raise OptionError(f"--format {batch.format} contradicts the name {batch.output}.")
    default = "gpl" if to_folder else "hex" if is_stdout(batch.output) else None
    batch.format = palette_format(batch.output, batch.format or default)


def _for_each(batch: "Batch", fitting: dict[str, Any]) -> None:
    from pixclust.quantizing.dominant import palette

    def work(job: "Job") -> "Record":
        target = job.output(f".{job.format}") if batch.output else None
        image = job.read()
        found = palette(image, mask=job.mask(image), **fitting)
        if target:
            found.save(target, job.format)
        return _record(found)

    batch.run(work, _show)


def _for_all(batch: "Batch", fitting: dict[str, Any]) -> None:
    from pixclust.cli.outputs import is_stdout
    from pixclust.quantizing.dominant import palette
    from pixclust.quantizing.pictures import open_picture

    target = batch.claim(batch.output)
    images = batch.read_all()
    usable = dict(batch.map(lambda job: (open_picture(images[job]), job.mask(images[job]))))
    if not usable:
        return
    pictures, masks = zip(*usable.values(), strict=True)
    found = palette(pictures, mask=masks, **fitting)
    if target:
        found.save(target, batch.format)
    names = [job.name for job in usable]
    source = {"inputs": names} if batch.several else {"input": names[0]}
    if not is_stdout(batch.output):
        batch.print({**source, **options.given(output=batch.output), **_record(found)}, _show)


def _record(found: "Palette") -> "Record":
    return {"colors": found.colors, "hex": found.hex, "shares": found.shares, "names": found.names}


def _show(record: "Record") -> str:
    source = record.get("input") or counted(len(record["inputs"]), "image")
    saved = f" -> {record['output']}" if "output" in record else ""
    shares = [f"{share:.1%}" if share >= 0.001 else "<0.1%" for share in record["shares"]]
    rows = zip(map(Swatch, record["colors"]), shares, record["names"], strict=True)
    headline = plain(f"{source}{saved}: {counted(len(shares), 'color')}")
    return f"{headline}\n{table(['color', '>share', 'nearest name'], rows)}"
