"""From what users pass to scenes that are ready to be fitted or labeled."""
