"""What is read through GDAL: maps, satellite scenes, and the sidecars of pictures."""
