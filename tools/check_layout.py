"""Fail if modules import each other in a circle, or if a folder has too many Python files."""

import subprocess
import sys
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

import grimp

MOST_FILES = 16


def circles() -> list[str]:
    """Imports inside functions, and those made only for type checkers, count too."""
    graph = grimp.build_graph("pixclust", cache_dir=None)
    # The package itself only lists the public names, and holds the version.
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules - {"pixclust"}}
    found = []
    while True:
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            found.append("Import circle: " + " -> ".join(circle))
            imports[circle[0]].remove(circle[1])
        else:
            return found


def crowded_folders() -> list[str]:
    files = subprocess.check_output(["git", "ls-files", "*.py"], text=True).splitlines()
    counts = Counter(PurePosixPath(name).parent for name in files)
    return [
        f"{folder} has {n} Python files, over {MOST_FILES}." for folder, n in counts.items() if n > MOST_FILES
    ]


if __name__ == "__main__":
    sys.exit("\n".join(circles() + crowded_folders()) or 0)
