"""The inner loops of the methods."""
