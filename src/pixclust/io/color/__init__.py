"""From the color encoding that a file declares to sRGB, and the gamuts that are wider."""
