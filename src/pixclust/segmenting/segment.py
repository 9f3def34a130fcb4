"""`segment`: classes of pixels, by their values or their features."""

# The overloads overlap by design, and the first that matches is right: a str is a Sequence too.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, SupportsIndex, Unpack, cast, overload

from pixclust.checks import checked_seed, flag
from pixclust.choose.registry import as_rule
from pixclust.choose.rule import Choice, Rule
from pixclust.cluster.method import Method
from pixclust.cluster.registry import as_method
from pixclust.errors import OptionError
from pixclust.image.ignore import IgnoreLike, as_ignore
from pixclust.image.scene import Scene
from pixclust.io.arrays import ChannelAxis
from pixclust.io.types import ImageLike
from pixclust.pipeline.fitting import Clustering, fit_and_label
from pixclust.pipeline.inputs.restating import Restated
from pixclust.pipeline.inputs.scenes import Images, one_or_all, open_scenes, sources_of
from pixclust.pipeline.inputs.units import unless_lengths
from pixclust.pipeline.options import (
    Masks,
    MethodName,
    RuleName,
    SegmentOptions,
    SpaceName,
    are_values,
    class_count,
    initial_centers,
)
from pixclust.pipeline.preparation import Preparation, Prepared
from pixclust.pipeline.tidying import Tidying
from pixclust.results.label_image import OwnArray
from pixclust.results.segmentation import Model, Segmentation
from pixclust.runtime.threads import using_threads

if TYPE_CHECKING:
    from pixclust.features.feature import Feature
    from pixclust.features.options import FeaturesLike
    from pixclust.marks.marks import Marks, MarksLike

_K = SupportsIndex | Rule | RuleName


@overload
def segment(image: OwnArray, k: _K = "auto", **options: Unpack[SegmentOptions]) -> Segmentation[OwnArray]: ...
@overload
def segment(image: ImageLike, k: _K = "auto", **options: Unpack[SegmentOptions]) -> Segmentation: ...
@overload
def segment(
    image: Sequence[OwnArray], k: _K = "auto", **options: Unpack[SegmentOptions]
) -> list[Segmentation[OwnArray]]: ...
@overload
def segment(
    image: Sequence[ImageLike], k: _K = "auto", **options: Unpack[SegmentOptions]
) -> list[Segmentation]: ...
def segment(
    image: Images,
    k: _K = "auto",
    *,
    method: Method | MethodName | None = None,
    features: "FeaturesLike" = "values",
    flatten: bool | float = False,
    examples: "MarksLike | Sequence[MarksLike | None] | None" = None,
    space: SpaceName = "auto",
    mask: Masks = None,
    ignore: IgnoreLike | None = None,
    channel_axis: ChannelAxis = "auto",
    smooth: float = 0,
    min_region: int = 0,
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Segmentation[object] | Sequence[Segmentation[object]]:
    """Sort the pixels of an image into classes by their values, or by features.

    Args:
        image: a path, an array, a Pillow image or what `read` returns. A list shares one model.
        k: the number of classes, or a rule that chooses it: a name, or one such as `Auto(k_max=8)`.
        method: how to fit: a name, or a method such as `KMeans(n_init=4)`.
        features: what is clustered: "values", "context", "texture", a `NormalizedDifference`, an array or
            file of the image's extent, or a list of these with equal say. They may pick the method and the
            automatic rule, if none is named.
        flatten: take out light that changes smoothly across an image, and between the images of a list.
            A number is the length in pixels over which it may change.
        examples: some pixels' classes, which name the result's: an array or raster of codes in which 0 is
            unmarked, or a vector file (see `Shapes`); for a list of images, also a list of these or None.
        space: where distance is measured. "auto" is "lab" for color pictures and "raw" for the rest, but
            "standard" if bands are in different units. The others are "oklab", "ycbcr" and "chroma".
        mask: true where pixels count: an array or a file, or a list with one for each image.
        ignore: a value or a color to leave out, "border" for a plain background, or an `Ignore`.
        channel_axis: the axis of an array that holds its bands, or None for a gray volume.
        smooth: the length in pixels over which neighbors vote on a pixel's class.
        min_region: connected regions of fewer pixels than this join a neighbor.
        exact: fit on every pixel instead of a summary.
        seed: for the sample and for random starts.
        threads: the most threads to use; by default, one for each core.

    Returns:
        A `Segmentation`, or a list of them for a list of images.
    """
    fitter, left_out, seed = as_method(method), as_ignore(ignore), checked_seed(seed)
    # A method settles K itself if it finds its own number of classes, or was given centers to start from.
    rule = as_rule(k) if fitter.takes_k and initial_centers(fitter) is None else None
    count, exact = None if rule else class_count(k, fitter), flag("exact", exact)
    kinds, tidying = _kinds(features, fitter, image), Tidying(smooth, min_region)
    with using_threads(threads):
        name, scenes = open_scenes(image, space, mask, left_out, channel_axis)
        name = unless_lengths(name, fitter, rule)
        tidying.check_memory(scenes)
        marks: Sequence[Marks | None] = [None] * len(scenes)
        names = choice = None
        if examples is not None:
            from pixclust.segmenting.examples import fit_to_examples, read_examples

            marks, names = read_examples(examples, scenes)
            _check_with_examples(k, fitter, exact, len(names))
        preparation, prepared = Preparation().learn(
            scenes, flatten, kinds, name, len(names or ()) or count, seed
        )
        refit, described = None if method is None else fitter, prepared
        if learned := preparation.features:
            name, described = "raw", [cast("Prepared", scene).evened for scene in prepared]
        if names:
            found = fit_to_examples(prepared, described, name, marks, refit, seed)
        elif learned:
            from pixclust.pipeline.class_means import in_own_bands

            rule, refit = rule and learned.rule(rule), refit or learned.method()
            found, choice = _clustered(prepared, name, rule or count, refit, exact, seed)
            found = in_own_bands(found, prepared, described)
        else:
            found, choice = _clustered(prepared, name, rule or count, refit, exact, seed)
        model = Model.of(found, described[0].image, left_out, preparation)
        if names:
            model = replace(model, names=names, classes=tuple(range(len(names))))
        results = [
            Segmentation.of(*_as_given(model, scene, own), labeling, tidying, found.run, choice, marked)
            for scene, own, labeling, marked in zip(scenes, prepared, found.labelings, marks, strict=True)
        ]
    return one_or_all(results, image)


def _clustered(
    scenes: Sequence[Scene], space: str, k: Rule | int | None, method: Method | None, exact: bool, seed: int
) -> tuple[Clustering, Choice | None]:
    if not isinstance(k, Rule):
        return fit_and_label(scenes, space, as_method(method), k, exact=exact, seed=seed), None
    from pixclust.pipeline.choosing import choose_and_label

    return choose_and_label(scenes, space, k, method, exact=exact, seed=seed)


def _check_with_examples(k: _K, method: Method, exact: bool, n_classes: int) -> None:
    if k not in ("auto", n_classes):
        raise OptionError(f"k={k!r} cannot apply: the examples name {n_classes} classes.")
    if exact or initial_centers(method) is not None:
        raise OptionError(f"{'exact' if exact else 'An init of centers'} cannot apply with examples.")


def _kinds(features: "FeaturesLike", method: Method, image: Images) -> list["Feature"]:
    """The kinds of features to compute; none for the pixels' own values."""
    if are_values(features):
        return []
    from pixclust.features.options import as_features

    if initial_centers(method) is not None:
        raise OptionError(
            "Centers in init cannot apply with features, as they are values of the image's bands."
        )
    return as_features(features, len(sources_of(image)))


def _as_given(model: Model, scene: Scene, prepared: Scene) -> tuple[Model, Scene, Scene]:
    """All three in the image's own bands and units, if it was fitted in those of another in its list."""
    if not isinstance(scene, Restated):
        return model, scene, prepared
    model = replace(model.restated(scene.given.image, scene.band_map), ignore=scene.ignore)
    return model, scene.given, prepared if model.preparation.is_learned else scene.given
