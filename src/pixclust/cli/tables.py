"""--csv and --table-only, which every job has. Nothing here imports NumPy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

import click

from pixclust.cli.groups import Files, Tabling
from pixclust.cli.options import Decorator, section
from pixclust.errors import OptionError

if TYPE_CHECKING:
    from pixclust.cli.batches.job import Job
    from pixclust.io.files.atomic import Target


class Tabled(TypedDict, total=False):
    """What a record holds for --csv, and --json does not print. The header is for a table of no rows."""

    _rows: Sequence[Mapping[str, object]]
    _header: Sequence[str]


def tag_for(usual: str | None, tabling: Tabling, files: Files, **image_flags: object) -> str | None:
    """The `Batch`'s tag, which is None if no image is saved. Flags about that image are then refused."""
    from pixclust.cli.batches.guard import is_stdout

    if is_stdout(tabling.csv):
        raise OptionError("Only -o may be standard output. For figures that a program reads, use --json.")
    if not tabling.table_only:
        return usual
    flags = {"output": files.output, "format": files.format, "in_place": files.in_place, **image_flags}
    if given := [name.replace("_", "-") for name, value in flags.items() if value]:
        raise OptionError(f"--{given[0]} cannot apply: --table-only saves no image.")
    return None


def csv_option(contents: str) -> Decorator:
    return click.option("--csv", metavar="FILE", help=f"Save one table, with {contents}.")


def table_options(contents: str) -> Decorator:
    only = click.option("--table-only", is_flag=True, help="Save no image: only print, and save any --csv.")
    return section("Output", csv_option(contents), only)


def save(target: "Target | None", records: Mapping["Job", Tabled]) -> None:
    """Write the rows of every input that succeeded, if --csv asked for them."""
    if target and records:
        from pixclust.results.tables import write_rows

        rows = [{"input": job.name, **row} for job, record in records.items() for row in record["_rows"]]
        header = [name for record in records.values() for name in record.get("_header", ())]
        write_rows(target, rows, ["input", *header])
