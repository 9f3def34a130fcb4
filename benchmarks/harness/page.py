"""The benchmark page, of which each area rewrites its own section."""

import inspect
import math
import platform
import re
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from benchmarks.harness.rows import Figure
from pixclust.io.files.atomic import replacing
from pixclust.runtime.threads import thread_count

_INTRODUCTION = """# Benchmarks

`make bench DATA=folder` writes this page; `ONLY=area` rewrites one section. `benchmarks/README.md` lists the
data. Every tool has its default settings, except where a section says otherwise, and every core. A time is
the median of warm runs of the whole job. Over several inputs (n), times and ratios are geometric means.

"""
_HEADINGS = ["Work", "Measure", "Figure", "Target", "Verdict", "From"]
_MARK = "<!-- area: {} -->\n"


def cells(work: str, figure: Figure) -> list[str]:
    """A figure as one line of the table."""
    wanted = verdict = ""
    if target := figure.target:
        wanted = f"at least {target.least:g}" if target.most == math.inf else f"at most {target.most:g}"
        verdict = "met" if target.is_met(figure.value) else "**missed**"
    value = f"{figure.value:,.0f}" if abs(figure.value) >= 100 else f"{figure.value:.4g}"
    return [work, figure.what, value, wanted, verdict, figure.detail]


def rewrite(page: Path, name: str, area: ModuleType, lines: list[list[str]]) -> None:
    """Put the area's section on the page, and keep the others."""
    parts = re.split(_MARK.format(r"(\w+)"), page.read_text("utf-8") if page.exists() else "")
    sections = dict(zip(parts[1::2], parts[2::2], strict=True)) | {name: _section(name, area, lines)}
    text = "\n".join(_MARK.format(key) + sections[key].rstrip() + "\n" for key in sorted(sections))
    page.parent.mkdir(exist_ok=True)
    with replacing(page) as stream:
        stream.write((_INTRODUCTION + text).encode())


def _section(name: str, area: ModuleType, lines: list[list[str]]) -> str:
    title, _, method = inspect.cleandoc(area.__doc__ or name).partition("\n")
    works = [line[0] for line in lines]
    rows = [
        ["" if index and work == works[index - 1] else work, *rest]
        for index, (work, *rest) in enumerate(lines)
    ]
    table = [_HEADINGS, ["---", "---", "--:", "---", "---", "---"], *rows]
    packages = ("pixclust", "numpy", "numba", *getattr(area, "PEERS", ()))
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    return "\n\n".join(
        [
            f"## {title.rstrip('.')}",
            method.strip(),
            "\n".join(f"| {' | '.join(row)} |" for row in table),
            f"Measured by `make bench DATA=folder ONLY={name}` on {_hardware()}, "
            f"with Python {platform.python_version()}, {versions}.",
        ]
    )


def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    details = info.read_text() if info.exists() else ""
    model = re.search(r"model name\s*: (.+)", details)
    vectors = next(
        (f" with {name}" for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in details), ""
    )
    processor = model[1] if model else platform.machine()
    return f"{thread_count()} cores of {processor}{vectors} ({platform.system()})"
