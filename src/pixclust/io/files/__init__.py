"""Files as files: their names, folders and sidecars, and replacing them safely."""
