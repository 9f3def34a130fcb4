"""The network of pixclust.documents, run so that its gradients can be taken by backpropagation."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pixclust.documents.cues import N_CUES, write_cues
from pixclust.documents.layers import Layer, add_enlarged, blank_planes, combine, pool
from pixclust.documents.network import SHARED, encode, layer_name, prepared, size_of
from pixclust.documents.pyramid import Pyramid
from pixclust.documents.winograd import convolve_mixed, mixed
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, load, splat, store, total, where

Weights = dict[str, np.ndarray]

#: A plane for each of some depths.
Odds = dict[int, np.ndarray]

#: Takes the gradient of a step's outputs, and returns that of its inputs. Both are (rows, channels, width).
Backward = Callable[[np.ndarray], np.ndarray]


class Network:
    """Weights, with the forms of them that the layers run on. Those must be made anew after each change."""

    def __init__(self, weights: Weights) -> None:
        self.weights, self.layers = weights, prepared(weights)
        self.transposed = {}
        for name, filters in weights.items():
            # The cues need no gradient, and they are all that the first layer has.
            if filters.ndim == 4 and filters.shape[1] > 1 and name != "encode0":
                first = N_CUES * name.startswith("encode")
                flipped = np.ascontiguousarray(filters[:, ::-1, ::-1, first:].swapaxes(0, 3))
                self.transposed[name] = mixed(Layer(flipped, np.zeros(len(flipped), np.float32), False))

    def log_odds(self, pyramid: Pyramid, finest: int = 0) -> tuple[Odds, Callable[[Odds], Weights]]:
        """The log odds of ink, and a function from their gradient to that of the weights.

        The odds at depth 0 are those of the pixels. Each shared level has some too, for its cells: the first
        of the channels that it passes on. Levels under `finest` are not decoded, and get no gradient.
        """
        sums = {name: np.zeros_like(values) for name, values in self.weights.items()}
        widths = [level.gray.shape[1] // 2 for level in pyramid.levels]
        depths = range(finest, len(pyramid.levels))
        steps: dict[tuple[str, int], Backward] = {}

        def layer(role: str, depth: int, planes: np.ndarray) -> np.ndarray:
            out, steps[role, depth] = self._convolved(sums, layer_name(role, depth), planes, widths[depth])
            return out

        levels = [blank_planes(*size_of(self.layers, pyramid, "encode", depth)) for depth in range(finest)]
        encode(self.layers, pyramid, levels)
        for depth in depths:
            level, n_inputs = pyramid.levels[depth], self.weights[layer_name("encode", depth)].shape[-1]
            planes = blank_planes(len(level.gray) // 2, n_inputs, widths[depth])
            write_cues(level, pyramid.paper, pyramid.contrast, 0, planes)
            if depth:
                pool(levels[-1], widths[depth - 1], 0, planes)
            else:
                grays = planes[:, :4, 1 : widths[0] + 1]
            planes = layer("encode", depth, planes)
            levels.append(layer("mix", depth, planes) if depth >= SHARED else planes)
        passed, odds = np.zeros_like(levels[-1]), {}
        for depth in reversed(depths):
            both = np.zeros_like(levels[depth])
            add_enlarged(levels[depth], passed, 0, np.empty(passed.shape[2], np.uint64), both)
            passed = layer("pass", depth, layer("decode", depth, both))
            if depth >= SHARED:
                odds[depth] = passed[:, 0, 1 : widths[depth] + 1]
        if not finest:
            rules = passed[..., 1 : widths[0] + 1]
            cells = (rules[:, :4] + rules[:, 4:] * grays).reshape(len(grays), 2, 2, -1)
            odds[0] = np.stack([cells[:, :, 0], cells[:, :, 1]], -1).reshape(pyramid.levels[0].gray.shape)

        def backward(given: Odds) -> Weights:
            by_level: Odds = {}
            for depth in depths:
                if depth:
                    n_passed = len(self.weights[layer_name("pass", depth)])
                    gradient = np.zeros((len(levels[depth]), n_passed, widths[depth]), np.float32)
                    gradient[:, 0] = given.get(depth, 0)
                else:
                    cells = given[0].reshape(len(grays), 2, -1, 2).transpose(0, 1, 3, 2).reshape(grays.shape)
                    gradient = np.concatenate([cells, cells * grays], axis=1)
                if depth > finest:
                    _add_halved(by_level[depth - 1], gradient)
                by_level[depth] = np.ascontiguousarray(steps["decode", depth](steps["pass", depth](gradient)))
            for depth, gradient in reversed(by_level.items()):
                gradient = steps["encode", depth](
                    steps["mix", depth](gradient) if depth >= SHARED else gradient
                )
                if depth > finest:
                    pooled = np.ascontiguousarray(gradient[:, -levels[depth - 1].shape[1] :])
                    _add_unpooled(pooled, levels[depth - 1], by_level[depth - 1])
            return sums

        return odds, backward

    def _convolved(
        self, sums: Weights, name: str, planes: np.ndarray, width: int
    ) -> tuple[np.ndarray, Backward]:
        """A layer's outputs, and its backward step, which adds to `sums` and leaves out the cues."""
        layer, height, (n_outputs, size, _, n_inputs) = self.layers[name], len(planes), sums[name].shape
        out = blank_planes(height, n_outputs, width)
        if size == 1:
            combine(layer, planes, out)
        else:
            convolve_mixed(layer, planes, width, out)

        def backward(gradient: np.ndarray) -> np.ndarray:
            if size == 1:
                sums[f"{name}_bias"] += np.einsum("ykx->k", gradient)
                sums[name][:, 0, 0] += (gradient @ planes[..., 1 : width + 1].swapaxes(1, 2)).sum(axis=0)
                return layer.filters[:, 0, 0].T @ gradient
            bordered = blank_planes(height + 2, n_outputs, width + 2)
            _rectify(np.ascontiguousarray(gradient), out, bordered, sums[f"{name}_bias"])
            tall = np.concatenate([planes[:1], planes, planes[-1:]])
            three_rows = as_strided(tall, (height, 3 * n_inputs, width + 2), tall.strides).swapaxes(1, 2)
            for j in range(3):
                products = bordered[1:-1, :, 2 : width + 2] @ three_rows[:, j : j + width]
                sums[name][:, :, j] += products.sum(axis=0).reshape(n_outputs, 3, n_inputs)
            if name not in self.transposed:
                return gradient[:, :0]
            spread = blank_planes(height + 2, len(self.transposed[name].biases), width + 2)
            convolve_mixed(self.transposed[name], bordered, width + 2, spread)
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
