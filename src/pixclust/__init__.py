"""Cluster the pixels of an image."""

from pixclust.errors import PixclustError, PixclustWarning

__version__ = "0.1.0"
__all__ = ["PixclustError", "PixclustWarning"]
