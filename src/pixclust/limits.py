"""Every limit past which pixclust refuses a job."""

#: A file that must be decoded whole may declare this many pixels, unless `max_pixels` says otherwise.
MAX_PIXELS = 1_000_000_000

#: Labels are at most 16 bits wide, and the largest value marks nodata.
MAX_CLASSES = 65_535
