"""The `pixclust` command. Each subcommand is one module of this package, which names it `command`."""

from pixclust.cli.app import main, run

__all__ = ["main", "run"]
