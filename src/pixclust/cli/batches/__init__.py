"""Running a command on each of its inputs, and naming and guarding the outputs."""
