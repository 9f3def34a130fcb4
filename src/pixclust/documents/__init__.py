"""Finding the ink on a page, with a small convolutional network."""
