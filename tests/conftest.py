from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

# The first example of a test may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def photo():
    """The example photo, as a read-only uint8 RGB array."""
    return np.asarray(Image.open(Path(__file__).parents[1] / "examples" / "photo.jpg"))
