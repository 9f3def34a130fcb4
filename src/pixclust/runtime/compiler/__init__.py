"""How a kernel gets to run.

`translation`, `lanes_*` and `entry` turn it into machine code; they alone import Numba. `cache` keeps
that code on disk, and `machine_code` loads it. `interpreter` runs the kernel as Python instead.
"""
