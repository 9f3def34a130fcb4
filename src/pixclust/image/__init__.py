"""The image in memory: its type, its place, its valid pixels and its blocks."""
