"""The settings of a result, and the library calls that they stand for."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, cast

from pixclust.binarizing.binarize import binarize
from pixclust.checks import whole_number
from pixclust.cluster.registry import method_type
from pixclust.controls.table import VIEWS, Setting, applicable
from pixclust.errors import OptionError
from pixclust.features.registry import feature_type
from pixclust.image.image import Image
from pixclust.partitioning.regions import regions
from pixclust.quantizing.quantize import quantize
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import Encoding
from pixclust.results.regions import Regions
from pixclust.results.segmentation import Segmentation
from pixclust.segmenting.segment import segment

Result = Segmentation | Regions | Quantized

_JOBS: dict[str, Callable[..., Result]] = {
    "segment": segment,
    "regions": regions,
    "binarize": binarize,
    "quantize": quantize,
}

#: These settings start elsewhere than the library's default, so they are always spelled out.
_ALWAYS = ("k", "colors", "band_a", "band_b", "object_class")

#: These settings are passed to the method, and not to the function.
_OF_THE_METHOD = ("init", "covariance")

#: These settings act on a finished fit, so changing them needs no new one.
AFTERWARDS = ("objects", "object_class", "split", "min_size", "size")


class Configured(NamedTuple):
    """A method or a kind of features that has options of its own: its name, its class and those options."""

    name: str
    type: type
    options: Mapping[str, Setting]


class Recipe(NamedTuple):
    """A view and the settings that apply.

    Attributes:
        iteration: where to stop, if not at the end.
        groups: each name with its classes, for `Segmentation.merge`.
    """

    view: str
    settings: tuple[tuple[str, Setting], ...]
    iteration: int | None = None
    groups: tuple[tuple[str, tuple[int | str, ...]], ...] = ()

    @classmethod
    def of(
        cls,
        view: str,
        settings: Mapping[str, object],
        iteration: int | None = None,
        *,
        has_examples: bool = False,
    ) -> "Recipe":
        return cls(view, tuple(applicable(view, settings, has_examples).items()), iteration)

    def get(self, name: str) -> Setting | None:
        """A setting's value, or None if it does not apply."""
        return dict(self.settings).get(name)

    def changed(self, **values: Setting) -> "Recipe":
        """This recipe with other values for some of its settings."""
        return self._replace(settings=tuple((dict(self.settings) | values).items()))

    @property
    def start(self) -> "Recipe":
        """The part of this recipe that `fit` needs before `finished` takes over."""
        return Recipe(self.view, tuple(pair for pair in self.settings if pair[0] not in AFTERWARDS))

    def fit(self, image: Image, **given: object) -> Result:
        """The result. `given` are further keywords of the view's function, such as `mask` and `examples`."""
        options = {
            name: value.type(**value.options) if isinstance(value, Configured) else value
            for name, value in self.options(image).items()
        }
        return self.finished(_JOBS[self.view](image, **options, **given))

    def finished(self, fitted: Result) -> Result:
        """The result, from that of `start`."""
        return self.last_step(self.classes(fitted))

    def classes(self, fitted: Result) -> Result:
        """The result of `start` at this recipe's iteration and in its groups, before objects are found."""
        if self.iteration is None and not self.groups:
            return fitted
        if not isinstance(fitted, Segmentation):
            raise OptionError(f"{self.view} has no iterations to show, and no classes to merge.")
        if self.iteration is not None:
            fitted = fitted.at(whole_number("iteration", self.iteration))
        return fitted.merge(dict(self.groups)) if self.groups else fitted

    def last_step(self, result: Result) -> Result:
        """The result, from that of `classes`: its objects, or the finest one that has the target size."""
        if isinstance(result, Segmentation) and self.get("objects"):
            return result.objects(cast(int, self.get("object_class")), **self.object_options)  # type: ignore[arg-type]
        if isinstance(result, Quantized) and (size := self.get("size")):
            return result.within(int(size), Encoding(str(self.get("format")), None, None), result.timing)
        return result

    @property
    def object_options(self) -> dict[str, Setting]:
        """The keywords of `Segmentation.objects` that are not at their defaults."""
        return {name: value for name in ("split", "min_size") if (value := self.get(name))}

    def options(self, image: Image) -> dict[str, Setting | Configured]:
        """The keywords of the view's function that are not at their defaults."""
        defaults = {control.name: control.default for control in VIEWS[self.view]}
        changed = {
            name: value for name, value in self.start.settings if name in _ALWAYS or value != defaults[name]
        }
        rule, format = changed.pop("rule", "fixed"), changed.pop("format", None)
        of_method = {name: changed.pop(name) for name in _OF_THE_METHOD if name in changed}
        of_features = {
            name.removeprefix("band_"): changed.pop(name)
            for name in ("scale", "band_a", "band_b")
            if name in changed
        }
        options: dict[str, Setting | Configured] = {**({} if rule == "fixed" else {"k": rule}), **changed}
        if of_method:
            name = str(changed.get("method", "kmeans"))
            options["method"] = Configured(name, method_type(name), of_method)
        if of_features:
            name = str(changed["features"])
            options["features"] = Configured(name, feature_type(name), of_features)
        if format == "gif":  # It holds neither partial opacity nor a wide gamut, so the palette must not.
            needs = {"hard_alpha": image.alpha, "srgb": image.stored is not None}
            options |= {name: True for name, is_needed in needs.items() if is_needed}
        return options
