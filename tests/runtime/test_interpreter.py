import json
from pathlib import Path

import numpy as np
import pytest
from runtime.children import output, start

from pixclust.runtime.compiler import interpreter
from pixclust.runtime.kernel import kernel

JOB = """
import json, sys, numpy as np, pixclust
from PIL import Image
image = np.asarray(Image.open("examples/photo.jpg").resize((24, 18)))
print(json.dumps([np.asarray(pixclust.{call}).ravel().tolist(), "llvmlite" in sys.modules]))
"""


@pytest.mark.parametrize(
    "call",
    [
        "segment(image, 4, smooth=1, min_region=4).labels",
        "segment(image).labels",
        "segment(image, 3, method='gmm').labels",
        "segment(image, 3, method=pixclust.FCM(init='random', max_iter=2)).labels",
        "segment(image, method='meanshift').labels",
        "binarize(image).labels",
        "binarize(image, document=True).labels",
        "regions(image).labels",
        "quantize(image, 8).indices",
    ],
)
def test_a_job_in_plain_python_equals_the_compiled_one(call):
    root = Path(__file__).parents[2]
    plain, compiled = (
        json.loads(output(start(JOB.format(call=call), root, NUMBA_DISABLE_JIT=switch))) for switch in (1, 0)
    )
    assert (plain[1], compiled[1]) == (False, True)
    assert plain[0] == compiled[0]


@kernel
def mixed(small, single, out):
    out[0] = small[0] + small[1] + 300
    out[1] = single[0] * 0.1
    out[2] = np.uint64(-1) >> 60
    out[3] = (small[0] > 1) + (small[1] > 1)
    out[4] = 1 / (len(out) - 5)
    small[0] -= 201
    return min(small[1], -1)


def test_arithmetic_follows_numba_and_not_numpy():
    for call in (mixed, lambda *args: interpreter.run(mixed, args)):
        small, out = np.array([200, 100], np.uint8), np.zeros(5)
        assert call(small, np.ones(1, np.float32), out) == -1
        assert [*out, small[0]] == [600, 0.1, 15, 2, np.inf, 255]


def test_a_failure_points_at_the_kernels_own_line():
    with pytest.raises(IndexError) as failure:
        interpreter.run(mixed, (np.ones(2, np.uint8), np.ones(0, np.float32), np.zeros(5)))
    assert str(failure.traceback[-1].statement).strip() == "out[1] = single[0] * 0.1"
