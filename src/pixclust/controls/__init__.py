"""What the explorer and the napari plugin share: the controls, and the library calls that they stand for."""
