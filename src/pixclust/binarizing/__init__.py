"""`binarize`: dark and light."""
