"""The features stage: learn each kind from the scenes, and join what they compute into one scene each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from pixclust.choose.rule import Rule
from pixclust.cluster.method import Method
from pixclust.color.spaces import COLOR_SPACES
from pixclust.errors import DataError, OptionError
from pixclust.features.feature import Extractor, Feature
from pixclust.features.given import Given, GivenExtractor, given_scene
from pixclust.features.options import FeaturesLike, as_features
from pixclust.image.image import Image, Raster
from pixclust.image.rasters import concatenated, mapped
from pixclust.image.scene import Scene, Validity, counted_pixels, map_scenes
from pixclust.pipeline.inputs.units import check_unit_range, settled_space
from pixclust.pipeline.keeping import Place, kept, place_for
from pixclust.summary.sample import sample

_STAGE = "Features"

#: Enough pixels to settle the working space, and for the variance of a kind to a few percent.
_SAMPLE = 1 << 13


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The features of a model.

    Attributes:
        space: the name of the working space in which they were computed.
        extractors: what each kind learned.
        sizes: the number of dimensions of each.
        weights: the factor of each, which gives them all the same variance. It is 1 for a kind alone.
    """

    space: str
    extractors: tuple[Extractor, ...]
    sizes: tuple[int, ...]
    weights: tuple[float, ...]

    @classmethod
    def learn(
        cls, features: Sequence[Feature], scenes: Sequence[Scene], space: str, k: int | None, seed: int
    ) -> tuple[Self, Sequence[Scene], Sequence[Scene]]:
        """What was learned; the scenes less the gaps in the user's own features; and their features."""
        inputs = [_inputs(features, scene, index) for index, scene in enumerate(scenes)]
        scenes = [row[0] for row in inputs]
        if any(each.uses_space for each in features):
            space = _settled(space, scenes, seed)
        space = "raw" if space == "auto" else space
        extractors = []
        for at, feature in enumerate(features, 1):
            column = [row[at] for row in inputs]
            if isinstance(feature, Given):
                column = _alike(column)
            extractors.append(feature.learn(column, space if feature.uses_space else "raw", k, seed))
        rows = dict(zip(map(id, scenes), inputs, strict=True))
        parts = map_scenes(lambda scene, _: _extracted(extractors, rows[id(scene)]), scenes, _STAGE)
        spill = any(each.is_costly for each in extractors)
        place = place_for([part for row in parts for part in row], scenes, min(len(features), 2), spill)
        parts = [_kept(extractors, row, place) for row in parts]
        counted = [counted_pixels(scene) for scene in scenes]
        weights = [1.0]
        if len(features) > 1:
            weights = [
                _weight(list(map(_as_scene, column, scenes, counted)), seed)
                for column in zip(*parts, strict=True)
            ]
        found = cls(space, tuple(extractors), tuple(part.shape[-1] for part in parts[0]), tuple(weights))
        return (
            found,
            scenes,
            list(map(_as_scene, (found._joined(row, place) for row in parts), scenes, counted)),
        )

    def apply(self, scene: Scene, own: Sequence[Feature], index: int, count: int) -> tuple[Scene, Scene]:
        """The scene less the gaps of the user's `own` features, and its features as a scene."""
        given = iter(own)
        kinds = [next(given) if isinstance(each, GivenExtractor) else None for each in self.extractors]
        inputs = _inputs(kinds, scene, index)
        parts = _extracted(self.extractors, inputs)
        if (sizes := tuple(part.shape[-1] for part in parts)) != self.sizes:
            raise DataError(f"The model is damaged: it has {self.sizes} features, but computes {sizes}.")
        place = place_for(parts, [scene], count)
        data = self._joined(parts, place) if len(parts) > 1 else kept(parts[0], place, _STAGE)
        return inputs[0], _as_scene(data, inputs[0], counted_pixels(inputs[0]))

    def method(self) -> Method | None:
        """The method that suits the kind with the most dimensions."""
        return self.extractors[self.sizes.index(max(self.sizes))].method()

    def rule(self, given: Rule) -> Rule:
        """The rule that suits a kind alone, within the limits of `given`, if that is the automatic one."""
        limits = {"k_min": given.k_min, "k_max": given.k_max}
        is_open = given.name == "auto" and given == replace(type(given)(), **limits)  # type: ignore[arg-type]
        own = self.extractors[0].rule() if is_open and len(self.extractors) == 1 else None
        return replace(own, k_min=given.k_min, k_max=given.k_max) if own else given

    def own_features(self, features: FeaturesLike, n_images: int) -> list[Feature]:
        """The user's own among the `features` given to `apply`, which may repeat those given to `segment`."""
        listed = [] if features is None else as_features(features, n_images)
        kinds = [each.kind for each in self.extractors]
        if other := [kind for each in listed if (kind := each.extractor_type.kind) not in kinds]:
            shown = "Your own features" if other[0] == GivenExtractor.kind else f"The features {other[0]!r}"
            raise OptionError(f"{shown} cannot apply: the model was fitted on {self.description}.")
        own: list[Feature] = [each for each in listed if isinstance(each, Given)]
        if len(own) != (needed := kinds.count(GivenExtractor.kind)):
            raise OptionError(
                f"The model was fitted on {needed} array{'s' * (needed > 1)} of your own features, but got "
                f"{len(own)}. Pass those of the new image as features= (--features)."
            )
        return own

    @property
    def description(self) -> str:
        """Such as "context + nd"."""
        return " + ".join("own features" if each.kind == "given" else each.kind for each in self.extractors)

    def _joined(self, parts: Sequence[Raster], place: Place) -> Raster:
        if len(parts) == 1:
            return parts[0]
        factors = np.repeat(self.weights, self.sizes).astype(np.float32)
        joined = mapped(concatenated(parts), len(parts[0].shape) - 1, partial(_scaled, factors))
        return kept(joined, "memory" if place == "memory" else "nowhere", _STAGE)


def _settled(space: str, scenes: Sequence[Scene], seed: int) -> str:
    image = scenes[0].image
    if space != "auto" and not (space in COLOR_SPACES and image.dtype.kind == "f"):
        return space
    pixels = sample(scenes, _SAMPLE, seed).pixels
    if space != "auto":
        check_unit_range(pixels, space, image)
    return settled_space(space, pixels, scenes)


def _inputs(features: Sequence[Feature | None], scene: Scene, index: int) -> list[Scene]:
    """The scene, and then the scene that each kind reads. All of them leave out the same pixels."""
    own = {
        at: given_scene(each.sources[index], scene.image)
        for at, each in enumerate(features)
        if isinstance(each, Given)
    }
    if own:
        gaps = [mask for each in own.values() if (mask := counted_pixels(each)) is not None]
        scene = Scene(scene.image, scene.validity, (*scene.masks, *gaps))
        masks = () if (counted := counted_pixels(scene)) is None else (counted,)
        own = {at: replace(each, masks=masks) for at, each in own.items()}
    return [scene, *(own.get(at, scene) for at in range(len(features)))]


def _alike(scenes: list[Scene]) -> list[Scene]:
    """The user's own features for each image, which must be as many."""
    first = scenes[0].image
    for scene in scenes:
        _check_count(scene.image, first.n_bands, f"{first.name} has")
    return scenes


def _check_count(own: Image, count: int, other: str) -> None:
    if own.n_bands != count:
        raise DataError(f"The number of features in {own.name} is {own.n_bands}, but {other} {count}.")


def _extracted(extractors: Sequence[Extractor], inputs: Sequence[Scene]) -> list[Raster]:
    pairs = list(zip(extractors, inputs[1:], strict=True))
    for extractor, scene in pairs:
        if isinstance(extractor, GivenExtractor):
            _check_count(scene.image, len(extractor.origin), "the model was fitted on")
    return [extractor.extract(scene) for extractor, scene in pairs]


def _kept(extractors: Sequence[Extractor], parts: Sequence[Raster], place: Place) -> list[Raster]:
    return [
        kept(part, "nowhere" if place == "file" and not extractor.is_costly else place, _STAGE)
        for extractor, part in zip(extractors, parts, strict=True)
    ]


def _as_scene(features: Raster, scene: Scene, counted: Raster | None) -> Scene:
    """The features of a scene, of which the `counted` pixels count whatever their values."""
    like = scene.image
    image = Image(features, frames=like.frames, spacing=like.spacing, pages=like.pages, name=like.name)
    return Scene(image, Validity(image.n_bands, None), () if counted is None else (counted,))


def _weight(scenes: Sequence[Scene], seed: int) -> float:
    """The factor that brings the total variance of some features to 1."""
    deviation = np.sqrt(sample(scenes, _SAMPLE, seed).pixels.astype(float).var(axis=0).sum())
    return float(1 / deviation) if deviation > np.finfo(np.float32).tiny else 1.0


def _scaled(factors: np.ndarray, features: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):  # Pixels that are left out may hold anything.
        return features * factors
