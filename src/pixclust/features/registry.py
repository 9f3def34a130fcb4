"""The kinds of features by name. A new kind is one module in this package, named after its `kind`."""

import importlib
import pkgutil

from pixclust import features
from pixclust.checks import one_of
from pixclust.features.feature import KINDS, Feature


def feature_type(name: object) -> type[Feature]:
    """The class of the kind called `name`. Only its module is imported, unless there is no such kind."""
    if not (isinstance(name, str) and name in KINDS):
        modules = [module.name for module in pkgutil.iter_modules(features.__path__)]
        for module in [name] if isinstance(name, str) and name in modules else modules:
            importlib.import_module(f"{features.__name__}.{module}")
    # The user's own features are passed as they are, and not by name.
    return KINDS[one_of("features, if not an array or a file,", name, sorted(KINDS.keys() - {"given"}))]
