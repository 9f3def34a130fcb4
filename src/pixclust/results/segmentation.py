"""What `segment` returns, and its model. They share a module because each makes the other."""

# The overloads overlap by design, and the first that matches is right: a str is a Sequence too.
# mypy: disable-error-code="overload-overlap"

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, Unpack, cast, overload

import numpy as np

from pixclust.checks import whole_number
from pixclust.choose.rule import Choice
from pixclust.cluster.method import Run, Step
from pixclust.color.names import hex_code
from pixclust.errors import DataError, OptionError
from pixclust.image.checksum import checksum
from pixclust.image.ignore import Ignore, IgnoreLike, as_ignore
from pixclust.image.image import Image, Raster
from pixclust.image.pages import has_gaps
from pixclust.image.rasters import for_user
from pixclust.image.scene import Scene, map_scenes
from pixclust.io.arrays import ChannelAxis
from pixclust.io.files.atomic import Target
from pixclust.io.types import ImageLike
from pixclust.io.writing import write_bands, write_picture
from pixclust.pipeline.inputs.scenes import Images, one_or_all, scenes_for, sources_of
from pixclust.pipeline.labeling import Labeling
from pixclust.pipeline.model import BaseModel
from pixclust.pipeline.options import ApplyOptions, Masks, are_values
from pixclust.pipeline.preparation import Prepared
from pixclust.pipeline.tidying import Tidying, class_counts, regrouped
from pixclust.results.class_table import ClassRow, class_rows
from pixclust.results.label_image import Array, LabelImage, OwnArray
from pixclust.results.saving.labels import picture_format, save_labels
from pixclust.results.saving.legend import Legend, SaveOptions
from pixclust.runtime.threads import using_threads

if TYPE_CHECKING:
    from pixclust.features.feature import Feature
    from pixclust.features.options import FeaturesLike
    from pixclust.marks.marks import Marks, MarksLike
    from pixclust.results.accuracy.score import Score
    from pixclust.results.objects import Classes, Objects


class Model(BaseModel):
    """What `segment` learned. It also has the attributes of its `fit`, such as a mixture's `covariances`."""

    @overload
    def apply(self, image: OwnArray, **options: Unpack[ApplyOptions]) -> "Segmentation[OwnArray]": ...
    @overload
    def apply(self, image: ImageLike, **options: Unpack[ApplyOptions]) -> "Segmentation": ...
    @overload
    def apply(
        self, image: Sequence[OwnArray], **options: Unpack[ApplyOptions]
    ) -> "list[Segmentation[OwnArray]]": ...
    @overload
    def apply(self, image: Sequence[ImageLike], **options: Unpack[ApplyOptions]) -> "list[Segmentation]": ...
    def apply(
        self,
        image: Images,
        *,
        features: "FeaturesLike" = None,
        mask: Masks = None,
        ignore: IgnoreLike | None = None,
        channel_axis: ChannelAxis = "auto",
        smooth: float = 0,
        min_region: int = 0,
        threads: int | None = None,
    ) -> "Segmentation[object] | Sequence[Segmentation[object]]":
        """Label an image, or each of a list, without fitting. The options are those of `segment`.

        An `ignore` given here replaces the model's own. The model computes its features itself, but
        `features` must give the user's own arrays or files for the new images.
        """
        tidying = Tidying(smooth, min_region)
        learned, left_out = self.preparation.features, as_ignore(ignore)
        with using_threads(threads):
            if learned:
                own = learned.own_features(features, len(sources_of(image)))
                results = self._label_with(own, image, mask, left_out, channel_axis, tidying)
            elif are_values(features):
                results = self._label(image, mask, left_out, channel_axis, tidying)
            else:
                raise OptionError("features cannot apply: the model was fitted on the pixels' own values.")
        return one_or_all(results, image)

    def save(self, target: Target) -> None:
        """Write the model as versioned JSON, which `load_model` reads."""
        from pixclust.pipeline.model_file import write_model

        write_model(self, target)

    def _label(
        self, image: Images, mask: Masks, ignore: Ignore | None, channel_axis: ChannelAxis, tidying: Tidying
    ) -> "Sequence[Segmentation]":
        return self._label_with((), image, mask, ignore, channel_axis, tidying)

    def _label_with(
        self,
        features: Sequence["Feature"],
        image: Images,
        mask: Masks,
        ignore: Ignore | None,
        channel_axis: ChannelAxis,
        tidying: Tidying,
    ) -> "Sequence[Segmentation]":
        pairs = scenes_for(self, image, mask, ignore, channel_axis)
        tidying.check_memory(scene for _, scene in pairs)
        prepared = [
            model.preparation.apply(scene, features, at, len(pairs))
            for at, (model, scene) in enumerate(pairs)
        ]
        labelers = {scene: model.labeler for scene, (model, _) in zip(prepared, pairs, strict=True)}
        labelings = map_scenes(lambda scene, _: labelers[scene].label_scene(scene), prepared, "Labeling")
        return [
            Segmentation.of(model, scene, own, labeling, tidying)
            for (model, scene), own, labeling in zip(pairs, prepared, labelings, strict=True)
        ]


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote."""
    from pixclust.pipeline.model_file import read_model

    return read_model(path, Model)


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(LabelImage[Array]):
    """An image's pixels, sorted into classes, darkest first.

    Attributes:
        model: labels other images the same way.
        prepared: the scene as the model sees it, after its `preparation`.
        counts: (K,), the pixels in each class.
        inertia: the sum of squared distances of all valid pixels from their centers, in the working space
            and before any smoothing.
        run: the iterations that made the model; None after `Model.apply`.
        choice: why K was chosen, if a rule chose it.
        examples: the marked pixels of this image that the classes were learned from.
    """

    model: Model
    prepared: Scene
    counts: np.ndarray
    inertia: float
    tidying: Tidying
    run: Run | None = None
    choice: Choice | None = None
    examples: "Marks | None" = dataclasses.field(default=None, kw_only=True)
    _checksum: int | None = dataclasses.field(default=None, kw_only=True)

    @classmethod
    def of(
        cls,
        model: Model,
        scene: Scene,
        prepared: Scene,
        labeling: Labeling,
        tidying: Tidying,
        run: Run | None = None,
        choice: Choice | None = None,
        examples: "Marks | None" = None,
    ) -> Self:
        """The result for a scene, from the model's labels of the `prepared` scene before `tidying`."""
        labels, counts, inertia, *_ = tidying.tidied(model, prepared, labeling)
        # The centers of a model of gray are gray, so its result describes the gray picture.
        if model.preparation.by_gray:
            scene = prepared.given if isinstance(prepared, Prepared) else prepared
        return cls(scene, labels, model, prepared, counts, inertia, tidying, run, choice, examples=examples)

    def __post_init__(self) -> None:
        if self._checksum is None:
            object.__setattr__(self, "_checksum", self._current_checksum())

    @property
    def k(self) -> int:
        """The number of classes."""
        return self.model.k

    @property
    def centers(self) -> np.ndarray:
        """(K, bands), in the image's units."""
        return self.model.image_centers

    @property
    def colors(self) -> np.ndarray:
        """(K, 3) uint8, the color table."""
        return self.model.colors

    @property
    def label_colors(self) -> np.ndarray:
        """The colors in which labels are saved and drawn: `colors`, unless features left those much alike."""
        from pixclust.results import rendering

        return rendering.told_apart(self.colors) if self.model.preparation.features else self.colors

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names that `examples` or `merge` gave the classes."""
        return self.model.names

    @property
    def shares(self) -> np.ndarray:
        """(K,), each class's share of the valid pixels."""
        return self.counts / max(1, self.counts.sum())

    @property
    def history(self) -> tuple[Step, ...]:
        """`.centers` and `.objective` at the start and after each iteration; empty after `Model.apply`."""
        return tuple(self.run.history) if self.run else ()

    @property
    def converged(self) -> bool:
        """False if the fit was stopped by `max_iter`."""
        return self.run.converged if self.run else True

    @property
    def field(self) -> Array | None:
        """The float32 light that `flatten` divided the image by, in the labels' shape; None without it."""
        if not (isinstance(self.prepared, Prepared) and self.prepared.lighting):
            return None
        return self._placed(for_user(self.prepared.lighting.field(self.scene), len(self.image.shape)), None)

    def render(self) -> Array:
        """The image with each pixel at its class's center, bands last and with any alpha that it had.

        Pixels that were left out are NaN in floats, and otherwise the image's nodata value or 0.
        """
        from pixclust.results import rendering

        if self.image.alpha:
            self.check_unchanged()
        painted = rendering.rendered(self.centers, self.image, self.raster, self.image.alpha)
        pixels = cast("np.ndarray", for_user(painted, len(self.image.shape)))
        return self._placed(pixels[..., 0] if pixels.shape[-1] == 1 else pixels, None, "band")

    def memberships(self) -> Array:
        """(*shape, K) float32: how much each pixel belongs to each class; NaN where it was left out."""
        return self._placed(for_user(self._memberships(), len(self.image.shape)), None)

    def table(self) -> list[ClassRow]:
        """A row for each class in each frame: its size and color, its center, and this image's own means."""
        return class_rows(self)

    def objects(
        self, classes: "Classes", *, split: bool = False, min_size: int | None = None, fill_holes: bool = True
    ) -> "Objects[Array]":
        """The connected things of a class, or of several taken together. Each frame has its own.

        Args:
            classes: numbers or names.
            split: separate things that touch, at the neck between them, or in a crowd by their values.
            min_size: drop objects of fewer pixels. By default, those far smaller than the typical object.
            fill_holes: count what an object encloses as part of it.
        """
        from pixclust.results.objects import find_objects

        self.check_unchanged()
        return find_objects(self, self.model, classes, split, min_size, fill_holes)

    def save(self, target: Target, *, render: bool = False, **options: Unpack[SaveOptions]) -> None:
        """Write the labels, replacing any file whole. The suffix, or else `format`, says how.

        They are a raster with a color table (PNG, TIFF, GIF, OME-Zarr, NIfTI, .npy) or polygons (GeoPackage,
        GeoJSON, SVG). `codes` are the numbers to store for the classes, with 0 for what was left out, and
        `colors` their colors: each is a list, or a dict by name or number.

        With `render`, write the picture of the classes instead, which may also be a JPEG or WebP.
        """
        from pixclust.results import rendering

        n_labeled = int(self.counts.sum())
        if not render:
            save_labels(
                target, self.raster, self.image, Legend(self.label_colors, self.names), n_labeled, **options
            )
            return
        format = picture_format(target, self.image, options)
        gaps = has_gaps(self.image, n_labeled, format)
        if self.image.alpha:
            self.check_unchanged()
        pixels, like = rendering.for_saving(self.centers, self.colors, self.image, self.raster, gaps, format)
        write_picture(target, pixels, like=like, format=format)

    def save_memberships(self, target: Target, *, format: str | None = None) -> None:
        """Write `memberships()` as a float TIFF, NIfTI or .npy file, a window at a time."""
        write_bands(target, self._memberships(), like=self.image, names=self.names, format=format)

    def merge(self, groups: Mapping[str, Iterable[int | str] | int | str]) -> Self:
        """These labels, grouped and named as by `model.merge(groups)`. No pixel moves between groups."""
        return self._under(self.model.merge(groups))

    def score(self, truth: "MarksLike") -> "Score":
        """Compare the labels with `truth`, which is anything that `examples` takes, on its marked pixels.

        Classes go with the true ones by name. If no names agree, they are first matched one to one.
        """
        from pixclust.marks.reading import read_marks
        from pixclust.results.accuracy.score import score_of

        marks = read_marks(truth, self.image, "the truth", self.names or ())
        return score_of(self.raster, self.k, self.names, marks, self.examples)

    def changes(self, later: "Segmentation[object]") -> list[dict[str, object]]:
        """What changed into what: rows of `from`, `to`, `pixels`, `share` and, if known, `area` and `unit`.

        The two results must cover the same ground, and share a model or the names of their classes.
        """
        from pixclust.results.accuracy.changes import changes_between

        if not isinstance(later, Segmentation):
            raise OptionError(f"changes takes another result of segment, not a {type(later).__name__}.")
        return changes_between(
            (self.image, later.image), (self.model, later.model), (self.raster, later.raster)
        )

    def at(self, iteration: int) -> Self:
        """This image under the fit of `history[iteration]`."""
        if not self.history:
            raise OptionError("This result has no history: it comes from applying a model.")
        n_steps = len(self.history)
        fit = self.history[whole_number("iteration", iteration, -n_steps, n_steps - 1)].fit
        if fit is self.model.fit:
            return self
        values = self.model.to_image(fit.centers)
        return self._under(
            replace(self.model, fit=fit, values=self.model.values if values is None else values)
        )

    def preview(self, max_side: int = 1024) -> Self:
        """Every n-th row and column of the first frame or the middle slice, for display."""
        from pixclust.image.reducing import reduced

        self.check_unchanged()
        image = self.image
        planes, step = self._view(whole_number("max_side", max_side, 1))
        labels = reduced(self.raster, planes, step)
        small = Image(
            reduced(image.data, planes, step),
            image.picture,
            image.alpha,
            nodata=image.nodata,
            name=image.name,
        )
        scene = Scene.of(small, labels != self.nodata)
        tidying = Tidying(self.tidying.smooth / step, self.tidying.min_region // step**2)
        counts = class_counts(labels, self.k)
        result = replace(
            self, scene=scene, raster=labels, counts=counts, tidying=tidying, examples=None, _checksum=None
        )
        if not self.model.preparation.is_learned:
            return replace(result, prepared=scene)
        # Light and features depend on a pixel's neighbors, so they are picked out and not computed again.
        whole = self.prepared.image
        seen = Image(reduced(whole.data, planes, step), alpha=whole.alpha, name=image.name)
        return replace(result, prepared=Scene.of(seen, *scene.masks))

    def check_unchanged(self) -> None:
        """Refuse to go back to the pixels if the array that holds them has been written to since."""
        if self._current_checksum() != self._checksum:
            raise DataError(
                f"The pixels or mask of {self.image.name} have changed since they were segmented. "
                "Pass a copy of an array that you will write to."
            )

    def __repr__(self) -> str:
        classes = f"{self.k} class{'es' * (self.k > 1)} by {self.model.method} in {self.model.basis}"
        return f"<{self._title}: {classes}>"

    def _repr_html_(self) -> str:
        shares = (f"{share:.1%}" for share in self.shares)
        rows = list(zip(map(hex_code, self.label_colors), self.names or range(self.k), shares, strict=True))
        return self._html(self.label_colors, rows, f". {self.choice.reason}" if self.choice else "")

    def _current_checksum(self) -> int:
        # Soft memberships are computed from every pixel. Other results keep their labels, and a pass over
        # all the pixels would slow every call for the few that go back to them.
        return checksum(self.scene, complete=self.model.is_soft)

    def _memberships(self) -> Raster:
        from pixclust.results import rendering

        if self.model.is_soft:
            self.check_unchanged()
        return rendering.memberships(self.model, self.prepared, self.raster)

    def _under(self, model: Model) -> Self:
        """This image under another iteration's fit, or under another grouping of the same clusters."""
        self.check_unchanged()
        found = model.labeler.label_scene(self.prepared)
        if model.fit is self.model.fit:
            found = regrouped(Labeling(self.raster, self.counts, found.inertia), self.model, model)
        else:
            # The clusters were smoothed before any were merged.
            clusters = replace(model, classes=None, names=None)
            apart = clusters.labeler.label_scene(self.prepared) if model.classes else found
            tidied = self.tidying.tidied(clusters, self.prepared, apart)
            found = regrouped(tidied._replace(inertia=found.inertia), clusters, model)
        return replace(self, model=model, raster=found.labels, counts=found.counts, inertia=found.inertia)
