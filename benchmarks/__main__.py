"""`python -m benchmarks DATA [AREA...]`: measure, and rewrite their sections of docs/measurements.md."""

import argparse
import importlib
import pkgutil
import sys
import traceback
from pathlib import Path

from benchmarks import _instruction_sets

HERE = Path(__file__).parent

#: Each area's name, and its module: here, or in one of two folders of related areas.
AREAS = {
    module.name: ".".join(filter(None, ["benchmarks", folder, module.name]))
    for folder in ("", "features", "answers")
    for module in pkgutil.iter_modules([HERE / folder])
    if not (module.ispkg or module.name[0] == "_")
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of images that benchmarks/README.md describes")
    parser.add_argument("areas", nargs="*", metavar="area", help=f"any of {', '.join(AREAS)}; by default all")
    parser.add_argument("--rows", metavar="TEXT", help="only print the rows whose work contains this text")
    parser.add_argument("--avx2", action="store_true", help="hold us and the peers to AVX2")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"there is no area {', '.join(unknown)}; choose from {', '.join(AREAS)}")
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    instructions, failed = _instruction_sets.choose(options.avx2), False
    from benchmarks.harness import page

    for name in options.areas or AREAS:
        try:
            area = importlib.import_module(AREAS[name])
            lines = []
            for row in area.ROWS:
                if (options.rows or "").lower() in row.work.lower():
                    for figure in row.figures(options.data.absolute()):
                        lines.append(page.cells(row.work, figure))
                        print(" | ".join(lines[-1]), flush=True)
            if options.rows is None:
                page.rewrite(HERE.parent / "docs", name, area, instructions, lines)
        except Exception:  # An area that fails keeps its old section, and the others still run.
            traceback.print_exc()
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
