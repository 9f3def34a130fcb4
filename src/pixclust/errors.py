"""What pixclust raises. Every message is one line that names the cause and, if there is one, the remedy."""

import importlib
from types import ModuleType


class PixclustError(Exception):
    """The base of every error that pixclust raises."""


class OptionError(PixclustError, ValueError):
    """An option is wrong whatever the input: the command exits with status 2."""


class DataError(PixclustError, ValueError):
    """The pixels, model or palette cannot be used as asked."""


class FileError(PixclustError, OSError):
    """A file cannot be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder does not exist."""


class MissingExtraError(PixclustError, ImportError):
    """An optional dependency is not installed."""


class PixclustWarning(UserWarning):
    """Part of the input was left out, or a result is not quite what was asked for."""


def require(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs {module.partition('.')[0]}. "
            f'Install it with: pip install ".[{extra}]" (in a clone of pixclust).'
        ) from error
