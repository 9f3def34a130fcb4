"""The network of pixclust.documents, run so that its gradients can be taken by backpropagation."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pixclust.documents.cues import N_CUES, write_cues
from pixclust.documents.layers import Layer, add_enlarged, blank_planes, pool
from pixclust.documents.network import SHARED
from pixclust.documents.pyramid import Pyramid
from pixclust.documents.winograd import convolve_mixed, mixed
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, load, splat, store, total, where

Weights = dict[str, np.ndarray]

#: Takes the gradient of a step's outputs, and returns that of its inputs. Both are (rows, channels, width).
Backward = Callable[[np.ndarray], np.ndarray]


def log_odds(weights: Weights, pyramid: Pyramid, sums: Weights) -> tuple[np.ndarray, Callable]:
    """The log odds of ink at each pixel, and a function that, given their gradient, adds to `sums`."""
    widths = [level.gray.shape[1] // 2 for level in pyramid.levels]
    steps: dict[tuple[str, int], Backward] = {}

    def layer(role: str, depth: int, planes: np.ndarray) -> np.ndarray:
        name, n_fixed = f"{role}{min(depth, SHARED)}", N_CUES * (role == "encode")
        out, steps[role, depth] = _convolved(weights, sums, name, planes, widths[depth], n_fixed)
        return out

    inputs, encoded = [], []
    for depth, level in enumerate(pyramid.levels):
        n_inputs = weights[f"encode{min(depth, SHARED)}"].shape[-1]
        inputs.append(planes := blank_planes(len(level.gray) // 2, n_inputs, widths[depth]))
        write_cues(level, pyramid.paper, pyramid.contrast, 0, planes)
        if depth:
            pool(encoded[-1], widths[depth - 1], 0, planes)
        planes = layer("encode", depth, planes)
        encoded.append(layer("mix", depth, planes) if depth >= SHARED else planes)
    passed = np.zeros_like(encoded[-1])
    for depth, planes in reversed(list(enumerate(encoded))):
        add_enlarged(planes, passed, 0, np.empty(passed.shape[2], np.uint64), both := np.zeros_like(planes))
        passed = layer("pass", depth, layer("decode", depth, both))
    rules, grays = passed[..., 1 : widths[0] + 1], inputs[0][:, :4, 1 : widths[0] + 1]

    def backward(gradient: np.ndarray) -> None:
        cells = gradient.reshape(len(grays), 2, -1, 2).transpose(0, 1, 3, 2).reshape(grays.shape)
        gradient, by_level = np.concatenate([cells, cells * grays], axis=1), []
        for depth in range(len(encoded)):
            if depth:
                n_passed = len(weights[f"pass{min(depth, SHARED)}"])
                gradient = np.zeros((len(encoded[depth]), n_passed, widths[depth]), np.float32)
                _add_halved(by_level[-1], gradient)
            by_level.append(np.ascontiguousarray(steps["decode", depth](steps["pass", depth](gradient))))
        for depth, gradient in reversed(list(enumerate(by_level))):
            gradient = steps["encode", depth](steps["mix", depth](gradient) if depth >= SHARED else gradient)
            if depth:
                pooled = np.ascontiguousarray(gradient[:, -encoded[depth - 1].shape[1] :])
                _add_unpooled(pooled, encoded[depth - 1], by_level[depth - 1])

    cells = (rules[:, :4] + rules[:, 4:] * grays).reshape(len(grays), 2, 2, -1)
    return np.stack([cells[:, :, 0], cells[:, :, 1]], -1).reshape(pyramid.levels[0].gray.shape), backward


def _applied(layer: Layer, planes: np.ndarray, width: int) -> np.ndarray:
    if layer.filters.shape[1] == 1:
        return layer.filters[:, 0, 0] @ planes + layer.biases[:, None]
    return convolve_mixed(mixed(layer), planes, width, 0, blank_planes(len(planes), len(layer.biases), width))


def _convolved(
    weights: Weights, sums: Weights, name: str, planes: np.ndarray, width: int, n_fixed: int
) -> tuple[np.ndarray, Backward]:
    """A layer's outputs, and its backward step, which leaves out the first `n_fixed` inputs."""
    filters, height = weights[name], len(planes)
    n_outputs, size, _, n_inputs = filters.shape
    layer = Layer(filters, weights[f"{name}_bias"], is_rectified=size > 1)
    out = _applied(layer, planes, width)

    def backward(gradient: np.ndarray) -> np.ndarray:
        if size == 1:
            sums[f"{name}_bias"] += np.einsum("ykx->k", gradient)
            sums[name][:, 0, 0] += (gradient @ planes[..., 1 : width + 1].swapaxes(1, 2)).sum(axis=0)
            return filters[:, 0, 0].T @ gradient
        bordered = blank_planes(height + 2, n_outputs, width + 2)
        _rectify(np.ascontiguousarray(gradient), out, bordered, sums[f"{name}_bias"])
        tall = np.concatenate([planes[:1], planes, planes[-1:]])
        three_rows = as_strided(tall, (height, 3 * n_inputs, width + 2), tall.strides).swapaxes(1, 2)
        for j in range(3):
            products = bordered[1:-1, :, 2 : width + 2] @ three_rows[:, j : j + width]
            sums[name][:, :, j] += products.sum(axis=0).reshape(n_outputs, 3, n_inputs)
        if n_fixed == n_inputs:
            return gradient[:, :0]
        flipped = np.ascontiguousarray(filters[:, ::-1, ::-1, n_fixed:].swapaxes(0, 3))
        transposed = Layer(flipped, np.zeros(len(flipped), np.float32), is_rectified=False)
        spread = _applied(transposed, bordered, width + 2)
        # The border repeats the edges, so its gradient is theirs.
        spread[1] += spread[0]
        spread[-2] += spread[-1]
        spread[..., 2] += spread[..., 1]
        spread[..., width + 1] += spread[..., width + 2]
        return spread[1:-1, :, 2 : width + 2]

    return out, backward


@kernel
def _rectify(gradient: np.ndarray, outputs: np.ndarray, bordered: np.ndarray, sums: np.ndarray) -> None:
    """Copy the gradient of the positive outputs inside a border of 1, and add it to its channel's sum."""
    for y in range(len(gradient)):
        for k in range(len(sums)):
            summed = splat(np.float32(0))
            for x in range(0, gradient.shape[2], LANES):
                values = where(load(outputs[y, k], x + 1) > 0, load(gradient[y, k], x), 0)
                store(bordered[y + 1, k], x + 2, values)
                summed += values
            sums[k] += total(summed)


@kernel
def _add_halved(finer: np.ndarray, out: np.ndarray) -> None:
    """Add each 2 x 2 values of `finer` to one of `out`."""
    for y in range(len(finer)):
        for channel in range(finer.shape[1]):
            row, sums = finer[y, channel], out[y // 2, channel]
            for x in range(len(row) // 2):
                sums[x] += row[2 * x] + row[2 * x + 1]
            if len(row) % 2:
                sums[-1] += row[-1]


@kernel
def _add_unpooled(gradient: np.ndarray, planes: np.ndarray, out: np.ndarray) -> None:
    """Add each value of `gradient` to `out`, at the highest of its 2 x 2 values in `planes`."""
    for y in range(len(gradient)):
        top, bottom = 2 * y, min(2 * y + 1, len(out) - 1)
        for channel in range(gradient.shape[1]):
            upper, lower = planes[top, channel, 1:], planes[bottom, channel, 1:]
            for x in range(gradient.shape[2]):
                left, right = 2 * x, min(2 * x + 1, out.shape[2] - 1)
                down = max(lower[left], lower[right]) > max(upper[left], upper[right])
                across = max(upper[right], lower[right]) > max(upper[left], lower[left])
                out[top + down, channel, left + across] += gradient[y, channel, x]
