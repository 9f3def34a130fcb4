"""Meeting a number of bytes."""
