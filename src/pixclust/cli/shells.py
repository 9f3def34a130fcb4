"""What differs between shells: wildcards, which those of Windows leave to the program, and completion."""

import os
from collections.abc import Sequence

import click

#: A shell sets this variable to ask for completions. click derives its name from the program's.
COMPLETION_VARIABLE = "_PIXCLUST_COMPLETE"

#: What the help calls the arguments and options that name a file or a folder.
_PATHS = ("IN", "DIR", "IMAGE", "OUT", "FILE", "PATH")


def expanded(arguments: Sequence[str]) -> list[str]:
    """The arguments with `~`, `*` and `?` expanded. A pattern that matches nothing stays as it is.

    click's own expansion would take the file `a[1].png` for `a1.png`, and replace `$NAME` in any text.
    """
    import glob

    found = []
    for argument in map(os.path.expanduser, arguments):
        is_pattern = "*" in argument or "?" in argument  # Windows allows neither in a name.
        pattern = argument.replace("[", "[[]")
        matches = glob.glob(pattern, recursive=True) if is_pattern else []  # noqa: PTH207  It may be absolute.
        found += sorted(matches) or [argument]
    return found


def offer_paths(command: click.Command) -> None:
    """Have the shell complete the names of files wherever `command` takes one."""
    for parameter in command.params:
        if (parameter.metavar or "").strip("[].") in _PATHS:
            parameter.type = click.Path()


def complete(commands: click.Group) -> int:
    """Answer the shell's request, and return the exit status."""
    from click.shell_completion import shell_complete

    return shell_complete(commands, {}, "pixclust", COMPLETION_VARIABLE, os.environ[COMPLETION_VARIABLE])
