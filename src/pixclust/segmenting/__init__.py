"""`segment`: classes of pixels."""
