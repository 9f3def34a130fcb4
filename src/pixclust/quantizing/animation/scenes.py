"""Dividing a clip where its colors change, so that each scene can have a palette of its own in a GIF."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Image
from pixclust.pipeline.pictures import count_frames, packed, packed_frames, unpacked
from pixclust.quantizing.fidelity import loss_of
from pixclust.quantizing.options import Options
from pixclust.quantizing.planning import Plan, make_plan
from pixclust.quantizing.survey import SAMPLE_SIZE, Survey, merge_surveys, survey_frame
from pixclust.runtime.progress import report
from pixclust.runtime.threads import parallel_stream

#: The fewest pixels sampled from a frame, which may be the only one of its scene.
_FRAME_SAMPLE = 3000

#: The surveys of a scene's frames are merged whenever there are this many, which bounds memory.
_MOST_WAITING = 32

#: A scene ends when this fraction of the pixels has other colors than in the frame before, as at a cut; or
#: the second fraction has other colors than in the scene's first frame, as after a fade or a long pan.
_CUT, _DRIFT = 0.2, 0.6

#: In a frame with fewer pixels, a palette of its own, of 768 bytes, costs more than it gains.
_FEWEST_PIXELS = 20_000


class Scene(NamedTuple):
    """The number of a scene's first frame; its packed `colors`, those as `shown` in sRGB, and the `solids`
    that are never dithered: those of its flat areas, or all if the palette holds them."""

    start: int
    colors: np.ndarray
    shown: np.ndarray
    solids: np.ndarray

    @classmethod
    def of(cls, start: int, survey: Survey, plan: Plan) -> "Scene":
        colors = packed(plan.palette)
        return cls(start, colors, plan.shown, colors if plan.fits else survey.solids)


def survey_clip(image: Image, options: Options) -> tuple[Survey, list[Scene]]:
    """Survey a whole clip. If it has several scenes, also fit a palette to each."""
    whole: list[Survey] = []
    scenes: list[Scene] = []
    for start, stop, survey in _scene_surveys(image):
        if stop - start < count_frames(image):
            scenes.append(Scene.of(start, survey, make_plan(survey, options, image.name, image.profile)))
        whole = [_merged([*whole, survey])]
    return replace(whole[0], loss=loss_of(image)), scenes


def _scene_surveys(image: Image) -> Iterator[tuple[int, int, Survey]]:
    """Yield each scene's first frame, the frame after its last, and its survey."""
    n_frames = count_frames(image)
    size, n_pixels = max(_FRAME_SAMPLE, SAMPLE_SIZE // n_frames), image.size // n_frames
    frames = enumerate(packed_frames(image))
    surveys = parallel_stream(lambda each: survey_frame(each[1], size, each[0]), frames, n_pixels)
    parts = [next(surveys)]
    start = 0
    first = last = _histogram(parts[0])
    for index, survey in enumerate(surveys, 1):
        shares = _histogram(survey)
        cut, drift = (np.abs(shares - other).sum() / 2 for other in (last, first))
        if n_pixels >= _FEWEST_PIXELS and (cut > _CUT or drift > _DRIFT):
            yield start, index, _merged(parts)
            start, parts, first = index, [], shares
        parts, last = [*(parts if len(parts) < _MOST_WAITING else [_merged(parts)]), survey], shares
        report("Reading", index + 1, n_frames)
    yield start, n_frames, _merged(parts)


def _histogram(survey: Survey) -> np.ndarray:
    """The share of the pixels in each of 8 x 8 x 8 cells of RGB."""
    colors, weights = survey.census.counts
    cells = (unpacked(colors)[:, :3] >> 5) @ np.array([1, 8, 64])
    return np.bincount(cells, weights, 512) / weights.sum()


def _merged(parts: list[Survey]) -> Survey:
    return replace(merge_surveys(parts), animated=True).thinned()
