"""Reading and writing: from files and arrays to images, and from results to files."""
