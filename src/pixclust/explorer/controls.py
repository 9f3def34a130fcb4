"""The views and their controls. The front end builds its form from this table."""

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
    """One setting: a menu if it has `choices`, a slider if it has a `span`, and otherwise a checkbox.

    Attributes:
        default: where it starts.
        choices: each value, with its label.
        span: a slider's least value, greatest value and step. A larger number may be typed.
        when: it applies only while each of these settings has one of the values listed.
    """

    name: str
    label: str
    default: Setting
    choices: Mapping[str, str] | None = None
    span: tuple[float, float, float] | None = None
    when: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def checked(self, value: object) -> Setting:
        if self.choices:
            return one_of(self.name, value, self.choices)
        if self.span:
            least, _, step = self.span
            if isinstance(step, int):
                return whole_number(self.name, value, int(least))
            real = float(number(self.name, value, least))
            return int(real) if real.is_integer() else real
        if not isinstance(value, bool):
            raise OptionError(f"{self.name} must be True or False, not {value!r}.")
        return value


def _method(default: str, *names: str) -> Control:
    labels = {
        "kmeans": "k-means",
        "gmm": "Gaussian mixture",
        "fcm": "Fuzzy c-means",
        "meanshift": "Mean shift",
    }
    return Control(
        "method", "Method", "default", {"default": default} | {name: labels[name] for name in names}
    )


def _start(**when: tuple[str, ...]) -> tuple[Control, ...]:
    labels = {"split": "Variance split", "k-means++": "k-means++", "random": "Random pixels"}
    return (
        Control("init", "Start", "split", {name: labels[name] for name in STARTS}, when=when),
        Control("seed", "Seed", 0, span=(0, 20, 1), when=when | {"init": ("k-means++", "random")}),
    )


_TAKES_K = ("default", "kmeans", "gmm", "fcm")
_RULES = {"fixed": "You", "auto": "Auto", "xmeans": "x-means", "gmeans": "G-means", "roughset": "Rough set"}
_SPACE_LABELS = {"lab": "Lab", "ycbcr": "YCbCr", "raw": "Raw values", "standard": "Standardized"}
_SPACE = Control("space", "Space", "auto", {name: _SPACE_LABELS.get(name, name.title()) for name in SPACES})
_CLEANING = (
    Control("smooth", "Smoothing, px", 0, span=(0, 12, 0.5)),
    Control("min_region", "Min. region, px", 0, span=(0, 500, 1)),
)
_COVARIANCES = {"full": "Full", "diag": "Diagonal", "spherical": "Spherical", "tied": "Tied"}
_DITHERS = {"diffusion": "Error diffusion", "ordered": "Ordered", "none": "None"}

#: Each view is named after its function and its command. "default" as a method leaves the option out.
VIEWS: dict[str, tuple[Control, ...]] = {
    "segment": (
        Control("k", "Classes, K", 4, span=(1, 24, 1), when={"method": _TAKES_K, "rule": ("fixed",)}),
        Control("rule", "K chosen by", "auto", _RULES, when={"method": _TAKES_K}),
        _method("Default", "kmeans", "gmm", "fcm", "meanshift"),
        Control("covariance", "Covariance", "full", _COVARIANCES, when={"method": ("gmm",)}),
        *_start(method=_TAKES_K, rule=("fixed",)),
        _SPACE,
        *_CLEANING,
    ),
    "regions": (
        Control("detail", "Detail", 1, span=(0.1, 4, 0.1)),
        _method("Cluster and merge", "meanshift"),
    ),
    "binarize": (
        _method("k-means (Otsu)", "gmm", "fcm"),
        *_start(),
        Control("document", "Find the writing (documents)", False),
        *_CLEANING,
    ),
    "quantize": (
        Control("colors", "Colors", 16, span=(2, 256, 1)),
        Control("dither", "Dithering", "diffusion", _DITHERS),
        Control("format", "Format", "png", {"png": "PNG", "gif": "GIF", "webp": "WebP"}),
    ),
}


def applicable(view: str, settings: Mapping[str, object]) -> dict[str, Setting]:
    """The checked values of the view's controls that apply. Those that `settings` lacks have defaults."""
    controls = {control.name: control for control in VIEWS[one_of("view", view, VIEWS)]}
    values: dict[str, object] = {name: control.default for name, control in controls.items()}
    values |= {one_of(f"A setting of {view}", name, controls): value for name, value in settings.items()}
    return {
        name: control.checked(values[name])
        for name, control in controls.items()
        if all(values[other] in allowed for other, allowed in control.when.items())
    }


def from_keywords(view: str, keywords: Mapping[str, object]) -> dict[str, Setting]:
    """The settings for keywords as the library takes them, where `k` is a number or the name of a rule."""
    settings = dict(keywords)
    if isinstance(settings.get("k"), str):
        settings["rule"] = one_of("k", settings.pop("k"), list(_RULES)[1:])
    elif "k" in settings and view == "segment":
        settings["rule"] = "fixed"
    if view == "binarize" and settings.get("method") == "kmeans":
        del settings["method"]
    values = applicable(view, settings)
    if unused := [name for name in settings if name not in values]:
        raise OptionError(f"{unused[0]} cannot apply with the other settings.")
    return values
