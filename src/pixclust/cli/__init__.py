"""The `pixclust` command. Each subcommand is a module of `commands`."""

from pixclust.cli.app import main, run

__all__ = ["main", "run"]
