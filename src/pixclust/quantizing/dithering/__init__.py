"""Choosing entries for pixels: by error diffusion, or in an ordered pattern."""
