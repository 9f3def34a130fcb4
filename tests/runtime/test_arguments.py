from typing import NamedTuple

import numpy as np
import pytest

from pixclust.runtime.kernel import Const, kernel


class Forward(NamedTuple):
    first: int
    second: int


class Backward(NamedTuple):
    second: int
    first: int


@kernel
def _sum(values):
    result = 0.0
    for value in values.flat:
        result += value
    return result


@kernel
def _twice(number):
    return number + number


@kernel
def _negated(number):
    return -number


@kernel
def _first(pair):
    return pair.first


@kernel
def _last(items):
    return items[-1]


@kernel
def _applied(function, number):
    return function(number)


def test_a_call_is_not_taken_for_one_with_the_types_of_the_call_before():
    values = np.arange(6)
    calls = [
        *((_sum, (array,), 15) for array in (values, values.astype("f4"), values.reshape(2, 3))),
        (_sum, (values.astype(np.dtype(values.dtype, metadata={"unit": "m"})),), 15),
        *((_twice, (number,), 2 * number) for number in (3, 0.25, np.float32(1.5), np.uint8(7), True)),
        *((_twice, (Const(number),), 2 * number) for number in (4, 5)),
        *((_first, (pair,), pair.first) for pair in (Forward(1, 2), Backward(1, 2))),
        *((_last, (items,), items[-1]) for items in ((1, 2), (1, 2, 3))),
        *((_applied, (function, 3), result) for function, result in ((_twice, 6), (_negated, -3))),
    ]
    for function, args, result in calls + calls[::-1]:
        assert function(*args) == result


@pytest.mark.parametrize("number", [-(2**63), -1, 2**63 - 1])
def test_integers_keep_all_their_bits(number):
    assert _last((0, number)) == _last((0, np.int64(number))) == number


def test_a_kernel_that_is_given_a_python_function_runs_as_python():
    assert _applied(_twice, 2) == 4
    assert _applied(lambda number: [number], 2) == [2]
