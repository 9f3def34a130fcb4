"""The options that commands share, and the layout of their help. Nothing here imports NumPy."""

import inspect
import os
import re
from collections.abc import Callable
from itertools import pairwise
from typing import cast

import click

from pixclust.cli import messages

Function = Callable[..., None]
Decorator = Callable[[Function], Function]


class _Command(click.Command):
    """A command that obeys the `run_options`, and whose help has its options in sections, then examples."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """An option whose value may be left out, such as --theme, does not take an input for its value."""
        for parameter in self.params:
            if isinstance(choice := parameter.type, click.Choice) and _has_optional_value(parameter):
                for at, (flag, word) in enumerate(pairwise(args)):
                    if flag in parameter.opts and word not in choice.choices and _is_input(word):
                        args[at] = f"{flag}={cast(click.Option, parameter).flag_value}"
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        from pixclust.runtime.threads import using_threads

        messages.configure(ctx.params.pop("quiet", False), ctx.params.pop("as_json", False))
        with using_threads(ctx.params.pop("threads")):
            assert self.callback
            ctx.params |= _take_groups(self.callback, ctx.params)
            super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for title, records in sorted(sections.items(), key=lambda item: item[0] == "Options"):
            with formatter.section(title):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in (self.epilog or "").splitlines():
                formatter.write(f"  {line}\n")


def _has_optional_value(parameter: click.Parameter) -> bool:
    return isinstance(getattr(parameter, "flag_value", None), str)


def _is_input(word: str) -> bool:
    """Whether a word is standard input or a path, rather than a mistyped choice."""
    return not word.isalpha() or os.path.lexists(word)


def _take_groups(receiver: Callable[..., object], values: dict[str, object]) -> dict[str, object]:
    """Fill each parameter of `receiver` that is a type of `groups.py`, removing its flags from `values`."""
    groups = {}
    for name, group in inspect.get_annotations(receiver).items():
        if hasattr(group, "_fields"):
            flags = {field: values.pop(field) for field in group._fields if field in values}
            groups[name] = group(**flags, **_take_groups(group, values))
    return groups


def subcommand(*examples: str) -> Callable[[Function], click.Command]:
    """Make a function a command. Its docstring is its help, which ends with `examples`, a line each."""
    return click.command(cls=_Command, epilog="\n".join(examples), no_args_is_help=True)


def section(title: str, *options: Decorator) -> Decorator:
    """Several options as one decorator, under a heading in the help."""

    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
            vars(function)["__click_params__"][-1].section = title
        return function

    return decorate


def number(text: str) -> int | float:
    """A whole number if `text` is one, and otherwise a float."""
    try:
        return int(text)
    except ValueError:
        return float(text)


def numbers(text: str) -> tuple[int | float, ...]:
    """Such as "2,0.5,0.5"."""
    try:
        return tuple(number(part) for part in _items(text))
    except ValueError:
        raise ValueError(f"{text!r} is not a list of numbers, such as 2,0.5,0.5.") from None


def whole_numbers(text: str) -> tuple[int, ...]:
    """Such as "1,3,5-8"."""
    found: list[int] = []
    for part in _items(text):
        # Five digits cover every band and class, and keep a typing error from making a list of billions.
        if span := re.fullmatch(r"(\d{1,5})-(\d{1,5})", part):
            first, last = map(int, span.groups())
            step = 1 if first <= last else -1
            found += range(first, last + step, step)
        elif re.fullmatch(r"-?\d+", part):
            found.append(int(part))
        else:
            raise ValueError(f"{text!r} is not a list of whole numbers, such as 1,3,5-8.")
    return tuple(found)


def _bands(text: str) -> tuple[int | str, ...]:
    """Such as "1,3,5-8" or "B4,near infrared"."""
    found: list[int | str] = []
    for part in text.strip(" ,[]").split(","):
        is_name = any(letter.isalpha() for letter in part) or "." in part
        found += [part.strip()] if is_name else whole_numbers(part)
    return tuple(found)


def _items(text: str) -> list[str]:
    return re.split(r"\s*,\s*|\s+", text.strip(" ,()[]"))


def color_list(texts: tuple[str, ...]) -> list[str | tuple[int, ...]]:
    """Colors as they are typed: `red`, `255,0,0`, or several names and codes with commas between."""
    colors: list[str | tuple[int, ...]] = []
    for text in texts:
        if re.fullmatch(r"\d{1,3}( *, *\d{1,3}){3}", text):
            colors.append(whole_numbers(text))
        else:  # A share may follow three numbers.
            named = re.sub(r"^\d{1,3}( *, *\d{1,3}){2}(?=$|[:=])", r"rgb(\g<0>)", text)
            colors += re.split(r",(?![^(]*\))", named)
    return colors


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise ValueError(f"{text!r} is not a time, such as 75.5 (seconds) or 1:15.5.")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _channel_axis(text: str) -> int | str | None:
    if not re.fullmatch(r"auto|none|-?\d+", text := str(text).lower()):
        raise ValueError(f"{text!r} is not a number, none or auto.")
    if text == "none":
        return None
    return text if text == "auto" else int(text)


inputs = click.argument("inputs", metavar="IN...", nargs=-1, required=True)

output_options = section(
    "Output",
    click.option(
        "-o", "--output", metavar="OUT", help="A file, or - for stdout. For several inputs, a folder."
    ),
    click.option("--format", metavar="SUFFIX", help="The format of outputs that you do not name in full."),
    click.option("--overwrite", is_flag=True, help="Replace outputs that exist."),
    click.option("--in-place", is_flag=True, help="Replace each input by its result."),
)

legend_options = section(
    "Output",
    click.option(
        "--codes",
        "label_codes",
        metavar="LIST",
        help="The numbers to store, with 0 for what is left out: 10,20,30 or water=80,forest=10, "
        "or 1 to count from 1.",
    ),
    click.option(
        "--colors", "label_colors", metavar="LIST", help="The labels' colors: navy,tan,#228b22 or water=navy."
    ),
)

threads_option = click.option(
    "--threads", type=int, metavar="N", help="The most threads to use. Default: one a core."
)

#: `_Command` applies these itself, so a command's function does not receive them.
run_options = section(
    "Options",
    click.option("--json", "as_json", is_flag=True, help="Print results for programs, one object a line."),
    click.option("-q", "--quiet", is_flag=True, help="Print only errors and warnings, and --json."),
    threads_option,
)

reading_options = section(
    "Reading",
    click.option("--bands", type=_bands, metavar="LIST", help="The bands to use, such as 1,3,5-8 or B4,B8."),
    click.option(
        "--alpha/--no-alpha", default=None, help="Whether the last channel is opacity. Default: as stored."
    ),
    click.option("--page", type=int, metavar="N", help="The one page or frame to read, counting from 1."),
    click.option(
        "--stack",
        type=click.Choice(["bands", "z", "frames"]),
        help="Make one image of all the inputs, or of the pages of one.",
    ),
    click.option("--spacing", type=numbers, metavar="Z,Y,X", help="A pixel's size along each axis."),
    click.option(
        "--channel-axis",
        type=_channel_axis,
        default="auto",
        metavar="N|none",
        help="The axis of a .npy file that holds its bands.",
    ),
    click.option(
        "--max-pixels",
        type=click.IntRange(1),
        metavar="N",
        help="Decode files that declare up to this many pixels. Default: a billion.",
    ),
    click.option("--fps", type=float, metavar="N", help="The frames a second to take from a clip."),
    click.option("--start", type=_seconds, metavar="TIME", help="Where to start in a clip: 75.5 or 1:15.5."),
    click.option("--end", type=_seconds, metavar="TIME", help="Where to end in it."),
    click.option(
        "--width", type=int, metavar="N", help="Scale a picture or a clip to this many pixels across."
    ),
)

mask_options = section(
    "Leaving pixels out",
    click.option(
        "--mask",
        metavar="PATH",
        help="An image that is not 0 where pixels count, or a folder of them, by name.",
    ),
    click.option(
        "--mask-values",
        type=whole_numbers,
        metavar="LIST",
        help="Instead of 0, the mask's codes to leave out.",
    ),
    click.option(
        "--ignore",
        metavar="VALUE",
        help="A value (0), one for each band (0,0,255), a color (white, '#00ff00'), "
        "or 'border' for a plain background.",
    ),
    click.option(
        "--ignore-tolerance", type=float, metavar="X", help="How far each band may be from that value."
    ),
    click.option(
        "--keep-collar", is_flag=True, help="Count the zeros around a map that has no nodata value."
    ),
)

space_option = click.option(
    "--space",
    metavar="NAME",
    help="Where distance is measured: raw, lab, oklab, ycbcr, standard or chroma. "
    "Default: lab for color pictures, otherwise raw.",
)

exact_option = click.option(
    "--exact", is_flag=True, default=None, help="Fit on every pixel instead of a summary."
)

seed_option = click.option(
    "--seed", type=int, metavar="N", help="For the sample and random starts. Default: 0."
)

flatten_options = section(
    "Uneven light",
    click.option(
        "--flatten",
        is_flag=True,
        default=None,
        help="Take out light that changes smoothly across an image, and between images that share a model.",
    ),
    click.option(
        "--flatten-length", type=float, metavar="PX", help="Flatten light that changes over this length."
    ),
)

cleaning_options = section(
    "Removing speckle",
    click.option("--smooth", type=float, default=0, metavar="PX", help="Let neighbors this near vote."),
    click.option(
        "--min-region", type=int, default=0, metavar="PX", help="Join smaller regions to a neighbor."
    ),
)
