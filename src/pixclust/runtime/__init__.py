"""Compile policy, the thread pool and progress."""
