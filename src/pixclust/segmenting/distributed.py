"""Running on a Dask cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pixclust.errors import DataError, FileError, OptionError, require
from pixclust.image.image import Image
from pixclust.image.rasters import require_memory

#: How long a scheduler, and then its first worker, may take to answer.
_CONNECT_SECONDS = 5
_WORKER_SECONDS = 30


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Inside the block, Dask arrays are computed by the scheduler at `address`. Gives its client."""
    distributed = require("distributed", "dask", "A scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except ValueError as error:
        raise OptionError(
            f"{address!r} is not the address of a scheduler, such as tcp://127.0.0.1:8786."
        ) from error
    except OSError as error:
        raise FileError(
            f"No Dask scheduler answered at {address} within {_CONNECT_SECONDS} seconds."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError as error:
            raise FileError(
                f"The scheduler at {address} has no workers. Start one with: dask worker {address}"
            ) from error
        yield client


def require_worker_memory(needed: int, job: str, remedy: str) -> None:
    """Refuse a Dask task that holds `needed` bytes, if whoever may run it has fewer."""
    limits = []
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # There is no client.
            workers = distributed.default_client().scheduler_info()["workers"].values()
            limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
    if not limits:
        require_memory(needed, job, remedy)
    elif needed > min(limits):
        raise DataError(
            f"{job} needs the whole image in the memory of one worker: {needed / 1e9:.1f} GB, "
            f"but a worker has {min(limits) / 1e9:.1f}. {remedy}"
        )


def as_dask(image: Image) -> Image:
    """The image as a Dask array. Workers read their own chunks of a large file, at the same path."""
    require("dask.array", "dask", "A scheduler")
    from pixclust.image.backends import dask_arrays

    return dask_arrays.as_dask(image)
