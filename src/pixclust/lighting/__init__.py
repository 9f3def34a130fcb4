"""`flatten`: finding and removing light that changes smoothly across an image, and from image to image."""
