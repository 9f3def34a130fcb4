"""The stages of `Auto`."""
