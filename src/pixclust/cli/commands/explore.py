"""`pixclust explore`."""

from contextlib import suppress

import click

from pixclust.cli import messages, options
from pixclust.cli.groups import Reading
from pixclust.errors import OptionError, require


@options.subcommand(
    "pixclust explore photo.jpg",
    "pixclust explore                                    # then drop a file on the page",
    "pixclust explore scene.tif --bands 4,3,2",
    "pixclust explore photo.jpg --port 8000 --no-browser # for ssh -L 8000:127.0.0.1:8000",
)
@click.argument("inputs", metavar="[IN]", nargs=-1)
@options.reading_options
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.threads_option
def command(inputs: tuple[str, ...], port: int, no_browser: bool, reading: Reading) -> None:
    """Try methods and settings on an image, in your browser.

    The page is served to this machine only, at the address that is printed. Ctrl-C stops it.
    """
    given = {
        name: value for name, value in reading._asdict().items() if value != Reading._field_defaults[name]
    }
    if given and not inputs:
        raise OptionError(f"--{next(iter(given)).replace('_', '-')} cannot apply without an input.")
    if len(inputs) > 1 and reading.stack is None:
        raise OptionError("The explorer shows one image. Name one, or join them with --stack.")
    for module in ("starlette", "uvicorn"):
        require(module, "explore", "pixclust explore")
    from pixclust.cli.batches.inputs import PIPE, piped
    from pixclust.controls.code import Origin
    from pixclust.controls.reports import noting
    from pixclust.explorer.launching import open_browser
    from pixclust.explorer.opened import Opened
    from pixclust.explorer.server import Server
    from pixclust.explorer.source import Source

    opened = None
    with noting() as notes:
        if inputs:
            source = list(inputs) if len(inputs) > 1 else inputs[0]
            opened = Opened.of(Source(piped() if source == PIPE else source), Origin(inputs, given))
    with Server(opened, port, notes) as server, suppress(KeyboardInterrupt):
        messages.result(server.url)
        messages.note("The explorer is at that address. Press Ctrl-C to stop it.")
        if not no_browser:
            open_browser(server.url, server.visited)
        server.wait()


command.no_args_is_help = False
