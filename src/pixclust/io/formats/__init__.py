"""The readers and writers of image formats. `table` lists them."""
