"""--features: kinds with their settings, and the user's own files."""

from collections.abc import Sequence
from pathlib import Path

from pixclust.cli import settings
from pixclust.cli.batches.batch import Batch
from pixclust.cli.batches.inputs import find_inputs, names_a_folder
from pixclust.cli.batches.job import Job
from pixclust.errors import FileError, MissingFileError, OptionError
from pixclust.features.feature import Feature
from pixclust.features.nd import NormalizedDifference
from pixclust.features.registry import feature_type


class FeatureFiles:
    """One file of features for every input, or a folder in which each input has its own, by name."""

    def __init__(self, path: str) -> None:
        if not Path(path).exists():
            raise MissingFileError(f"The features {path} do not exist.")
        self.path, self.files = path, find_inputs([path])

    def path_for(self, job: Job) -> Path:
        if not names_a_folder(self.path):
            return Path(self.path)
        matches = [file.name for file in self.files if file.stem == job.input.stem]
        if len(matches) != 1:
            found = " and ".join(matches) or "none"
            raise FileError(
                f"{self.path} needs one file of features named {job.input.stem}, but has {found}."
            )
        return Path(matches[0])


def parsed(text: str) -> Feature | FeatureFiles:
    """A kind such as `context`, `context:scale=3` or `nd:B8:B4`; or else a path."""
    name, _, rest = text.partition(":")
    # One letter before a colon is a drive on Windows.
    if not name.isidentifier() or len(name) == 1:
        return FeatureFiles(text)
    if name.lower() == "nd":
        bands = [int(band) if band.strip().isdecimal() else band for band in rest.split(":")]
        if len(bands) != 2:
            raise OptionError(f"{text!r} is not nd and two bands, such as nd:B8:B4 or nd:4:3.")
        return NormalizedDifference(*bands)
    try:
        feature_type(name.lower())
    except OptionError:
        if Path(text).exists():
            return FeatureFiles(text)
        raise
    return settings.configured(text, feature_type, {})


def guard(features: Sequence[Feature | FeatureFiles], batch: Batch, inputs: Sequence[str]) -> None:
    """Keep files of features from being overwritten, or taken for inputs because they are in their folder."""
    names = [file.name for each in features if isinstance(each, FeatureFiles) for file in each.files]
    batch.protect_other(names, "a file of features", inputs)
