"""From pixels to weighted points."""
