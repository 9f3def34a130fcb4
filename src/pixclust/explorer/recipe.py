"""Where benchmarks/viewing.py imports `Origin` from."""

from pixclust.controls.code import Origin

__all__ = ["Origin"]
