"""Python for ARM Linux under qemu, and for Windows under Wine, installed into a folder on x86 Debian."""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]

#: The oldest Python that the project allows.
PYTHON = "3.11"

#: What the tests import, beside the project's own dependencies.
TEST_PACKAGES = ["pytest", "hypothesis", "scikit-image", "scikit-learn", "scikit-fuzzy"]

#: The extras to install. The others only add front ends that are the same on every platform.
EXTRAS = ["geo", "nifti", "explore"]


@dataclass(frozen=True)
class Machine:
    """How to start a platform's Python: the command, and what it adds to the environment."""

    python: list[str]
    environment: dict[str, str]


def native(folder: Path) -> Machine:
    return Machine([sys.executable], {"PYTHONPATH": str(PROJECT / "src")})


def arm(folder: Path) -> Machine:
    if not (folder / "system").exists():
        libraries = [f"{name}-arm64-cross" for name in ("libc6", "libgcc-s1", "libstdc++6")]
        _run(["apt-get", "download", "qemu-user-static", *libraries], folder)
        for package in folder.glob("*.deb"):
            _run(["dpkg", "-x", package.name, "unpacking"], folder)
            package.unlink()
        (folder / "unpacking").rename(folder / "system")
    _install_python(folder, "linux-aarch64")
    _install_packages(folder, [f"manylinux{glibc}_aarch64" for glibc in ("_2_28", "_2_27", "2014")], [])
    system = folder / "system/usr"
    qemu = [f"{system}/bin/qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", f"{system}/aarch64-linux-gnu"]
    return Machine(
        [*qemu, f"{folder}/python/bin/python{PYTHON}"],
        {"PYTHONPATH": f"{PROJECT}/src:{folder}/site", "NUMBA_CACHE_DIR": f"{folder}/kernels"},
    )


def windows(folder: Path) -> Machine:
    if not shutil.which("wine"):
        sys.exit("Wine is missing. Install it: sudo apt-get install --no-install-recommends wine wine64")
    _install_python(folder, "win-64")
    # pip reads a dependency's conditions for the running system, and so misses those of Windows alone.
    _install_packages(folder, ["win_amd64"], ["colorama"])
    # Without .NET and Internet Explorer, which Wine would offer to download.
    wine = {"WINEPREFIX": f"{folder}/prefix", "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml="}
    if not (folder / "prefix/user.reg").exists():
        _run(["wine", "winecfg", "-v", "win10"], folder, wine)
    return Machine(
        ["wine", f"{folder}/python/python.exe"],
        wine
        | {
            # NumPy crashes with Wine's own C runtime, so use the one that comes with Python.
            "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
            "WINEPATH": _on_drive_z(folder / "python/Library/bin"),
            "PYTHONPATH": f"{_on_drive_z(PROJECT / 'src')};{_on_drive_z(folder / 'site')}",
            "NUMBA_CACHE_DIR": _on_drive_z(folder / "kernels"),
        },
    )


#: Each installs what its folder lacks.
MACHINES: dict[str, Callable[[Path], Machine]] = {"native": native, "arm": arm, "windows": windows}


def _install_python(folder: Path, platform: str) -> None:
    if (folder / "python.done").exists():
        return
    if not shutil.which("micromamba"):
        sys.exit("micromamba is missing. It installs Python for other platforms; put it on the PATH.")
    create = ["micromamba", "create", "--yes", "--quiet", "--no-pyc", "--prefix", f"{folder}/python"]
    _run(
        [*create, "--platform", platform, "--channel", "conda-forge", f"python={PYTHON}"],
        folder,
        {"CONDA_OVERRIDE_GLIBC": "2.36"},  # It cannot ask another platform for its C library's version.
    )
    (folder / "python.done").touch()


def _install_packages(folder: Path, platforms: Sequence[str], more: Sequence[str]) -> None:
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    extras = [package for extra in EXTRAS for package in project["optional-dependencies"][extra]]
    packages = "\n".join([*project["dependencies"], *extras, *TEST_PACKAGES, *more])
    installed = folder / "installed.txt"
    if installed.exists() and installed.read_text() == packages:
        return
    installed.unlink(missing_ok=True)
    shutil.rmtree(folder / "site", ignore_errors=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
    target = ["--target=site", f"--python-version={PYTHON}", *(f"--platform={name}" for name in platforms)]
    _run([*pip, *target, *packages.splitlines()], folder)
    installed.write_text(packages)


def _on_drive_z(path: Path) -> str:
    """Wine shows the root folder as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


def _run(command: Sequence[str], folder: Path, environment: dict[str, str] | None = None) -> None:
    subprocess.run(command, cwd=folder, env=os.environ | (environment or {}), check=True)
