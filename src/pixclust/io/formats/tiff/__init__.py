"""TIFF and its dialects: GeoTIFF, OME, ImageJ and MetaMorph."""
