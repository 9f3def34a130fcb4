"""scikit-learn estimators for any point set, on the same core as `segment`."""

from pixclust.errors import require

require("sklearn", "sklearn", "pixclust.estimators")

from pixclust.estimators.choosing import AutoCluster, GMeans, XMeans  # noqa: E402
from pixclust.estimators.methods import FuzzyCMeans, GaussianMixture, KMeans, MeanShift  # noqa: E402

__all__ = ["AutoCluster", "FuzzyCMeans", "GMeans", "GaussianMixture", "KMeans", "MeanShift", "XMeans"]
