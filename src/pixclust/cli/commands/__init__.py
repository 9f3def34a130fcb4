"""One module for each subcommand, which names it `command`, and what carries it out."""
