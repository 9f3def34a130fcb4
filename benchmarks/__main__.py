"""`python -m benchmarks DATA [AREA...]`: measure, and rewrite those areas' sections of docs/benchmarks.md."""

import argparse
import importlib
import os
import pkgutil
import sys
import traceback
from pathlib import Path

# These would hold the peers' BLAS to an older processor. It reads them when NumPy is first imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

HERE = Path(__file__).parent

#: Each area's name, and its module: here, or in one of two folders of related areas.
AREAS = {
    module.name: ".".join(filter(None, ["benchmarks", folder, module.name]))
    for folder in ("", "features", "answers")
    for module in pkgutil.iter_modules([HERE / folder])
    if not (module.ispkg or module.name[0] == "_")
}


def main() -> int:
    from benchmarks.harness import page

    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of images that benchmarks/README.md describes")
    parser.add_argument("areas", nargs="*", metavar="area", help=f"any of {', '.join(AREAS)}; by default all")
    parser.add_argument("--rows", metavar="TEXT", help="only print the rows whose work contains this text")
    options = parser.parse_args()
    if unknown := set(options.areas) - set(AREAS):
        parser.error(f"there is no area {', '.join(unknown)}; choose from {', '.join(AREAS)}")
    if not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    failed = False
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
                page.rewrite(HERE.parent / "docs" / "benchmarks.md", name, area, lines)
        except Exception:  # An area that fails keeps its old section, and the others still run.
            traceback.print_exc()
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
