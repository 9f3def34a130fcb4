"""A module for each subcommand, which defines `command`. Longer work is in a module beside it."""
