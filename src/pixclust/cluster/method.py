"""What every clustering method shares: its interface, its result, and the loop that iterates it."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from operator import methodcaller
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pixclust.cluster.nearest import Codebook, nearest
from pixclust.color.spaces import Scaling
from pixclust.runtime.kernel import Kernel
from pixclust.summary.points import Points


def per_class(*trailing: str) -> Any:
    """Declare a field of a fit that is a float array with a row for each class, such as `per_class("D")`."""
    return field(metadata={"shape": ("K", *trailing)})


@dataclass(frozen=True, eq=False)
class Fit:
    """The parameters of the classes. In this base class, each point belongs wholly to its nearest center.

    A subclass adds fields (numbers, strings and arrays), which are saved with the model.
    """

    #: The name of the method that makes this kind of fit.
    kind: ClassVar[str] = "kmeans"

    centers: np.ndarray = per_class("D")

    def classifier(self, scaling: Scaling) -> tuple[Kernel, object]:
        """A kernel and its parameters: `kernel(group, parameters)` returns each lane's class, as int32, and
        its squared distance to that class's center. Groups are local to `scaling`."""
        return nearest, Codebook.of(scaling.local(self.centers))

    def memberships(self, groups: np.ndarray, scaling: Scaling, out: np.ndarray) -> None:
        """Write the (n, K) float32 memberships of the groups' first n lanes. Only soft fits define this."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise ValueError if fields from a file make no sense. Per-class arrays have the right shape."""

    def in_working_space(self, scaling: Scaling) -> Self:
        """This fit of local values, in the working space. A subclass converts its own lengths too."""
        return replace(self, centers=scaling.working(self.centers))

    def reordered(self, order: np.ndarray) -> Self:
        """The fit whose class i is this one's class `order[i]`."""
        names = _per_class_fields(type(self))  # type: ignore[arg-type]
        moved = {name: getattr(self, name).take(order, axis=0) for name in names}
        return replace(self, **moved)


@functools.cache
def _per_class_fields(kind: type[Fit]) -> list[str]:
    return [item.name for item in fields(kind) if "shape" in item.metadata]


class Step(NamedTuple):
    """One entry of a history: the fit after some iterations, and its objective on the summary."""

    fit: Fit
    objective: float

    @property
    def centers(self) -> np.ndarray:
        """(K, dimensions), in the working space."""
        return self.fit.centers


class _Converted(Sequence[Step]):
    """Steps whose fits are converted when they are read, since most callers read only the last."""

    def __init__(self, steps: Sequence[Step], convert: Callable[[Fit], Fit], objectives: list[float]) -> None:
        self.steps, self.convert, self.objectives = steps, convert, objectives
        self.last = Step(convert(steps[-1].fit), objectives[-1])

    def __len__(self) -> int:
        return len(self.objectives)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self)[index]
        if index in (-1, len(self) - 1):
            return self.last
        return Step(self.convert(self.steps[index].fit), self.objectives[index])


class Run(NamedTuple):
    """What a method returns.

    Attributes:
        history: from the start to the finished fit.
        error: the fit's sum of squares on the points. If the error within their cells is much more than
            `cell_tolerance` times this, the caller fits again on finer cells. None if it never need.
    """

    history: Sequence[Step]
    converged: bool
    error: float | None = None

    @property
    def fit(self) -> Fit:
        return self.history[-1].fit

    def reordered(self, order: np.ndarray) -> "Run":
        steps = self.history
        objectives = steps.objectives if isinstance(steps, _Converted) else [step.objective for step in steps]
        return self._replace(history=_Converted(steps, methodcaller("reordered", order), objectives))


@dataclass(frozen=True)
class Method:
    """How to fit. A subclass works on local values only; `fit` converts its options and its results."""

    #: The type of its fits, whose `kind` is the method's name.
    fit_type: ClassVar[type[Fit]] = Fit

    #: False if the method finds its own number of classes. It is then given a `k` of None.
    takes_k: ClassVar[bool] = True

    #: The options that are distances in the working space.
    distances: ClassVar[tuple[str, ...]] = ()

    #: Bands beyond this many do not shrink a large image's sample: they cost labeling more than fitting.
    costly_bands: ClassVar[float] = 16

    def sample_size(self, k: int | None, n_dims: int) -> int:
        """How many pixels to sample from a small image. A large one, which can afford more, gets more."""
        # In many bands cells merge few pixels, so each costs more.
        return int(max(1000, min(5000, 20_000 / n_dims)) * (k or 8) ** 0.6)

    def cell_tolerance(self, n_dims: int, complete: bool) -> float:
        """The error allowed within cells, as a fraction of the fit's. `complete`: no pixel was skipped."""
        return 0.035 if n_dims > 1 else 0.002

    def fit(self, points: Points, k: Any, seed: int) -> Run:
        """Find `k` classes, or as many as there are points if that is fewer.

        The result is in the working space, as an `init` of centers must be.
        """
        scaling = points.scaling
        run = self._with_local_options(scaling).fit_local(points, k, seed)
        objectives = [self.working_objective(step.objective, points) for step in run.history]
        history = _Converted(run.history, methodcaller("in_working_space", scaling), objectives)
        return Run(history, run.converged, run.error and run.error * scaling.unit**2)

    def fit_local(self, points: Points, k: Any, seed: int) -> Run:
        """`fit`, with the options and the result in the points' local values."""
        raise NotImplementedError

    def working_objective(self, objective: float, points: Points) -> float:
        """Convert a local objective, which by default is a sum of squares."""
        return objective * points.scaling.unit**2

    def _with_local_options(self, scaling: Scaling) -> Self:
        local = copy.copy(self)  # `replace` would check the options again, which were right as given.
        for name in self.distances:
            vars(local)[name] = (distance := getattr(self, name)) and distance / scaling.unit
        if isinstance(init := getattr(self, "init", None), tuple):
            vars(local)["init"] = tuple(map(tuple, scaling.local(np.array(init)).tolist()))
        return local


def iterate(steps: Iterator[tuple[Fit, float, float]], max_iter: int, tol: float, gain: float = 0) -> Run:
    """Follow `steps` until one changes by no more than `tol`, or for `max_iter` after the start.

    `steps` yields the start and then each iteration, as (fit, its objective, its change from the last).
    With a `gain`, a step that lowers the objective by less than that fraction of it is the last too.
    """
    history: list[Step] = []
    for fit, objective, change in steps:
        history.append(Step(fit, objective))
        if len(history) > 1 and (change <= tol or 0 <= history[-2].objective - objective < gain * objective):
            break
        if len(history) > max_iter:
            return Run(tuple(history), converged=False)
    return Run(tuple(history), converged=True)
