"""What every job runs on: compiled kernels, the thread pool, the machine's limits, and progress reports."""
