"""The options of `segment` that `binarize` and `regions` take too."""

from typing import Any

from pixclust.cli import settings
from pixclust.cli.options import given, ignore_of
from pixclust.cluster.registry import method_type


def take_options(options: dict[str, Any], *own: str) -> dict[str, Any]:
    """Remove from a command's options those for the library, its `own` among them, and return them."""
    flagged, method = settings.take_flags(options), options.pop("method")
    chosen = given(
        **{name: options.pop(name) for name in (*own, "space", "exact", "seed", "smooth", "min_region")}
    )
    chosen["ignore"] = ignore_of(options.pop("ignore"), options.pop("ignore_tolerance"))
    if method or flagged:
        chosen["method"] = settings.configured(method or "kmeans", method_type, flagged)
    settings.refuse_unused(flagged, f"--method {method or 'kmeans'}")
    return chosen
