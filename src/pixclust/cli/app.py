"""The table of commands, and the way from a command line to an exit status."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import click

from pixclust import __version__
from pixclust.cli import messages, shells
from pixclust.errors import OptionError

#: Each command's module is imported only when it runs, so its line in the help stands here.
COMMANDS = {
    "segment": "Sort pixels into classes by color or value.",
    "binarize": "Make black and white, by a threshold or as a scanned page.",
    "regions": "Cut into connected regions that follow objects.",
    "quantize": "Reduce pictures and animations to few colors, as small PNG or GIF files.",
    "palette": "Show or save the dominant colors.",
    "index": "Record the colors of the pictures in folders.",
    "search": "Find indexed pictures by an example or by colors.",
    "explore": "Try methods and settings on an image, in your browser.",
    "compile": "Compile ahead of time, for container images and cluster workers.",
}

FAILED, WRONG_USAGE = 1, 2
#: What a shell reports for a process that these signals ended.
INTERRUPTED, CLOSED_PIPE = 130, 141

#: The signals that ask a process to end: from `kill`, from a closed terminal, and Ctrl-Break on Windows.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]

#: Garbage is looked for only after this many new objects, as imports make many objects and no garbage.
GARBAGE_THRESHOLD = 200_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command {cmd_name!r}. The commands are {', '.join(COMMANDS)}.")
        command: click.Command = importlib.import_module(f"pixclust.cli.commands.{cmd_name}").command
        if ctx.resilient_parsing:  # A shell is asking for completions.
            shells.offer_paths(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Start with: pixclust segment photo.jpg\n\nFor options and examples: pixclust COMMAND --help",
)
@click.version_option(__version__, message="pixclust %(version)s")
def _pixclust() -> None:
    """Cluster the pixels of images, from icons to satellite scenes."""


def run(arguments: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status.

    click's own `main` would end Ctrl-C and a closed pipe with status 1.
    """
    try:
        with messages.reporting(), _pixclust.make_context("pixclust", list(arguments)) as context:
            _pixclust.invoke(context)
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except click.exceptions.NoArgsIsHelpError as ending:
        ending.show()
        return WRONG_USAGE
    except KeyboardInterrupt:
        with suppress(OSError):  # The terminal may be gone.
            messages.error("Interrupted.")
        return INTERRUPTED
    except Exception as error:
        if messages.is_closed_pipe(error):
            return CLOSED_PIPE
        with suppress(OSError):
            messages.error(messages.describe(error))
        return WRONG_USAGE if isinstance(error, OptionError | click.UsageError) else FAILED
    return FAILED if messages.has_failed() else 0


def main() -> NoReturn:
    """Run the process's command line, and exit."""
    if os.environ.get(shells.COMPLETION_VARIABLE):
        sys.exit(shells.complete(_pixclust))
    # OpenBLAS would start a spinning thread for each core, though no large matrix is ever multiplied here.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GARBAGE_THRESHOLD)
    for stop in STOP_SIGNALS:
        if signal.getsignal(stop) != signal.SIG_IGN:  # As nohup leaves SIGHUP.
            signal.signal(stop, _interrupt)
    status = INTERRUPTED
    with suppress(KeyboardInterrupt):
        status = run(shells.expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:])
    if status in (INTERRUPTED, CLOSED_PIPE):
        from pixclust.io.files.atomic import discard_drafts

        discard_drafts()
        os._exit(status)  # A normal exit would wait for the threads that are still at work.
    gc.freeze()  # Spares the exit a search of every module for garbage.
    sys.exit(status)


def _interrupt(*_: object) -> NoReturn:
    """Act as Ctrl-C does, once: a closing terminal and its shell each send SIGHUP."""
    for stop in STOP_SIGNALS:
        signal.signal(stop, lambda *_: None)
    raise KeyboardInterrupt
