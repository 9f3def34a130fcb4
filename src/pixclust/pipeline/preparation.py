"""From a scene as it was opened to the scene that a model is fitted on and labels.

The steps are gray, the model's bands and units, even light, and features. Each is skipped, and not even
imported, unless it was asked for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from pixclust.color.band_map import BandMap
from pixclust.image.blocks import pick
from pixclust.image.image import Calibration, Image
from pixclust.image.scene import Scene
from pixclust.pipeline.inputs.gray import gray_scene

if TYPE_CHECKING:
    from pixclust.features.feature import Feature
    from pixclust.lighting.flattening import Flattening
    from pixclust.lighting.removal import Lighting
    from pixclust.pipeline.featuring import FeatureSet


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepared(Scene):
    """A scene after flattening or features.

    Attributes:
        given: the scene before those, in its own bands and units.
        evened: the same in the model's bands and units and in even light. It leaves out what this scene does.
        lighting: what flattening took out.
    """

    given: Scene
    evened: Scene
    lighting: "Lighting | None"
    has_features: bool


def pixels_behind(scenes: Sequence[Scene], keys: np.ndarray) -> tuple[Image, np.ndarray] | None:
    """For a sample of features: an image that they are of, and its (n, bands) pixels at the sample's `keys`.

    None if the scenes are not features, or if those pixels would have to be read.
    """
    images = [each.evened.image for each in scenes if isinstance(each, Prepared) and each.has_features]
    arrays = [image.data for image in images if isinstance(image.data, np.ndarray)]
    if len(arrays) < len(scenes) or keys.dtype.kind != "i":  # The keys of a census are no places.
        return None
    starts = np.cumsum([0, *(image.size for image in images)])
    runs = np.split(keys, keys.searchsorted(starts[1:-1]))
    n_bands = images[0].n_bands
    pixels = [
        pick(array, run - start)[:, :n_bands] for array, run, start in zip(arrays, runs, starts, strict=False)
    ]
    return images[0], np.concatenate(pixels)


class Units(NamedTuple):
    """The type and calibration for which light and features were learned, and the `band_map` to them."""

    band_map: BandMap
    dtype: np.dtype
    calibration: tuple[Calibration, ...] | None

    def of(self, scene: Scene) -> Scene:
        """The scene in these bands and units."""
        from pixclust.pipeline.inputs.restating import restated, shared_dtype

        image = scene.image
        wide = np.result_type(self.dtype, shared_dtype([image], [self.band_map]))
        like = replace(image, band_numbers=None, band_names=None, calibration=self.calibration)
        return restated(scene, self.band_map, None, like, self.dtype if image.picture else wide)


@dataclass(frozen=True)
class Preparation:
    """What is done to every scene before a model sees it. The model stores this, so `apply` does the same.

    Attributes:
        by_gray: color pictures are converted to gray, as `binarize` does.
        units: set if the scenes are stored otherwise than those from which the next two were learned.
        flattening: the even light to bring them to.
        features: what is clustered in place of their values.
    """

    by_gray: bool = False
    units: Units | None = None
    flattening: "Flattening | None" = None
    features: "FeatureSet | None" = None

    @property
    def is_learned(self) -> bool:
        """Whether a pixel's class depends on other pixels, in a way that was learned from the images."""
        return bool(self.flattening or self.features)

    def learn(
        self,
        scenes: Sequence[Scene],
        flatten: object = False,
        features: Sequence["Feature"] = (),
        space: str = "raw",
        k: int | None = None,
        seed: int = 0,
    ) -> tuple[Self, Sequence[Scene]]:
        """This preparation with the light and features of the scenes, and the prepared scenes."""
        given = evened = [gray_scene(scene) for scene in scenes] if self.by_gray else scenes
        learned, lightings = self, None
        if flatten is not False:
            from pixclust.lighting.flattening import checked_flatten, flatten_scenes

            if length := checked_flatten(flatten):
                flattening, lightings = flatten_scenes(given, None if length is True else length)
                learned, evened = replace(self, flattening=flattening), _evened(given, lightings)
        seen = evened
        if features:
            from pixclust.pipeline.featuring import FeatureSet

            found, evened, seen = FeatureSet.learn(features, evened, space, k, seed)
            learned = replace(learned, features=found)
        return learned, _prepared(seen, given, evened, lightings) if learned.is_learned else given

    def apply(self, scene: Scene, own: Sequence["Feature"] = (), index: int = 0, count: int = 1) -> Scene:
        """The prepared scene, which has the same shape. It is number `index` of a list of `count`.

        `own` has the user's own features for the list, whose gaps are left out too.
        """
        given = gray_scene(scene) if self.by_gray else scene
        if not self.is_learned:
            return given
        seen = evened = self.units.of(given) if self.units else given
        lightings = [self.flattening.lighting(evened)] if self.flattening else None
        if lightings:
            seen = evened = _evened([evened], lightings, count)[0]
        if self.features:
            evened, seen = self.features.apply(evened, own, index, count)
        return _prepared([seen], [given], [evened], lightings)[0]

    def after(self, units: Units) -> Self:
        """The same for scenes that `units` must first turn into those that this takes."""
        if self.units:
            units = self.units._replace(band_map=units.band_map.then(self.units.band_map))
        return replace(self, units=units)


def _evened(scenes: Sequence[Scene], lightings: Sequence["Lighting"], count: int = 1) -> list[Scene]:
    from pixclust.pipeline.keeping import kept_scenes

    return kept_scenes(
        [light.removed(each) for light, each in zip(lightings, scenes, strict=True)], scenes, count
    )


def _prepared(
    seen: Sequence[Scene],
    given: Sequence[Scene],
    evened: Sequence[Scene],
    lightings: Sequence["Lighting"] | None,
) -> list[Scene]:
    from pixclust.pipeline.keeping import reread_like

    return [
        Prepared(
            reread_like(each.image, given[at].image),
            each.validity,
            each.masks,
            given=given[at],
            evened=evened[at],
            lighting=lightings[at] if lightings else None,
            has_features=each is not evened[at],
        )
        for at, each in enumerate(seen)
    ]
