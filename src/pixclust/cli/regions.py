"""Regions and objects in the command: their record, and --objects. Nothing here imports NumPy."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from pixclust.cli.groups import Counting, Tabling
from pixclust.cli.options import section, whole_numbers
from pixclust.cli.tables import Tabled
from pixclust.errors import OptionError

if TYPE_CHECKING:
    import numpy as np

    from pixclust.results.regions import Regions
    from pixclust.results.segmentation import Segmentation


class RegionRecord(Tabled):
    """What --json prints about the regions or objects of one image."""

    count: int
    pixels: "np.ndarray"
    means: "np.ndarray"


def region_record(found: "Regions", tabling: Tabling) -> RegionRecord:
    record: RegionRecord = {"count": found.count, "pixels": found.sizes, "means": found.means}
    if tabling.csv:
        from pixclust.results.rows import rows_of

        columns = found.columns()
        record["_rows"], record["_header"] = rows_of(columns, None), list(columns)
    return record


object_options = section(
    "Objects",
    click.option(
        "--objects",
        multiple=True,
        metavar="CLASSES",
        help="Save and measure the connected things of these classes, such as 1, 2-4 or a name. Repeatable.",
    ),
    click.option("--split", is_flag=True, help="Separate objects that touch."),
    click.option(
        "--min-size",
        type=click.IntRange(0),
        metavar="PX",
        help="Drop smaller objects. Default: those far smaller than the typical one.",
    ),
    click.option("--keep-holes", is_flag=True, help="Do not fill the holes in objects."),
    click.option(
        "--outline", is_flag=True, help="Save the picture with the objects' outlines, to check them."
    ),
)


def check_counting(counting: Counting, render: bool) -> None:
    check_one_picture(render, counting.outline)
    flags = {
        "split": counting.split,
        "min-size": counting.min_size is not None,
        "keep-holes": counting.keep_holes,
        "outline": counting.outline,
    }
    if not counting.objects and (given := [name for name, value in flags.items() if value]):
        raise OptionError(f"--{given[0]} cannot apply without --objects.")


def check_one_picture(render: bool, outline: bool) -> None:
    if render and outline:
        raise OptionError("--render and --outline are two different pictures. Choose one.")


def objects_of(result: "Segmentation", counting: Counting) -> "Regions":
    classes = [each for text in counting.objects for each in classes_named(text, result.names or ())]
    return result.objects(
        classes, split=counting.split, min_size=counting.min_size, fill_holes=not counting.keep_holes
    )


def classes_named(text: str, names: tuple[str, ...]) -> tuple[int | str, ...]:
    """Names come first, even if they look like numbers or a list, as the codes of examples do."""
    if text in names:
        return (text,)
    with suppress(ValueError):
        numbers = whole_numbers(text)
        return tuple(map(str, numbers)) if set(map(str, numbers)) <= set(names) else numbers
    return tuple(part.strip() for part in text.split(","))
