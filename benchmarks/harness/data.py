"""The images that several areas use."""

from pathlib import Path

import numpy as np
from PIL import Image


def files(data: Path, pattern: str) -> list[Path]:
    """The files of the data folder that match `pattern`, in order. There must be some."""
    if not (found := sorted(data.glob(pattern))):
        raise FileNotFoundError(f"{data} has no {pattern}. See benchmarks/README.md.")
    return found


def rgb(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        return np.array(picture.convert("RGB"))


def kodak(data: Path) -> list[np.ndarray]:
    return [rgb(path) for path in files(data, "kodak/*.png")]


def large_photos(data: Path) -> list[np.ndarray]:
    """The photos of 10 to 20 MP, smallest first."""
    return sorted((rgb(path) for path in files(data, "large/*.jpg")), key=np.size)
