"""Finding pictures by color: signatures on a fixed codebook, their index, and how they are ranked."""
