"""From the pixels of a class to separate objects, and the figures of their shapes."""
