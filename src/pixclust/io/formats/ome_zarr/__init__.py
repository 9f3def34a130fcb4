"""OME-Zarr 0.4 and 0.5, through the zarr library."""
