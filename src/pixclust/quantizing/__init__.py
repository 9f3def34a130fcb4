"""`quantize`: fewer colors, by fitting a palette and dithering."""
