"""The image type and its blocks; one reader and writer per format."""
