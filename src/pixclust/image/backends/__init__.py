"""Where pixels and results are kept: in memory, in files or in Dask."""
