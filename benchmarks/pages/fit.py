"""Fit and rewrite the weights of pixclust.documents: python -m benchmarks.pages.fit

The network sees generated pages alone. Every seed is fixed, and the fit starts from nothing. It needs
PyTorch, and the fonts that `layout.FACES` names.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch.nn import functional

from benchmarks.pages import layout
from benchmarks.pages.marks import between
from pixclust import documents
from pixclust.documents.cues import N_CUES, write_cues
from pixclust.documents.pyramid import pyramid_of

#: The outputs, the inputs and the width of each layer's filter. See pixclust/documents/network.py.
_LAYERS = {
    "encode0": (8, N_CUES, 3),
    "encode1": (12, N_CUES + 8, 3),
    "encode2": (16, N_CUES + 12, 3),
    "encode3": (24, N_CUES + 24, 3),
    "mix3": (24, 24, 3),
    "decode3": (24, 24, 3),
    "pass3": (24, 24, 1),
    "decode2": (16, 16, 3),
    "pass2": (12, 16, 1),
    "decode1": (12, 12, 3),
    "pass1": (8, 12, 1),
    "decode0": (8, 8, 3),
    "pass0": (8, 8, 1),
}

#: How often each kind of page is drawn, if not once. Forms are left out, and serve only to measure.
_KINDS = {
    "manuscript": 8,
    "old print": 4,
    "poster": 3,
    "banner": 3,
    "figures": 2.5,
    "inks": 2.5,
    "table": 1.5,
    "photo": 1.5,
}

#: For each side of a page in pixels: how many pages there are, and how many make one step.
_SIDES = {256: (3200, 4), 512: (1000, 1), 1024: (90, 1)}

#: The pages' seeds start here, clear of those that tests and benchmarks use.
_FIRST_SEED = 1_000_000

_STEPS, _RATE = 18000, 0.01

#: Erasing ink costs this many times as much as adding some. The edges of old ink are so vague that a high
#: cost would only thicken it.
_INK_COST, _OLD_INK_COST = 1.8, 1.2

#: A mark with fewer pixels than this costs as much as if it had them, up to this factor.
_LEAST_MARK, _MOST_GAIN = 40, 15

Example = tuple[np.ndarray, np.ndarray, np.ndarray]


def example(side: int, number: int) -> Example:
    """A page, its ink, and the cost of an error at each pixel."""
    seed = _FIRST_SEED * side + number
    rng, kinds = np.random.default_rng(seed), [kind for kind in layout.OLD + layout.MODERN if kind != "form"]
    odds = np.array([_KINDS.get(kind, 1) / (2 if side > 256 and kind in layout.OLD else 1) for kind in kinds])
    kind = kinds[rng.choice(len(kinds), p=odds / odds.sum())]
    # Some pages are enlarged, as a scan finer than its lens is.
    zoom = rng.choice([1, 1, 2]) if side == 512 else rng.choice([1, 2, 4]) if side > 512 else 1
    drawn = side // zoom
    em = between(rng, 16, 75) if kind in layout.OLD else between(rng, 11, 50)
    em *= (drawn / 256) ** rng.uniform(0, 1) * (rng.random() > 0.04)
    # The page is cut from a larger one, so that writing and shading also run off its edges.
    top, left, bottom, right = rng.integers(drawn // 6, size=4) * (rng.random(4) < 0.35)
    page = layout.page(kind, seed, (top + drawn + bottom, left + drawn + right), em, (None, *layout.FACES))
    pixels, ink = (
        np.array(Image.fromarray(part[top : top + drawn, left : left + drawn]).resize((side, side)))
        for part in (page.pixels, (page.lines > 0) * np.uint8(255))
    )
    ink = ink > 127
    if kind in layout.OLD:
        return pixels, ink, np.where(ink, _OLD_INK_COST, 1).astype(np.float16)
    numbers, _ = ndimage.label(ink, np.ones((3, 3)))
    gain = np.clip(_LEAST_MARK * zoom / np.bincount(numbers.ravel()).clip(1), 1, _MOST_GAIN)
    return pixels, ink, np.where(ink, _INK_COST * gain[numbers], 1).astype(np.float16)


def varied(rng: np.random.Generator, page: Example) -> Example:
    """The example turned or mirrored, and perhaps in gray or with another tone curve."""
    # Most stay unmirrored, since writing that leans backward is a hint that it shows through.
    turns, across = rng.choice(4, p=[0.55, 0.08, 0.29, 0.08]), -1 if rng.random() < 0.12 else 1
    pixels, ink, cost = (np.rot90(part, turns)[:, ::across] for part in page)
    curve = (np.arange(256) / 255) ** between(rng, 0.8, 1.25) * rng.uniform(0.75, 1.08)
    pixels = (255 * curve).clip(0, 255).round().astype(np.uint8).take(pixels)
    if rng.random() < 0.015:  # A page that is black and white already.
        pixels = (~ink * np.uint8(255))[..., None]
    elif rng.random() < 0.25:
        gray = pyramid_of(pixels).levels[0].gray
        pixels = gray[..., None]
    return pixels, ink, cost


def cues_of(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """For each level, the cues as (height, width, N_CUES)."""
    pyramid = pyramid_of(pixels)
    for level in pyramid.levels:
        height, width = level.gray.shape
        cues = np.empty((height // 2, N_CUES, width // 2 + 1), np.float32)
        write_cues(level, pyramid.paper, pyramid.contrast, 0, cues)
        yield cues[..., 1:].transpose(0, 2, 1)


def logits(weights: dict[str, torch.Tensor], pages: list[np.ndarray]) -> torch.Tensor:
    """What documents/network.py computes, as (page, row, column, pixel of the cell). Ink is positive."""

    def layer(name: str, planes: torch.Tensor) -> torch.Tensor:
        outputs, inputs, size = _LAYERS[name]
        filters = weights[name].view(outputs, size, size, inputs).permute(0, 3, 1, 2)
        if size == 1:
            return functional.conv2d(planes, filters, weights[name + "_bias"])
        planes = functional.pad(planes, (1, 1, 1, 1), "replicate")
        return functional.conv2d(planes, filters, weights[name + "_bias"]).relu_()

    cues = [
        torch.from_numpy(np.ascontiguousarray(level)).permute(0, 3, 1, 2)
        for level in zip(*map(cues_of, pages), strict=True)
    ]
    encoded: list[torch.Tensor] = []
    for depth, planes in enumerate(cues):
        if depth:
            pooled = functional.max_pool2d(encoded[-1], 2, ceil_mode=True)
            unused = _LAYERS[f"encode{min(depth, 3)}"][1] - N_CUES - pooled.shape[1]
            planes = torch.cat([functional.pad(planes, (0, 0, 0, 0, 0, unused)), pooled], 1)
        planes = layer(f"encode{min(depth, 3)}", planes)
        encoded.append(layer("mix3", planes) if depth >= 3 else planes)
    passed = None
    for depth, planes in reversed(list(enumerate(encoded))):
        if passed is not None:
            planes = planes + functional.interpolate(passed[:, : planes.shape[1]], scale_factor=2)
        passed = layer(f"pass{min(depth, 3)}", layer(f"decode{min(depth, 3)}", planes))
    offsets, slopes = passed.chunk(2, 1)
    return (offsets + slopes * cues[0][:, :4]).permute(0, 2, 3, 1)


def _in_cells(planes: tuple[np.ndarray, ...]) -> torch.Tensor:
    """Pixels in the order that `logits` gives them."""
    pixels = torch.from_numpy(np.stack(planes)).float()
    return pixels.unfold(1, 2, 2).unfold(2, 2, 2).flatten(3)


def fitted(examples: dict[int, list[Example]], n_steps: int = _STEPS) -> dict[str, torch.Tensor]:
    """The weights after `n_steps` of the Muon optimizer."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    filters = {
        name: torch.randn(outputs, size * size * inputs)
        * ((1.5 if size > 1 else 0.4) / size**2 / inputs) ** 0.5
        for name, (outputs, inputs, size) in _LAYERS.items()
    }
    biases = {name + "_bias": torch.zeros(len(values)) for name, values in filters.items()}
    biases["pass0_bias"] += torch.tensor([-2.0] * 4 + [-1.0] * 4)  # At first, only dark pixels are ink.
    weights = {name: values.requires_grad_() for name, values in (filters | biases).items()}
    optimizers = [
        torch.optim.Muon(filters.values(), _RATE, weight_decay=0.02, momentum=0.9),
        torch.optim.Adam(biases.values(), _RATE / 3),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 50, 1 - step / n_steps))
        for optimizer in optimizers
    ]
    for _ in range(n_steps):
        side = rng.choice(list(_SIDES), p=[0.6, 0.37, 0.03])
        chosen = rng.integers(len(examples[side]), size=_SIDES[side][1])
        pages, ink, cost = zip(*(varied(rng, examples[side][number]) for number in chosen), strict=True)
        truth, costs = _in_cells(ink), _in_cells(cost)
        found = logits(weights, list(pages))
        functional.binary_cross_entropy_with_logits(found, truth, costs).backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.3)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    return weights


def save(weights: dict[str, torch.Tensor], path: Path) -> None:
    """Write the weights in the shapes that pixclust.documents.layers takes."""
    arrays = {name: values.detach().numpy() for name, values in weights.items()}
    for name, (outputs, inputs, size) in _LAYERS.items():
        arrays[name] = arrays[name].reshape(outputs, size, size, inputs)
    np.savez(path, **arrays)


def main() -> None:
    torch.set_num_threads(1)  # Sums then have one order.
    examples = {side: [example(side, n) for n in range(count)] for side, (count, _) in _SIDES.items()}
    save(fitted(examples), Path(documents.__file__).with_name("weights.npz"))


if __name__ == "__main__":
    main()
