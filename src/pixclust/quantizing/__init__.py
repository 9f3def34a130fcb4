"""Fewer colors: palettes, dithering and their files."""
