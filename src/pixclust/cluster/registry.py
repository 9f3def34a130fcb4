"""The methods by name. A new method is one module and one line here."""

import functools
import pkgutil

from pixclust.checks import one_of
from pixclust.cluster.method import Fit, Method

#: Each is imported when it is first asked for.
METHODS = {
    "kmeans": "pixclust.cluster.kmeans:KMeans",
    "gmm": "pixclust.cluster.gmm:GMM",
    "fcm": "pixclust.cluster.fcm:FCM",
    "meanshift": "pixclust.cluster.meanshift:MeanShift",
}


def method_type(name: object) -> type[Method]:
    """The class of the method called `name`."""
    found: type[Method] = pkgutil.resolve_name(METHODS[one_of("method", name, METHODS)])
    return found


def fit_type(kind: object) -> type[Fit]:
    """The class of the fits of this `kind`, which a method or examples make."""
    if kind == "examples":
        return pkgutil.resolve_name("pixclust.cluster.examples:ExampleFit")
    return method_type(kind).fit_type


def as_method(method: Method | str | None) -> Method:
    """A method from what a user passes as `method`. None is k-means."""
    if isinstance(method, Method):
        return method
    return _with_defaults(one_of("method", "kmeans" if method is None else method, METHODS))


@functools.cache
def _with_defaults(name: str) -> Method:
    return method_type(name)()
