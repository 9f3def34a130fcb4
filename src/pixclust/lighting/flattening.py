"""`flatten`: the light of some images, and what a model keeps in order to even others the same way."""

import itertools
import math
import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import OptionError, PixclustWarning
from pixclust.image.image import Image
from pixclust.image.scene import Scene, map_scenes
from pixclust.lighting.exposure import Exposure, Materials, shared_materials
from pixclust.lighting.mixture import Mixture
from pixclust.lighting.polynomial import shortest_length
from pixclust.lighting.removal import FrameLight, Lighting
from pixclust.lighting.survey import Survey, survey_frames
from pixclust.runtime.threads import parallel_map

_STAGE = "Flattening"

#: Evening may push this share of a frame's pixels past the top of their type: highlights, but not a class.
_MOST_CLIPPED = 0.002


@dataclass(frozen=True, eq=False)
class Flattening:
    """The even light in which a model was fitted.

    Attributes:
        length: the pixels over which light may go from bright to dark; None for the default.
        dimming: what all the images were divided by, so that the brightest values fit their type.
        black: (bands,), the stored value that stands for no light.
        origin, contrast, whitening, coloring: see `Materials`.
        means, variances, shares: its mixture.
    """

    length: float | None
    dimming: float
    black: np.ndarray
    origin: np.ndarray
    contrast: np.ndarray
    whitening: np.ndarray
    coloring: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    shares: np.ndarray

    def lighting(self, scene: Scene) -> Lighting:
        """The light of an image with the same bands and units, relative to this one."""
        surveys = survey_frames(scene, self.length)
        mixture = Mixture(self.means, self.variances, self.shares)
        materials = Materials(self.origin, self.contrast, self.whitening, self.coloring, mixture)
        return Lighting(tuple(self._light(survey, materials.exposure(survey)) for survey in surveys))

    def _light(self, survey: Survey, exposure: Exposure) -> FrameLight:
        gains = np.exp(exposure.shift) * self.dimming
        new_black = self.black + exposure.lift / gains if exposure.shift.any() else survey.black
        return FrameLight(survey.shading, gains, survey.black, new_black)


def checked_flatten(flatten: object) -> bool | float:
    """The option `flatten`: True, False, or a length in pixels."""
    if flatten is None or isinstance(flatten, bool | np.bool_):
        return bool(flatten)
    if not (isinstance(flatten, numbers.Real) and 1 < float(flatten) < math.inf):
        raise OptionError(f"flatten must be True, False or a length of more than 1 pixel, not {flatten!r}.")
    return float(flatten)


def flatten_scenes(scenes: Sequence[Scene], length: float | None = None) -> tuple[Flattening, list[Lighting]]:
    """Find the light of each scene, relative to an even light that they all share.

    The scenes must have the same bands and units. `Flattening.lighting` gives the same result for each.
    """
    _warn_if_too_short(length, [scene.image for scene in scenes])
    surveys = map_scenes(lambda scene, _: survey_frames(scene, length), scenes, _STAGE)
    frames = [survey for part in surveys for survey in part]
    materials = shared_materials(frames)
    if len(frames) == 1:
        exposures, black = [Exposure.same(len(materials.origin))], frames[0].black
    else:
        exposures = parallel_map(materials.exposure, frames)
        black = np.median([survey.black for survey in frames], axis=0)
    dimming = _dimming(frames, exposures, black, scenes[0].image)
    flattening = Flattening(length, dimming, black, *materials[:4], *materials.mixture)
    lights = map(flattening._light, frames, exposures)
    return flattening, [Lighting(tuple(itertools.islice(lights, len(part)))) for part in surveys]


def _dimming(surveys: list[Survey], exposures: list[Exposure], black: np.ndarray, image: Image) -> float:
    """What to divide by, if evening would take values past the top of the images' type."""
    if image.dtype.kind == "f" and not image.picture:
        return 1.0
    room, excess = np.log(np.maximum(white_level(image.dtype) - black, 1)), [0.0]
    for survey, exposure in zip(surveys, exposures, strict=True):
        if (survey.shading or exposure.shift.any()) and not survey.is_clipped.all():
            tops = np.sort((exposure.evened(survey.logs) - room[:, None]).max(axis=0)[~survey.is_clipped])
            excess.append(float(tops[-1 - int(_MOST_CLIPPED * len(tops))]))
    return math.exp(max(excess))


def _warn_if_too_short(length: float | None, images: list[Image]) -> None:
    if length is None:
        return
    image = max(images, key=lambda image: shortest_length(image.shape[image.frames :]))
    if length < (shortest := shortest_length(image.shape[image.frames :])):
        warnings.warn(
            f"flatten={length:g} is too short for {image.name}, so {shortest} pixels was used. "
            "To follow finer changes of light, flatten parts of the image one at a time.",
            PixclustWarning,
            stacklevel=4,
        )
