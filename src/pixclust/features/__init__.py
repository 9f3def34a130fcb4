"""Features: what is clustered in place of a pixel's own value. Each kind is a module named after it."""
