"""`palette`: dominant colors, and palette files."""
