import os

import pytest
from runtime.children import output, start

LATE = """
import atexit, os, threading
os.dup2(1, 2)  # Errors at exit are only printed.

def job():
    import numpy as np
    from pixclust.image.paint import paint
    from pixclust.runtime.threads import parallel_map, using_threads
    import tifffile  # Its own import of the standard thread pool would raise by now.
    table = np.array([[5], [7]], np.uint8)
    with using_threads(3):
        print(sum(parallel_map(lambda n: int(paint(np.ones(n, np.uint8), table).sum()), range(1, 5))))
"""


@pytest.mark.parametrize(
    "ending",
    [
        "atexit.register(job)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), job())).start()",
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_calls_work_after_the_main_script_has_ended(ending, is_first, tmp_path):
    # A first call imports and compiles everything. A later one finds the pool's threads idle.
    process = start(LATE + ending, NUMBA_CACHE_DIR=tmp_path) if is_first else start(LATE + "job()\n" + ending)
    assert output(process).split() == ["70"] * (1 if is_first else 2)


def test_the_caller_does_the_work_where_no_thread_can_start():
    code = """
import threading
from pixclust.runtime.threads import aside, parallel_map, using_threads
def refuse(self):
    raise RuntimeError("can't create new thread at interpreter shutdown")
threading.Thread.start = refuse
with using_threads(4):
    print(parallel_map(abs, [-1, -2, -3]), aside(lambda: 4))
"""
    assert output(start(code)) == "[1, 2, 3] 4"


FORK = """
import os, signal, threading, time
from pixclust.errors import require
from pixclust.runtime.process import fork_safe_lock
from pixclust.runtime.properties import cached_property

inside, lock = threading.Event(), fork_safe_lock()

def linger():
    inside.set()
    time.sleep(0.3)
    return 7

def locked():
    with lock:
        return linger()

class Lazy:
    value = cached_property(lambda self: linger())

job = lambda: {job}
threading.Thread(target=job).start()
inside.wait()
if not (child := os.fork()):
    signal.alarm(20)
    results = [job()]
    thread = threading.Thread(target=lambda: results.append(job() * require("colorsys", "", "").ONE_THIRD))
    thread.start(), thread.join()
    os._exit(results[0] + len(results))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("job", ["locked()", "Lazy().value", "require('slow', '', '').value"])
def test_a_child_forked_in_the_middle_of_another_threads_work_can_do_the_same(job, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import __main__, logging\nvalue = __main__.linger()\nlogging.getLogger('slow')"
    )
    assert output(start(FORK.format(job=job), tmp_path)) == "9"
