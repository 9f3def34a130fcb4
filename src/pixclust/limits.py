"""Every limit past which pixclust refuses a job."""

#: A file that must be decoded whole may declare this many pixels, unless `max_pixels` says otherwise.
MAX_PIXELS = 1_000_000_000

#: The most classes that a model may have. Fitting time grows with the square of K.
MAX_CLASSES = 4096

#: `smooth` must be less than this many pixels. Its time grows with it.
MAX_SMOOTH = 256

#: The largest model file that is read, in bytes.
MAX_MODEL_BYTES = 256 << 20

#: The most colors in a palette that is extracted or loaded. The largest swatch books have about 2,400.
MAX_PALETTE_COLORS = 4096

#: The largest palette file that is not a picture: 1 kB for each color.
MAX_PALETTE_BYTES = 4 << 20

#: The largest picture of swatches, which holds a screenshot of the largest displays.
MAX_PALETTE_PIXELS = 36_000_000

#: The most colors in one search. Each is a pass over the index.
MAX_SEARCH_COLORS = 32

#: The most entries of a quantized picture, as GIF and indexed PNG hold no more.
MAX_COLORS = 256

#: The largest file that the explorer's page may send. Both the browser and the server hold it whole.
MAX_UPLOAD_BYTES = 256_000_000

#: The largest file that the notebook's widget may send. Jupyter drops the connection at a message of 10 MiB.
MAX_WIDGET_UPLOAD_BYTES = 10_000_000

#: The most pixels that the explorer draws at once, which is more than a 4K screen has.
MAX_SHOWN_PIXELS = 12_000_000
