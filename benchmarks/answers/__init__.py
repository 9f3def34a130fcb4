"""The areas that measure examples, objects and polygons."""
