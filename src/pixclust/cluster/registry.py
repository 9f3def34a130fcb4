"""The methods by name. A new method is one module and one line here."""

import pkgutil
from typing import Any

from pixclust.checks import one_of
from pixclust.cluster.method import Method

#: Each is imported when it is first asked for.
METHODS = {
    "kmeans": "pixclust.cluster.kmeans:KMeans",
    "gmm": "pixclust.cluster.gmm:GMM",
    "fcm": "pixclust.cluster.fcm:FCM",
    "meanshift": "pixclust.cluster.meanshift:MeanShift",
}


def method_type(name: Any) -> type[Method]:
    """The class of the method called `name`."""
    found: type[Method] = pkgutil.resolve_name(METHODS[one_of("method", name, METHODS)])
    return found


def as_method(method: Method | str | None) -> Method:
    """A method from what a user passes as `method`. None is k-means."""
    return method if isinstance(method, Method) else method_type("kmeans" if method is None else method)()
