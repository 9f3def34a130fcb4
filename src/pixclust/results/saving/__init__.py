"""Saving the labels of any result: as a raster or as polygons, with the user's own codes and colors."""
