"""Compressing indices for PNG, with a deflate encoder (RFC 1951) that suits dithered ones."""
