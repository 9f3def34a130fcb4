"""What every rule for K shares: its limits, its interface, and the evidence that it leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from pixclust.checks import whole_number
from pixclust.cluster.method import Run
from pixclust.errors import OptionError
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.limits import MAX_CLASSES
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, sample


@dataclass(frozen=True)
class Choice:
    """Why there are `k` classes.

    Attributes:
        rule: the rule's name.
        grounds: why, as a phrase. `reason` is the whole line.
        at_limit: the rule stopped at `k_max`, and would have gone on.
        measure: what the scores are, as the title of an axis.
        scores: the measure at each number of classes that the rule weighed.
        threshold: the score at which the rule stops, if it has one.
    """

    rule: str
    k: int
    grounds: str
    at_limit: bool = False
    measure: str = ""
    scores: dict[int, float] = field(default_factory=dict)
    threshold: float | None = None

    @property
    def reason(self) -> str:
        """One plain line."""
        return f"{self.k} class{'es' * (self.k != 1)}: {self.grounds}."


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How to choose the number of classes.

    Attributes:
        k_min: the fewest classes, if the image has that many distinct values.
        k_max: the most classes. By default 64, or `k_min` if that is more.
    """

    name: ClassVar[str]

    #: More classes than this are of no use to someone who did not ask for them.
    default_k_max: ClassVar[int] = 64

    k_min: int = 1
    k_max: int | None = None

    def __post_init__(self) -> None:
        whole_number("k_min", self.k_min, 1, MAX_CLASSES)
        if self.k_max is not None and whole_number("k_max", self.k_max, 1, MAX_CLASSES) < self.k_min:
            raise OptionError(f"k_min={self.k_min} contradicts k_max={self.k_max}: it must not be larger.")

    @property
    def most(self) -> int:
        """`k_max`, or its default."""
        return self.k_max or max(self.default_k_max, self.k_min)

    def sample(self, scenes: Sequence[Scene], seed: int) -> Sample:
        """The pixels that `choose` needs."""
        from pixclust.choose.view import sample_size

        return sample(scenes, sample_size([scene.image for scene in scenes]), seed)

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        """A finished model of the images that `summary` samples, in its space, and the evidence for its K."""
        raise NotImplementedError

    def choice(
        self,
        k: int,
        why: str,
        wanted: int,
        measure: str,
        scores: dict[int, float],
        threshold: float | None = None,
    ) -> Choice:
        """The record of `k` classes, where the rule without its limits would have made at least `wanted`."""
        at_limit = wanted > self.most
        if at_limit:
            why = f"stopped at k_max={self.most}, and there may be more"
        elif wanted < k:
            why = f"k_min={self.k_min} asks for more than the {wanted} found"
        elif 1 < k == self.k_min and min(scores) == k:
            why = f"from k_min={self.k_min} on, {why}"
        rising = {n: float(scores[n]) for n in sorted(scores)}
        return Choice(self.name, k, why, at_limit, measure, rising, threshold)
