"""`examples`: from marked pixels to named classes for all the pixels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from pixclust.cluster.examples import fit_examples
from pixclust.cluster.method import Method, Run, Step
from pixclust.errors import DataError, OptionError
from pixclust.image.blocks import pick
from pixclust.image.scene import Piece, Scene, Validity, map_scenes
from pixclust.marks.marks import Marks, MarksLike, OffImageError, sorted_keys
from pixclust.marks.reading import read_marks
from pixclust.pipeline.class_means import class_means
from pixclust.pipeline.fitting import Clustering, classified, summary_of
from pixclust.pipeline.inputs.units import settled_space
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, row_starts, sample

#: The unmarked pixels that are clustered: about 30 for each cluster.
_SAMPLE = 2000

#: The most examples that are used of each class. More cost time, and no longer move its prototypes.
_MOST_EXAMPLES = 2000

#: An odd number near 2**64 over the golden ratio. Its multiples are spread evenly.
_SPREAD = np.uint64(0x9E3779B97F4A7C15)


class _Examples(NamedTuple):
    """Valid marked pixels, their classes, their `ranks` in a fixed shuffle, and each class's marks in all."""

    pixels: np.ndarray
    classes: np.ndarray
    ranks: np.ndarray
    marked: np.ndarray


def read_examples(
    examples: MarksLike | Sequence[MarksLike | None], scenes: Sequence[Scene]
) -> tuple[list[Marks | None], tuple[str, ...]]:
    """Each image's marks, numbered alike, and the classes' names. Shapes need lie on only one image."""
    is_each = isinstance(examples, list | tuple)
    sources = cast("Sequence[MarksLike | None]", examples if is_each else [examples] * len(scenes))
    if len(sources) != len(scenes) or all(source is None for source in sources):
        raise OptionError(
            f"A list of examples needs an array, a file or None for each of the {len(scenes)} images, "
            "and not None for all."
        )
    found: list[Marks | None] = []
    for source, scene in zip(sources, scenes, strict=True):
        try:
            found.append(None if source is None else read_marks(source, scene.image, "the examples"))
        except OffImageError:
            if scene is scenes[-1] and not any(found):
                raise
            found.append(None)
    name = next(marks.name for marks in found if marks)
    keys = sorted_keys({key for marks in found if marks for key in marks.keys}, name)
    if len(keys) < 2:
        marked = f"only the class {keys[0]!r}" if keys else "nothing, as 0 is unmarked"
        raise DataError(f"There must be examples of two classes or more, but {name} marks {marked}.")
    return [marks and (marks if marks.keys == keys else marks.among(keys)) for marks in found], tuple(
        map(str, keys)
    )


def fit_to_examples(
    scenes: Sequence[Scene],
    described: Sequence[Scene],
    space: str,
    marks: Sequence[Marks | None],
    method: Method | None,
    seed: int,
) -> Clustering:
    """Fit one model to the scenes and their examples, and label them all. Classes keep the marks' order.

    Their `values` are their means in `described`: the same scenes before any features.
    """
    examples, drawn = _gathered(scenes, marks), sample(scenes, _SAMPLE, seed)
    summary = summary_of(drawn, settled_space(space, drawn.pixels, scenes), scenes[0].image)
    marked = Summary(Sample(examples.pixels, np.ones(len(examples.ranks)), examples.ranks), summary.space)
    scaling = summary.space.scaling
    fit = fit_examples(summary.values(), marked.values(), examples.classes, method, seed).in_working_space(
        scaling
    )
    found, labeler = classified(summary, Run((Step(fit, 0.0),), converged=True), fit.centers)
    run = Run((Step(fit, found.error * summary.weight),), converged=True)
    found = replace(found, run=run, labelings=labeler.label_scenes(scenes))
    return replace(found, values=class_means(found, described))


def _gathered(scenes: Sequence[Scene], marks: Sequence[Marks | None]) -> _Examples:
    """The examples of all scenes. Every class must have some."""
    marks_of = dict(zip(scenes, marks, strict=True))

    def gather(scene: Scene, offset: int) -> _Examples | None:
        own = marks_of[scene]
        return (
            scene.fold(partial(_in_piece, own, scene.validity, offset), _merged, "Reading") if own else None
        )

    examples = _merged([each for each in map_scenes(gather, scenes, "Reading") if each])
    first = next(each for each in marks if each)
    for number in np.flatnonzero(np.bincount(examples.classes, minlength=len(first.keys)) == 0):
        cause = (
            "lie only on pixels that are masked, ignored or nodata"
            if examples.marked[number]
            else "miss the image, or cover the center of no pixel"
        )
        raise DataError(
            f"The examples of the class {first.keys[number]!r} {cause}. Mark others, or remove it."
        )
    return examples


def _in_piece(marks: Marks, validity: Validity, offset: int, piece: Piece) -> _Examples:
    numbers = np.asarray(marks.numbers[piece.window]).reshape(-1)
    places = np.flatnonzero(numbers)
    marked = np.bincount(numbers[places] - 1, minlength=len(marks.keys))
    if len(places) and len(valid := validity.block(piece.pixels, piece.mask)[1]):
        places = places[valid[places] != 0]
    starts, length = row_starts(piece.window, marks.numbers.shape)
    ranks = (offset + starts[places // length] + places % length).astype(np.uint64) * _SPREAD
    kept = _first_of_each(classes := numbers[places].astype(np.int64) - 1, ranks)
    return _Examples(
        pick(piece.pixels, places[kept])[:, : validity.n_bands], classes[kept], ranks[kept], marked
    )


def _merged(parts: list[_Examples]) -> _Examples:
    pixels, classes, ranks = (np.concatenate([part[field] for part in parts]) for field in range(3))
    kept = _first_of_each(classes, ranks)
    return _Examples(
        pixels[kept], classes[kept], ranks[kept], np.sum([part.marked for part in parts], axis=0)
    )


def _first_of_each(classes: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The positions of each class's lowest ranks, which are the same however the image is cut into pieces."""
    order = np.lexsort((ranks, classes))
    return order[np.arange(len(order)) - classes[order].searchsorted(classes[order]) < _MOST_EXAMPLES]
