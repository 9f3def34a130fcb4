"""`pixclust compile`."""

import click

from pixclust.cli import messages, options
from pixclust.errors import FileError, OptionError


@options.subcommand(
    "pixclust compile",
    "pixclust compile segment quantize",
    "NUMBA_CACHE_DIR=/opt/kernels pixclust compile   # for all users who set the same variable",
)
@click.argument("jobs", nargs=-1, metavar="[JOB]...")
@options.run_options
def command(jobs: tuple[str, ...]) -> None:
    """Compile ahead of time, for container images and cluster workers.

    Runs each JOB (segment, binarize, objects, regions, quantize, palette, search; by default all) on small
    images of the usual types. Rarer types and options still compile when they are first used.

    The code is for this processor. If others will run it, set NUMBA_CPU_NAME (such as x86-64-v3) to the same
    value here and there.
    """
    from pixclust.cli.commands.compile_jobs import JOBS, run_jobs
    from pixclust.runtime.compiler.cache import folder
    from pixclust.runtime.kernel import INTERPRETED, can_keep_kernels

    if unknown := [job for job in jobs if job not in JOBS]:
        raise OptionError(f"There is no job {unknown[0]!r}. The jobs are {', '.join(JOBS)}.")
    if INTERPRETED:
        raise OptionError("Nothing is compiled while NUMBA_DISABLE_JIT=1. Unset it.")
    if not can_keep_kernels():
        raise FileError(f"Cannot keep compiled code in {folder()}. Set NUMBA_CACHE_DIR to a folder of yours.")
    count = run_jobs(jobs or list(JOBS))
    text = f"Compiled {count} new kernels. The cache is {folder()}"
    messages.records([{"compiled": count, "cache": str(folder())}], lambda: text)


# Unlike the other commands, this one has work to do without arguments.
command.no_args_is_help = False
