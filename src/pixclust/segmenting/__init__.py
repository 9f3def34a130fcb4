"""The pipeline from image to labels, its models and its results."""
