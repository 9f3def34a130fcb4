"""`flatten`: the light of some images, and what a model keeps in order to even others the same way."""

import math
import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import OptionError, PixclustWarning
from pixclust.image.image import Image
from pixclust.image.scene import Scene, map_scenes
from pixclust.lighting.exposure import Materials, shared_materials
from pixclust.lighting.mixture import Mixture
from pixclust.lighting.polynomial import shortest_length
from pixclust.lighting.removal import FrameLight, Lighting
from pixclust.lighting.survey import Survey, survey_frames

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
        origin, whitening, coloring: see `Materials`.
        means, variances, shares: its mixture.
    """

    length: float | None
    dimming: float
    black: np.ndarray
    origin: np.ndarray
    whitening: np.ndarray
    coloring: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    shares: np.ndarray

    def lighting(self, scene: Scene) -> Lighting:
        """The light of an image with the same bands and units, relative to this one."""
        surveys = survey_frames(scene, self.length)
        return self._lighting(surveys, [self._materials.shift(survey) for survey in surveys])

    @property
    def _materials(self) -> Materials:
        mixture = Mixture(self.means, self.variances, self.shares)
        return Materials(self.origin, self.whitening, self.coloring, mixture)

    def _lighting(self, surveys: list[Survey], shifts: list[np.ndarray]) -> Lighting:
        frames = []
        for survey, shift in zip(surveys, shifts, strict=True):
            new_black = self.black if shift.any() else survey.black
            frames.append(FrameLight(survey.shading, np.exp(shift) * self.dimming, survey.black, new_black))
        return Lighting(tuple(frames))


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
    shifts = [[materials.shift(survey) for survey in part] for part in surveys]
    black = np.median([survey.black for survey in frames], axis=0) if len(frames) > 1 else frames[0].black
    flattening = Flattening(length, 1.0, black, *materials[:3], *materials.mixture)
    dimming = _dimming(frames, [shift for part in shifts for shift in part], black, scenes[0].image)
    flattening = replace(flattening, dimming=dimming)
    return flattening, [flattening._lighting(*pair) for pair in zip(surveys, shifts, strict=True)]


def _dimming(surveys: list[Survey], shifts: list[np.ndarray], black: np.ndarray, image: Image) -> float:
    """What to divide by, if evening would take values past the top of the images' type."""
    if image.dtype.kind == "f" and not image.picture:
        return 1.0
    room, excess = np.log(np.maximum(white_level(image.dtype) - black, 1)), [0.0]
    for survey, shift in zip(surveys, shifts, strict=True):
        if (survey.shading or shift.any()) and not survey.is_clipped.all():
            tops = np.sort((survey.logs - (shift + room)[:, None]).max(axis=0)[~survey.is_clipped])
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
