"""Reading part of a clip, or a picture at another width."""
