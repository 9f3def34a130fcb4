"""Running on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pixclust.errors import FileError, OptionError, require
from pixclust.image.image import Image

if TYPE_CHECKING:
    from distributed import Client

#: How long a scheduler may take to answer.
_CONNECT_SECONDS = 5

#: How long its first worker may take to start.
_WORKER_SECONDS = 30


@contextmanager
def connect(address: str) -> Iterator["Client"]:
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


def as_dask(image: Image) -> Image:
    """The image as a Dask array. Workers read their own chunks of a large file, at the same path."""
    require("dask.array", "dask", "A scheduler")
    from pixclust.image.backends import dask_arrays

    return dask_arrays.as_dask(image)
