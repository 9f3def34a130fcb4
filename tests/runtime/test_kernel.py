import os
import platform
import re
import signal
import threading
import time

import numpy as np
import pytest
from runtime.children import PAINT, output, start

import pixclust
from pixclust.cluster.algorithms.lloyd import Lloyd, _update
from pixclust.runtime.kernel import kernel
from pixclust.runtime.threads import interruptible, parallel_map, using_threads
from pixclust.summary.points import Points


def test_cold_processes_share_a_cache_that_spares_numba_and_heals(tmp_path):
    cold = [start(PAINT, NUMBA_CACHE_DIR=tmp_path) for _ in range(4)]
    assert all(output(process).startswith("[7 5 7]") for process in cold)
    assert output(start(PAINT, NUMBA_CACHE_DIR=tmp_path)) == "[7 5 7] False"
    (cached,) = tmp_path.rglob("*.kernel")
    cached.write_bytes(cached.read_bytes()[:-200] + bytes(200))
    assert output(start(PAINT, NUMBA_CACHE_DIR=tmp_path)) == "[7 5 7] True"
    assert output(start(PAINT, NUMBA_CACHE_DIR=tmp_path)) == "[7 5 7] False"


def test_a_change_to_a_constant_in_another_file_is_compiled(tmp_path):
    header = "from pixclust.runtime.kernel import kernel\n"
    (tmp_path / "outer.py").write_text(
        header + "from inner import scaled\nrun = kernel(lambda x: scaled(x) + 1)"
    )
    for factor in (2, 3):
        (tmp_path / "inner.py").write_text(
            header + f"FACTOR = {factor}\nscaled = kernel(lambda x: FACTOR * x)"
        )
        process = start("import outer; print(outer.run(10))", tmp_path, NUMBA_CACHE_DIR=tmp_path)
        assert output(process) == str(10 * factor + 1)


@pytest.mark.parametrize("read", ["values[at]", "total(take(values, lane_numbers() + at - 63))"])
def test_bounds_are_checked_on_request_even_inside_a_callee(read, tmp_path):
    code = f"""
import numpy as np
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import lane_numbers, take, total
inner = kernel(lambda values, at: {read})
outer = kernel(lambda values, at: inner(values, at))
for at in (63, 64):
    try:
        print(outer(np.ones(65)[:64], at) > 0)
    except RuntimeError as error:
        print("stopped" if "<lambda> failed with IndexError: index is out of bounds" in str(error) else error)
"""
    variables = {"NUMBA_CACHE_DIR": tmp_path}
    plain, checked = (output(start(code, NUMBA_BOUNDSCHECK=on, **variables)).split() for on in (0, 1))
    assert (plain, checked) == (["True", "True"], ["True", "stopped"])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_calls_from_a_fork_pool_and_from_threads_agree():
    code = """
import multiprocessing, numpy as np, pixclust
from concurrent.futures import ThreadPoolExecutor
image = np.random.default_rng(0).integers(0, 256, (600, 600, 3), dtype=np.uint8)
def labels(_):
    return pixclust.segment(image, 5).labels.tobytes()
first = labels(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    forked = pool.map(labels, range(4))
print({first} == set(forked) == set(ThreadPoolExecutor(8).map(labels, range(16))))
"""
    assert output(start(code)) == "True"


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_the_distance_loop_is_vectorized_and_moves_no_mask_lane_by_lane_on_avx2():
    script = """
import numpy as np
from pixclust.cluster.algorithms.lloyd import Lloyd, Log, Stop, _assign, converge
from pixclust.summary.points import Points

values = np.zeros((9, 3), np.float32)
state = Lloyd(Points(values, np.ones(9)), values).state
print(converge.assembly(_assign, state, 9, 0, Stop(0), Log(values[None], np.zeros(1))))
"""
    assembly = output(start(script, NUMBA_CPU_NAME="x86-64-v3"))
    assert re.search(r"subps.*%ymm", assembly) and re.search(r"minps.*%ymm", assembly)
    assert not re.search("pextrb|pinsrb", assembly)


def test_an_error_in_one_thread_stops_the_rest_and_is_raised():
    seen = []

    def work(item):
        seen.append(item)
        return 1 / item

    with using_threads(4):
        assert parallel_map(lambda row: parallel_map(abs, row), [[-1, -2]] * 9) == [[1, 2]] * 9
        with pytest.raises(ZeroDivisionError):
            parallel_map(work, range(1_000_000))
    assert len(seen) < 1_000_000


def test_ctrl_c_stops_a_helper_in_the_middle_of_an_item():
    has_started, deadline = threading.Event(), time.monotonic() + 100

    def work(_):
        if threading.current_thread() is threading.main_thread():
            has_started.wait()
            raise KeyboardInterrupt
        has_started.set()
        while time.monotonic() < deadline:
            pixclust.segment(np.eye(3, dtype=np.uint8), 2)

    with using_threads(2), pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(2))
    assert time.monotonic() < deadline


def test_ctrl_c_does_not_wait_for_a_long_call_of_a_library():
    may_end, has_ended = threading.Event(), threading.Event()

    def encode():
        time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        may_end.wait(100)
        has_ended.set()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        interruptible(encode, 1 << 30)
    signal.signal(signal.SIGINT, before)
    assert not has_ended.is_set()
    may_end.set()
    assert interruptible(threading.current_thread, 1 << 30).daemon
    with pytest.raises(ZeroDivisionError):
        interruptible(lambda: 1 / 0, 1 << 30)


def test_kernels_still_compile_after_ctrl_c_in_the_import_of_numba(tmp_path):
    interrupted = """
import signal, sys, threading, numpy as np
from pixclust.image.paint import paint

def interrupt(event, arguments):
    if event == "import" and arguments[0] == "numba.core.typing":
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(interrupt)
try:
    paint(np.zeros(1, np.uint8), np.zeros((1, 1), np.uint8))
except KeyboardInterrupt:
    print("stopped")
"""
    output = start(interrupted + PAINT, NUMBA_CACHE_DIR=tmp_path).communicate(timeout=100)[0]
    assert output == "stopped\n[7 5 7] True\n"


def test_an_array_with_gaps_is_refused():
    values = np.zeros((9, 3), np.float32)
    state = Lloyd(Points(values, np.ones(9)), values).state
    with pytest.raises(TypeError, match="contiguous"):
        _update(state._replace(weights=np.ones(18)[::2]), 9)


@kernel
def _halve(number):
    if number % 2:
        raise ValueError("odd number")
    return number // 2


@kernel
def _quarter(number):
    return _halve(_halve(number))


def test_a_failed_kernel_says_what_failed():
    assert _quarter(12) == 3
    with pytest.raises(RuntimeError, match=r"test_kernel\._quarter failed with ValueError: odd number"):
        _quarter(6)
    with pytest.raises(RuntimeError, match=r"_halve failed to compile with TypingError"):
        _halve((1, 2))
