import sys

import pytest


@pytest.fixture(params=["in memory", "by windows"])
def either_size(request, monkeypatch):
    """Run a test as it is, and again as if every file were too large for memory."""
    if request.param == "by windows":
        import pixclust.io.formats.npy
        import pixclust.io.formats.tiff.reader
        import pixclust.io.masks
        import pixclust.io.stacking

        for name, module in list(sys.modules.items()):
            if name.startswith("pixclust.") and hasattr(module, "IN_MEMORY_BYTES"):
                monkeypatch.setattr(module, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr("pixclust.image.backends.windowed.WINDOW_PIXELS", 5000)
        monkeypatch.setattr(pixclust.image.rasters, "_SLAB_BYTES", 1)
    return request.param == "by windows"
