import warnings

import pytest
from cases.interfaces import INTERFACES

from pixclust.segmenting.distributed import connect


@pytest.fixture
def via(request, tmp_path, monkeypatch):
    """The interface that `through` names, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    warnings.filterwarnings("ignore", module="rioxarray")  # Its own deprecations.
    warnings.filterwarnings("ignore", "Sending large graph")
    return INTERFACES[request.param](request)


@pytest.fixture(scope="module")
def scheduler():
    """The address of a cluster of threads. They talk by TCP, so all that they get is pickled."""
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "silence_logs": 100}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def connected(scheduler):
    with connect(scheduler):
        yield


@pytest.fixture(scope="module")
def served():
    """A client of the explorer's server, and the session behind it."""
    import httpx

    from pixclust.explorer.server import Server

    with Server(None) as server, httpx.Client(base_url=server.url, trust_env=False, timeout=None) as client:
        yield client, server.session
