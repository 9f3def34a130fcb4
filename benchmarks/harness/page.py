"""The page of all measurements, and the table of headlines that the benchmark page takes from it.

A run rewrites one column, for its instruction set, in the section of each area that it measures.
"""

import inspect
import math
import platform
import re
from importlib.metadata import version
from pathlib import Path
from types import ModuleType

from benchmarks.harness.headlines import HEADLINES
from benchmarks.harness.rows import Figure
from pixclust.io.files.atomic import replacing
from pixclust.runtime.threads import thread_count

_INTRODUCTION = """# All measurements

`make bench DATA=folder` writes this page; `benchmarks/README.md` lists the data, and the
[benchmark page](benchmarks.md) has the headlines. Every tool has its default settings, except where a section
says otherwise, and every core. A time is the median of warm runs of the whole job. Over several inputs (n),
times and ratios are geometric means. A figure in bold misses its target, and an empty cell was not measured.

"""
_HEADINGS = ["Work", "Measure", "Target"]
_MARK = "<!-- area: {} -->\n"
_HEADLINES = re.compile(r"(?<=<!-- headlines -->\n).*(?=<!-- end of headlines -->)", re.DOTALL)

#: For each instruction set, the cell of each work and measure.
Columns = dict[str, dict[tuple[str, str], str]]


def cells(work: str, figure: Figure) -> list[str]:
    """A figure as one line of a table with one instruction set."""
    wanted, value = "", f"{figure.value:,.0f}" if abs(figure.value) >= 100 else f"{figure.value:.4g}"
    if target := figure.target:
        wanted = f"at least {target.least:g}" if target.most == math.inf else f"at most {target.most:g}"
        value = value if target.is_met(figure.value) else f"**{value}**"
    return [work, figure.what, wanted, f"{value} ({figure.detail})" if figure.detail else value]


def rewrite(docs: Path, name: str, area: ModuleType, instructions: str, lines: list[list[str]]) -> None:
    """Put the area's figures in the column of these `instructions`, and keep all others."""
    page, summary = docs / "measurements.md", docs / "benchmarks.md"
    parts = re.split(_MARK.format(r"(\w+)"), page.read_text("utf-8") if page.exists() else "")
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    sections[name] = _section(sections.get(name, ""), name, area, instructions, lines)
    text = "\n".join(_MARK.format(key) + sections[key].rstrip() + "\n" for key in sorted(sections))
    headlines = _headlines({key: _columns(section) for key, section in sections.items()})
    texts = {page: _INTRODUCTION + text, summary: _HEADLINES.sub(headlines, summary.read_text("utf-8"))}
    for path, text in texts.items():
        with replacing(path) as stream:
            stream.write(text.encode())


def _columns(section: str) -> Columns:
    """The figures in a section as `_section` wrote it."""
    table = [[cell.strip() for cell in line[1:-1].split("|")] for line in re.findall(r"(?m)^\|.*", section)]
    columns: Columns = {name: {} for name in table[0][len(_HEADINGS) :]} if table else {}
    work = ""
    for named, measure, _, *figures in table[2:]:
        work = named or work
        for column, figure in zip(columns.values(), figures, strict=True):
            column[work, measure] = figure
    return columns


def _section(old: str, name: str, area: ModuleType, instructions: str, lines: list[list[str]]) -> str:
    title, _, method = inspect.cleandoc(area.__doc__ or name).partition("\n")
    columns = _columns(old) | {instructions: {(work, measure): cell for work, measure, _, cell in lines}}
    sets = sorted(columns, reverse=True)
    rows = [
        [work * (not index or work != lines[index - 1][0]), measure, target]
        + [columns[each].get((work, measure), "") for each in sets]
        for index, (work, measure, target, _) in enumerate(lines)
    ]
    packages = ("pixclust", "numpy", "numba", *getattr(area, "PEERS", ()))
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    machines = dict(re.findall(r"(?m)^- (\S+): (measured .*)", old))
    machines[instructions] = (
        f"measured on {_hardware()}, with Python {platform.python_version()}, {versions}."
    )
    footer = "\n".join(f"- {each}: {machines[each]}" for each in sets)
    table = _table([*_HEADINGS, *sets], rows)
    return "\n\n".join([f"## {title.rstrip('.')}", method.strip(), table, f"`ONLY={name}`", footer])


def _headlines(areas: dict[str, Columns]) -> str:
    sets = sorted({each for columns in areas.values() for each in columns}, reverse=True)
    rows = []
    for line in HEADLINES:
        columns = [areas.get(line.area, {}).get(each, {}) for each in sets]
        speeds = [_rounded(_cell(column, line.work, line.speed)) for column in columns]
        scores = [_cell(column, line.quality_work or line.work, line.quality) for column in columns]
        score = line.score and re.search(r"\S+ against [^\s,;)]+", " ".join(scores).replace("(", " "))
        rows.append([line.job, *speeds, f"{line.score} {score[0]}" if score else "", line.data])
    return "\n" + _table(["Job and peer", *sets, "Quality, ours against the peer's", "Data"], rows) + "\n\n"


def _cell(column: dict[tuple[str, str], str], work: str, measure: str) -> str:
    """The first figure of some work whose measure starts so, if it was measured."""
    return next((cell for key, cell in column.items() if key[0] == work and key[1].startswith(measure)), "")


def _rounded(cell: str) -> str:
    """A ratio of speeds to two digits."""
    if not cell:
        return ""
    ratio = float(cell.split()[0].strip("*").replace(",", ""))
    return f"{float(format(ratio, '.2g')):,g}x"


def _table(headings: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *rows])


def _hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return f"{thread_count()} cores of {model[1] if model else platform.machine()} ({platform.system()})"
