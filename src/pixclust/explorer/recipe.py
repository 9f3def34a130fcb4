"""The settings of a result, and the library call, Python code and command line that they stand for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

import pixclust
from pixclust.cluster.registry import method_type
from pixclust.explorer.controls import VIEWS, Setting, applicable
from pixclust.explorer.spelling import Code, as_argument, call, command_line, flag, literal
from pixclust.image.image import Image
from pixclust.quantizing.result import Quantized
from pixclust.results.regions import Regions
from pixclust.results.segmentation import Segmentation

Result = Segmentation | Regions | Quantized

#: What the command puts between an input's stem and its result's suffix.
_TAGS = {"segment": "classes", "regions": "regions", "binarize": "binary", "quantize": "quantized"}

#: These settings start elsewhere than the library's default, so they are always spelled out.
_ALWAYS = ("k", "colors")

#: These settings are passed to the method, and not to the function.
_OF_THE_METHOD = ("init", "covariance")


@dataclass(frozen=True, eq=False)
class Origin:
    """The files that an image came from, if any, and the options of `read` that it was read with."""

    paths: tuple[str, ...] = ()
    reading: Mapping[str, object] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        name = PurePath(self.paths[0]).stem if self.paths and self.paths[0] != "-" else ""
        return re.sub(r"\.(nii|ome)$", "", name, flags=re.IGNORECASE) or "image"

    @property
    def file(self) -> str | None:
        """The file that is the image as it stands, if there is one."""
        is_file = len(self.paths) == 1 and not self.reading and Path(self.paths[0]).is_file()
        return self.paths[0] if is_file else None

    def python(self) -> str:
        """An expression for the image. One that is no file is taken to be in a variable."""
        source = "image"
        if self.paths not in ((), ("-",)):
            source = literal(self.paths[0] if len(self.paths) == 1 else list(self.paths))
        return call("read", [source], self.reading) if self.reading else source


class Recipe(NamedTuple):
    """A view, the settings that apply, and the iteration at which to stop, if it is not the last."""

    view: str
    settings: tuple[tuple[str, Setting], ...]
    iteration: int | None = None

    @classmethod
    def of(cls, view: str, settings: Mapping[str, object], iteration: int | None = None) -> "Recipe":
        return cls(view, tuple(applicable(view, settings).items()), iteration)

    @property
    def format(self) -> str | None:
        """The format that the settings ask for."""
        return next((str(value) for name, value in self.settings if name == "format"), None)

    def fit(self, image: Image) -> Result:
        """The finished result."""
        options, method_options = self._options()
        if method_options:
            options["method"] = method_type(str(options["method"]))(**method_options)
        return getattr(pixclust, self.view)(image, **options)

    def file_name(self, origin: Origin, suffix: str) -> str:
        return f"{origin.stem}.{_TAGS[self.view]}{suffix}"

    def python(self, origin: Origin, suffix: str) -> str:
        options, method_options = self._options()
        if method_options:
            options["method"] = Code(call(method_type(str(options["method"])).__name__, [], method_options))
        fit = call(self.view, [origin.python()], options)
        stop = "" if self.iteration is None else f".at({self.iteration})"
        saving = f"result.save({literal(self.file_name(origin, suffix))})"
        return f"import pixclust\n\nresult = {fit}{stop}\n{saving}"

    def command(self, origin: Origin, suffix: str) -> str | None:
        """For this system's shell. No command reads an array in memory, or stops at an iteration."""
        if not origin.paths or self.iteration is not None:
            return None
        options, method_options = self._options()
        if method_options:
            listed = ",".join(f"{name}={value}" for name, value in method_options.items())
            options["method"] = f"{options['method']}:{listed}"
        words = ["pixclust", self.view, *map(as_argument, origin.paths)]
        for name, value in {**origin.reading, **options}.items():
            words += flag(name, value)
        return command_line([*words, "-o", as_argument(self.file_name(origin, suffix))])

    def _options(self) -> tuple[dict[str, object], dict[str, Setting]]:
        """The keywords of the function and of its method, without those that are at their defaults."""
        defaults = {control.name: control.default for control in VIEWS[self.view]}
        options = {name: value for name, value in self.settings if name in _ALWAYS or value != defaults[name]}
        options.pop("format", None)
        if (rule := options.pop("rule", "fixed")) != "fixed":
            options = {"k": rule} | options
        method_options = {name: options.pop(name) for name in _OF_THE_METHOD if name in options}
        if method_options:
            options.setdefault("method", "kmeans")
        return dict(options), method_options
