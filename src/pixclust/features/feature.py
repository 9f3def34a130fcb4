"""What every kind of features shares: the options that users give, and what is learned from the images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pixclust.choose.rule import Rule
from pixclust.cluster.method import Method
from pixclust.image.image import Raster
from pixclust.image.scene import Scene


@dataclass(frozen=True, eq=False)
class Extractor:
    """Computes features. A subclass's fields (numbers, strings, tuples, arrays) are saved with the model."""

    #: The name of the kind, in `features=` and in a model's file.
    kind: ClassVar[str]

    #: Whether computing these again would take longer than reading them from a temporary file.
    is_costly: ClassVar[bool] = True

    def extract(self, scene: Scene) -> Raster:
        """(*shape, dimensions) float32, lazy as `Scene.map` is, and the same however it is cut into windows.

        Euclidean distance between features means unlikeness. A pixel that is left out may get any value, and
        never affects another's. Frames are independent of each other.
        """
        raise NotImplementedError

    def method(self) -> Method | None:
        """The method that suits these features, if it is not k-means."""
        return None

    def rule(self) -> Rule | None:
        """The rule for K that suits these features, if it is not the default."""
        return None

    def check(self) -> None:
        """Raise ValueError if fields from a file make no sense."""

    def reads(self, n_bands: int) -> bool:
        """Whether this suits an image of that many bands. A field `origin` has an entry for each band."""
        return len(getattr(self, "origin", range(n_bands))) == n_bands


#: The kinds whose modules have been imported, by name.
KINDS: dict[str, type["Feature"]] = {}


@dataclass(frozen=True)
class Feature:
    """A kind of features, whose fields are its options."""

    extractor_type: ClassVar[type[Extractor]]

    #: Whether `learn` looks at `space`.
    uses_space: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        KINDS.setdefault(cls.extractor_type.kind, cls)

    def learn(self, scenes: Sequence[Scene], space: str, k: int | None, seed: int) -> Extractor:
        """Adapt to the images in bounded memory. `space` names the working space; `k` is None if unknown."""
        raise NotImplementedError
