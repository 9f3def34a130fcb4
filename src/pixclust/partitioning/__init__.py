"""`regions`: connected regions that follow the things in an image."""
