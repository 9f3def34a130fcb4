"""Run each command and the kernels' tests on ARM and Windows, and compare with this machine's results.

    python -m tools.platforms [--only arm|windows] [TEST...]

It needs x86 Debian or Ubuntu, with micromamba and Wine. All else is installed into .platforms/, or the folder
that PIXCLUST_PLATFORMS names, where later runs find it.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import tifffile

import pixclust
from tools.platforms.machines import MACHINES, PROJECT, Machine

#: The tests that hold vector lanes and kernels to references. The whole suite would take hours under qemu.
TESTS = [
    "tests/runtime/test_lanes.py",
    "tests/runtime/test_arguments.py",
    "tests/color/test_spaces.py",
    "tests/summary/test_sample.py",
    "tests/cluster/test_kmeans.py",
    "tests/cluster/test_gmm.py",
    "tests/spatial/test_kernels.py",
    "tests/quantizing/test_mapping.py",
]

#: These run in order in one folder, each with --json. `explore` is tried after them.
COMMANDS = [
    "segment in/photo.jpg -k 5 -o classes.png",
    "segment scan.tif -k 3 --method gmm -o scan.classes.tif",
    "segment array.npy -k 3 --in-place",
    "binarize in/photo.jpg --document -o binary.png",
    "regions in/photo.jpg -o regions.png",
    "quantize in/photo.jpg --colors 16 -o quantized.png",
    "palette in/photo.jpg",
    "index in --index index.db",
    "search --color teal --index index.db",
]

#: The name of that folder, which each platform has within its own.
TRIAL = "trial"

#: Processors round differently, which may move a pixel on a boundary. This share of pixels may differ.
MOST_CHANGED = 0.001

#: For the same reason, reported numbers may differ by this share.
TOLERANCE = 0.001

#: The explorer must answer within this many seconds. Starting is slow under qemu.
PATIENCE = 300


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["arm", "windows"])
    parser.add_argument("tests", nargs="*", default=TESTS)
    options = parser.parse_args()
    home = Path(os.environ.get("PIXCLUST_PLATFORMS") or PROJECT / ".platforms").absolute()

    expected = run_commands(prepare(home, "native"), home / "native" / TRIAL)
    problems = []
    for name in [options.only] if options.only else ["arm", "windows"]:
        machine, work = prepare(home, name), home / name / TRIAL
        found = run_commands(machine, work)
        faults = [
            f"`{line}` reports {found[line]}, not {expected[line]}"
            for line in COMMANDS
            if not is_close(found[line], expected[line])
        ]
        faults += compare_images(work, home / "native" / TRIAL) + try_explorer(machine, work)
        tests = start(machine, ["pytest", "-q", "-p", "no:cacheprovider", *options.tests], PROJECT)
        print(tests.communicate()[0], flush=True)
        faults += ["the tests fail"] if tests.returncode else []
        problems += [f"{name}: {fault}" for fault in faults]
    print("\n".join(problems) or "The tests pass, and every command gives this machine's results.")
    return bool(problems)


def prepare(home: Path, name: str) -> Machine:
    """Install the platform, and give it a fresh folder of inputs."""
    print(f"== {name}", flush=True)
    work = home / name / TRIAL
    shutil.rmtree(work, ignore_errors=True)
    (work / "in").mkdir(parents=True)
    photo = np.asarray(pixclust.read(shutil.copy(PROJECT / "examples/photo.jpg", work / "in")))
    tifffile.imwrite(work / "scan.tif", photo[::4, ::4] * np.uint16(16), photometric="rgb")
    np.save(work / "array.npy", photo[::4, ::4])
    return MACHINES[name](home / name)


def start(machine: Machine, module: list[str], folder: Path) -> subprocess.Popen[str]:
    """Wine's Python needs each standard stream to be a pipe or a device, so errors come with the output."""
    return subprocess.Popen(
        [*machine.python, "-m", *module],
        cwd=folder,
        env=os.environ | machine.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )


def run_commands(machine: Machine, work: Path) -> dict[str, object]:
    """The records that each command prints. One that fails ends the run."""
    records: dict[str, object] = {}
    for line in COMMANDS:
        began = time.monotonic()
        process = start(machine, ["pixclust", *line.split(), "--json", "--quiet"], work)
        output = process.communicate()[0]
        print(f"{time.monotonic() - began:5.0f} s  pixclust {line}", flush=True)
        if process.returncode:
            sys.exit(f"{output}That ended with status {process.returncode}.")
        records[line] = [json.loads(each) for each in output.splitlines() if each.startswith("{")]
    return records


def is_close(found: object, expected: object) -> bool:
    match found, expected:
        case dict(), dict():
            # A file's size depends on the build of its compressor.
            keys = (found.keys() | expected.keys()) - {"output_bytes"}
            return all(is_close(found.get(key), expected.get(key)) for key in keys)
        case list(), list():
            return len(found) == len(expected) and all(map(is_close, found, expected))
        case int() | float(), int() | float():
            return math.isclose(found, expected, rel_tol=TOLERANCE)
        case str(), str():  # Paths agree from the trial folder on.
            return found.replace("\\", "/").split(f"/{TRIAL}/")[-1] == expected.split(f"/{TRIAL}/")[-1]
    return found == expected


def compare_images(work: Path, native: Path) -> list[str]:
    faults = []
    for path in sorted(path for path in native.iterdir() if path.suffix in (".png", ".tif", ".npy")):
        found, expected = (np.asarray(pixclust.read(folder / path.name)) for folder in (work, native))
        changed = (found != expected).mean() if found.shape == expected.shape else 1
        print(f"{changed:8.4%} of {path.name} differs", flush=True)
        faults += [f"{changed:.2%} of {path.name} differs"] if changed > MOST_CHANGED else []
    return faults


def try_explorer(machine: Machine, work: Path) -> list[str]:
    """Start the explorer, and fetch its page from the address that it prints."""
    with start(machine, ["pixclust", "explore", "in/photo.jpg", "--no-browser"], work) as process:
        try:
            address = next((line for line in process.stdout or () if line.startswith("http")), None)
            if address is None:
                return ["the explorer does not start"]
            without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with without_proxy.open(address.strip(), timeout=PATIENCE) as page:
                return [] if b"pixclust" in page.read() else ["the explorer serves a wrong page"]
        finally:
            process.kill()


if __name__ == "__main__":
    sys.exit(main())
