"""Time and memory, of calls and of whole commands."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

#: The installed command, as the start of a command line.
PIXCLUST = (str(Path(sys.executable).with_name("pixclust")),)
PNGQUANT = Path(sys.executable).with_name("pngquant")

#: A call is repeated until it has had this long, or this many turns. Ours and the peers' alike.
_ENOUGH_SECONDS, _ENOUGH_TURNS = 0.3, 9
#: A call this slow gains nothing that matters from a warm-up.
_SLOW_SECONDS = 10

# A child's peak starts at its parent's size, so a small process must stand between the command and this one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024

_PEAK = """
import re
from pathlib import Path as _Path
def _bytes(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", _Path("/proc/self/status").read_text())[1])
{setup}
_Path("/proc/self/clear_refs").write_text("5")
_before = _bytes("VmRSS")
{job}
print(_bytes("VmHWM") - _before)
"""


class Usage(NamedTuple):
    """What one run of a command took, and what it said on stderr."""

    seconds: float
    peak_megabytes: float
    messages: str


def warm_seconds(function: Callable[..., Any], *args: Any, is_warm: bool = False) -> tuple[float, Any]:
    """The median time of `function(*args)` after a first call, unless it `is_warm`; and its result."""
    times: list[float] = []
    while sum(times) < _ENOUGH_SECONDS and len(times) < _ENOUGH_TURNS:
        result = None  # Frees the last result before the clock starts.
        start = time.perf_counter()
        result = function(*args)
        seconds = time.perf_counter() - start
        if is_warm or seconds > _SLOW_SECONDS:
            times.append(seconds)
        is_warm = True
    return median(times), result


def settle() -> None:
    """Wait until this process is idle: OpenMP and BLAS threads go on spinning after their work is done."""
    for _ in range(100):
        busy = time.process_time()
        time.sleep(0.01)
        if time.process_time() - busy < 0.001:
            return


def command_usage(command: Sequence[Any], env: Mapping[str, Any] | None = None) -> Usage:
    """Run a command once, with `env` added to the environment. It must succeed."""
    settle()
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Installed packages have their bytecode.
    done = _python(["-S", "-c", _LAUNCHER, *map(str, command)], environment)
    seconds, peak = map(float, done.stdout.split())
    return Usage(seconds, peak * _MAXRSS_UNIT / 1e6, done.stderr)


def command_seconds(command: Sequence[Any], repeats: int = 5, env: Mapping[str, Any] | None = None) -> float:
    """The median time of a whole command, from start to exit, after one run that fills the caches."""
    command_usage(command, env)
    return median(command_usage(command, env).seconds for _ in range(repeats))


def extra_megabytes(setup: str, job: str) -> float:
    """How far the Python code `job` raises memory above what `setup` left, in a new process. Linux only."""
    script = _PEAK.format(setup=setup, job=job)
    _python(["-c", script])  # The compiler's memory, on a first run, is not the job's.
    return int(_python(["-c", script]).stdout.split()[-1]) / 1e6


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """An empty folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="pixclust-bench-") as folder:
        yield Path(folder)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def _python(arguments: list[str], env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess:
    done = subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"A measured process ended with status {done.returncode}:\n{done.stderr}")
    return done
