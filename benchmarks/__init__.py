"""Speed, quality and memory beside other tools. Each module is one area; see `harness`."""
