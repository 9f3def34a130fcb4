"""The views and their controls. Each front end builds its form from this table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pixclust.checks import number, one_of, whole_number
from pixclust.cluster.seeding import STARTS
from pixclust.color.spaces import SPACES
from pixclust.errors import OptionError

#: The value of a control.
Setting = bool | int | float | str


@dataclass(frozen=True)
class Control:
    """One setting: a menu if it has `choices`, else a slider if it has a `span`, and otherwise a checkbox.

    Attributes:
        default: where it starts.
        choices: each value, with its label.
        span: a number's least value, greatest value and step. A larger number may be typed.
        when: it applies only while each of these settings has one of the values listed. "examples" counts
            as a setting, which is true if there are any.
        zero: what a value of 0 means, if it is not simply the number.
        unit: the number that is shown is the value divided by this.
    """

    name: str
    label: str
    default: Setting
    choices: Mapping[Setting, str] | None = None
    span: tuple[float, float, float] | None = None
    when: Mapping[str, tuple[Setting, ...]] = field(default_factory=dict)
    zero: str = ""
    unit: int = 1

    def checked(self, value: object) -> Setting:
        if self.span:
            least, _, step = self.span
            if isinstance(step, int):
                return whole_number(self.name, value, int(least))
            real = float(number(self.name, value, least))
            return int(real) if real.is_integer() else real
        if self.choices:
            return one_of(self.name, value, list(map(str, self.choices)))
        if not isinstance(value, bool):
            raise OptionError(f"{self.name} must be True or False, not {value!r}.")
        return value


_Menu = dict[Setting, str]

_METHODS = {"kmeans": "k-means", "gmm": "Gaussian mixture", "fcm": "Fuzzy c-means", "meanshift": "Mean shift"}
_STARTS = {"split": "Variance split", "k-means++": "k-means++", "random": "Random pixels"}
_SPACES = {"lab": "Lab", "ycbcr": "YCbCr", "raw": "Raw values", "standard": "Standardized"}
_RULES: _Menu = {
    "fixed": "You",
    "auto": "Auto",
    "xmeans": "x-means",
    "gmeans": "G-means",
    "roughset": "Rough set",
}
_FEATURES: _Menu = {
    "values": "Values",
    "context": "Context",
    "texture": "Texture",
    "nd": "Index of two bands",
}
_COVARIANCES: _Menu = {"full": "Full", "diag": "Diagonal", "spherical": "Spherical", "tied": "Tied"}
_DITHERS: _Menu = {"diffusion": "Error diffusion", "ordered": "Ordered", "none": "None"}

#: A palette's limit. A target size starts from it, as the search for that size only takes colors away.
_MOST_COLORS = 256

#: The front end chooses K, or a rule for it, only under these conditions.
_TAKES_K: dict[str, tuple[Setting, ...]] = {
    "method": ("default", "kmeans", "gmm", "fcm"),
    "examples": (False,),
}


def _method(default: str, *names: str) -> Control:
    choices: _Menu = {"default": default, **{name: _METHODS[name] for name in names}}
    return Control("method", "Method", "default", choices)


def _start(**when: tuple[Setting, ...]) -> tuple[Control, ...]:
    return (
        Control("init", "Start", "split", {name: _STARTS[name] for name in STARTS}, when=when),
        Control("seed", "Seed", 0, span=(0, 20, 1), when=when | {"init": ("k-means++", "random")}),
    )


def _after_fitting(classes: _Menu | None = None) -> tuple[Control, ...]:
    when = {"objects": (True,)}
    return (
        Control("smooth", "Smoothing, px", 0, span=(0, 12, 0.5)),
        Control("min_region", "Min. region, px", 0, span=(0, 500, 1)),
        Control("objects", "Find objects", False),
        Control("object_class", "Of class", 1, classes, (0, 23, 1), when),
        Control("split", "Split those that touch", False, when=when),
        Control("min_size", "Min. object, px", 0, span=(0, 500, 1), when=when, zero="Auto"),
    )


#: Each view is named after its function and its command. "default" as a method leaves the option out.
VIEWS: dict[str, tuple[Control, ...]] = {
    "segment": (
        Control("k", "Classes, K", 4, span=(1, 24, 1), when=_TAKES_K | {"rule": ("fixed",)}),
        Control("rule", "K chosen by", "auto", _RULES, when=_TAKES_K),
        Control("features", "Features", "values", _FEATURES),
        Control(
            "scale", "Scale, px", 0, span=(0, 64, 0.5), when={"features": ("context", "texture")}, zero="Auto"
        ),
        Control("band_a", "Band a", 2, span=(1, 12, 1), when={"features": ("nd",)}),
        Control("band_b", "Band b", 1, span=(1, 12, 1), when={"features": ("nd",)}),
        Control("flatten", "Flatten uneven light", False),
        _method("Default", "kmeans", "gmm", "fcm", "meanshift"),
        Control("covariance", "Covariance", "full", _COVARIANCES, when={"method": ("gmm",)}),
        *_start(**_TAKES_K, rule=("fixed",)),
        Control("space", "Space", "auto", {name: _SPACES.get(name, name.title()) for name in SPACES}),
        *_after_fitting(),
    ),
    "regions": (
        Control("detail", "Detail", 1, span=(0.1, 4, 0.1)),
        _method("Cluster and merge", "meanshift"),
    ),
    "binarize": (
        _method("k-means (Otsu)", "gmm", "fcm"),
        *_start(),
        Control("document", "Find the writing (documents)", False),
        Control("flatten", "Flatten uneven light", False, when={"document": (False,)}),
        *_after_fitting({0: "Dark", 1: "Light"}),
    ),
    "quantize": (
        Control("colors", "Colors", 16, span=(2, _MOST_COLORS, 1)),
        Control("dither", "Dithering", "diffusion", _DITHERS),
        Control("format", "Format", "png", {"png": "PNG", "gif": "GIF", "webp": "WebP"}),
        Control("size", "Target size, kB", 0, span=(0, 1_000_000, 5000), zero="Any", unit=1000),
        Control("stretch", "Stretch from black to white", False),
    ),
}


def applicable(view: str, settings: Mapping[str, object], has_examples: bool = False) -> dict[str, Setting]:
    """The checked values of the view's controls that apply. Those that `settings` lacks have defaults."""
    controls = {control.name: control for control in VIEWS[one_of("view", view, VIEWS)]}
    values: dict[str, object] = {name: control.default for name, control in controls.items()}
    values |= {one_of(f"A setting of {view}", name, controls): value for name, value in settings.items()}
    values["examples"] = has_examples
    return {
        name: control.checked(values[name])
        for name, control in controls.items()
        if all(values[other] in allowed for other, allowed in control.when.items())
    }


def from_keywords(view: str, keywords: Mapping[str, object]) -> dict[str, Setting]:
    """The settings for keywords as the library takes them.

    `k` is a number or the name of a rule, and `objects` is the number of a class.
    """
    settings = dict(keywords)
    if isinstance(settings.get("k"), str):
        settings["rule"] = one_of("k", settings.pop("k"), list(map(str, _RULES))[1:])
    elif "k" in settings and view == "segment":
        settings["rule"] = "fixed"
    if not isinstance(settings.get("objects", False), bool):
        settings |= {"objects": True, "object_class": settings["objects"]}
    if settings.get("size"):
        settings.setdefault("colors", _MOST_COLORS)
    if view == "binarize" and settings.get("method") == "kmeans":
        del settings["method"]
    values = applicable(view, settings)
    if unused := [name for name in settings if name not in values]:
        raise OptionError(f"{unused[0]} cannot apply with the other settings.")
    return values
