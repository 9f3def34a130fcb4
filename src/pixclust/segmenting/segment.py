"""`segment`, and the labeling of other images with its model."""

from dataclasses import replace
from typing import Any

from pixclust.checks import checked_seed, flag, whole_number
from pixclust.choose.registry import as_rule
from pixclust.choose.rule import Rule
from pixclust.cluster.method import Method
from pixclust.cluster.registry import as_method
from pixclust.errors import OptionError
from pixclust.image.ignore import Ignore, as_ignore
from pixclust.image.image import Image
from pixclust.image.matching import is_tagged
from pixclust.image.scene import Scene, map_scenes
from pixclust.limits import MAX_CLASSES
from pixclust.pipeline.fitting import Fitted, Labeling, fit_and_label, label_scenes
from pixclust.pipeline.inputs.restating import Restated
from pixclust.pipeline.inputs.scenes import is_several, open_scenes, scenes_for
from pixclust.pipeline.inputs.units import unless_lengths
from pixclust.pipeline.model import Model
from pixclust.pipeline.tidying import Tidying
from pixclust.results.segmentation import Segmentation
from pixclust.runtime.threads import using_threads


def segment(
    image: Any,
    k: Any = "auto",
    *,
    method: Method | str | None = None,
    space: str = "auto",
    mask: Any = None,
    ignore: Any = None,
    channel_axis: Any = "auto",
    smooth: float = 0,
    min_region: int = 0,
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Sort the pixels of an image into classes by their values.

    Args:
        image: a path, an array, a Pillow image or what `read` returns. A list shares one model.
        k: the number of classes, or a rule that chooses it: a name, or one such as `Auto(k_max=8)`.
        method: how to fit: a name, or a method such as `KMeans(n_init=4)`.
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
    fitter, ignore, seed = as_method(method), as_ignore(ignore), checked_seed(seed)
    rule, exact = _rule(k, fitter), flag("exact", exact)
    k = None if rule else class_count(k, fitter)
    tidying = Tidying(smooth, min_region)
    with using_threads(threads):
        space, scenes = open_scenes(image, space, mask, ignore, channel_axis)
        space = unless_lengths(space, fitter, rule)
        tidying.check_memory(scenes)
        if rule:
            from pixclust.pipeline.choosing import choose_and_label

            refit = None if method is None else fitter
            fitted, labeled, choice = choose_and_label(scenes, space, rule, refit, exact=exact, seed=seed)
        else:
            (fitted, labeled), choice = fit_and_label(scenes, space, fitter, k, exact=exact, seed=seed), None
        model = model_of(fitted, labeled, scenes[0].image, ignore)
        results = [
            _result(*_as_given(model, scene), part, tidying, outcome=fitted.outcome, choice=choice)
            for scene, part in zip(scenes, labeled, strict=True)
        ]
    return results if is_several(image) else results[0]


def apply_model(
    model: Model,
    image: Any,
    mask: Any,
    ignore: Any,
    channel_axis: Any,
    smooth: float,
    min_region: int,
    threads: int | None,
) -> Any:
    """See `Model.apply`."""
    tidying = Tidying(smooth, min_region)
    with using_threads(threads):
        pairs = scenes_for(model, image, mask, as_ignore(ignore), channel_axis)
        scenes = [scene for _, scene in pairs]
        tidying.check_memory(scenes)
        models = {scene: own for own, scene in pairs}
        labeled = map_scenes(
            lambda scene, _: label_scenes([scene], models[scene].labeler)[0][0], scenes, "Labeling"
        )
        results = [_result(*pair, part, tidying) for pair, part in zip(pairs, labeled, strict=True)]
    return results if is_several(image) else results[0]


def model_of(fitted: Fitted, labeled: list[Labeling], image: Image, ignore: Ignore | None) -> Model:
    """The model of a fit to images like `image`."""
    space = fitted.summary.space
    sizes: Any = sum(part.counts for part in labeled)
    error = fitted.error * space.scaling.unit**2
    return Model(
        space,
        fitted.outcome.fit,
        fitted.values,
        sizes,
        error,
        image.dtype,
        image.picture,
        image.band_numbers,
        ignore,
        band_names=image.band_names,
        calibration=image.calibration if is_tagged(image.calibration) else None,
    )


def _as_given(model: Model, scene: Scene) -> tuple[Model, Scene]:
    """The model and the scene in the image's own bands and units, if it was fitted in another's."""
    if not isinstance(scene, Restated):
        return model, scene
    return replace(model.restated(scene.given.image, scene.band_map), ignore=scene.ignore), scene.given


def _result(model: Model, scene: Scene, labeled: Labeling, tidying: Tidying, **found: Any) -> Segmentation:
    return Segmentation(model, scene, *tidying.tidied(model, scene, labeled), tidying=tidying, **found)


def _rule(k: Any, method: Method) -> Rule | None:
    """The rule that `k` names. There is none if the method settles K itself, by its nature or its `init`."""
    settled = not method.takes_k or isinstance(getattr(method, "init", None), tuple)
    return None if settled else as_rule(k)


def class_count(k: Any, method: Method, name: str = "k") -> int | None:
    """Check the option `name`, which holds a number of classes, against the method."""
    automatic = isinstance(k, str) and k == "auto"
    if not method.takes_k:
        if not automatic:
            raise OptionError(
                f"{name}={k!r} cannot apply: the method {method.fit_type.kind} finds its own number "
                "of classes."
            )
        return None
    if isinstance(init := getattr(method, "init", None), tuple):
        if not automatic and k != len(init):
            raise OptionError(f"{name}={k!r} contradicts init, which has {len(init)} centers.")
        k = len(init)
    return whole_number(name, k, 1, MAX_CLASSES)
