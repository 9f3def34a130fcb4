"""What an area of the benchmarks is written with.

An area is a module of `benchmarks`. Its docstring is its section's title and then its method. `PEERS` names
the packages whose versions matter, and `ROWS` lists a `Race` or a `Row` for each piece of work:

    Race("Kodak, K=8", inputs=kodak, ours=ours, quality=Quality("squared error", error),
         peers=[Peer("faiss", with_faiss, speed=at_least(4), quality=at_most(1))])

    Row("20 MP", lambda data: [Figure("memory, MB", extra_megabytes(setup, job), at_most(150))])
"""

from benchmarks.harness.data import files, kodak, large_photos, rgb
from benchmarks.harness.measuring import (
    PIXCLUST,
    PNGQUANT,
    Usage,
    command_seconds,
    command_usage,
    duration,
    extra_megabytes,
    scratch_folder,
    warm_seconds,
)
from benchmarks.harness.rows import Figure, Peer, Quality, Race, Row, at_least, at_most, geometric_mean

__all__ = [
    "PIXCLUST",
    "PNGQUANT",
    "Figure",
    "Peer",
    "Quality",
    "Race",
    "Row",
    "Usage",
    "at_least",
    "at_most",
    "command_seconds",
    "command_usage",
    "duration",
    "extra_megabytes",
    "files",
    "geometric_mean",
    "kodak",
    "large_photos",
    "rgb",
    "scratch_folder",
    "warm_seconds",
]
