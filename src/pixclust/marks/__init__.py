"""Pixels whose classes are known, as examples to learn from or as the truth to score against."""
