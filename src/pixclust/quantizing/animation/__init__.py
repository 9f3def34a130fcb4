"""What only animations need: holding still pixels, scenes, and coding filmed frames for GIF."""
