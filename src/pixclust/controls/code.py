"""The Python and the command line that give a recipe's result again."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from pixclust.controls.recipe import Configured, Recipe
from pixclust.controls.spelling import Code, as_argument, call, command_line, flag, literal
from pixclust.image.image import Image

#: What the command puts between an input's stem and its result's suffix.
_TAGS = {"segment": "classes", "regions": "regions", "binarize": "binary", "quantize": "quantized"}


@dataclass(frozen=True, eq=False)
class Origin:
    """The files that an image came from, if any, and the options of `read` that it was read with."""

    paths: tuple[str, ...] = ()
    reading: Mapping[str, object] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        name = PurePath(self.paths[0]).stem if self.paths and self.paths[0] != "-" else ""
        return re.sub(r"\.(nii|ome)$", "", name, flags=re.IGNORECASE) or "image"

    @property
    def file(self) -> str | None:
        """The file that is the image as it stands, if there is one."""
        is_file = len(self.paths) == 1 and not self.reading and Path(self.paths[0]).is_file()
        return self.paths[0] if is_file else None

    def python(self) -> str:
        """An expression for the image. One that is no file is taken to be in a variable."""
        source = "image"
        if self.paths not in ((), ("-",)):
            source = literal(self.paths[0] if len(self.paths) == 1 else list(self.paths))
        return call("pixclust.read", [source], self.reading) if self.reading else source


class Script(NamedTuple):
    """Reading an image, following a recipe, and saving the result.

    Attributes:
        suffix: of the file that is saved.
        render: as `save` takes it.
        examples: the file of examples, if there are any.
        names: those of the classes, if they have any.
    """

    recipe: Recipe
    image: Image
    origin: Origin
    suffix: str
    render: bool | str = False
    examples: str | None = None
    names: tuple[str, ...] | None = None

    @property
    def file_name(self) -> str:
        tag = "objects" if self.recipe.get("objects") else _TAGS[self.recipe.view]
        return f"{self.origin.stem}.{tag}{'.picture' * bool(self.render)}{self.suffix}"

    def python(self) -> str:
        recipe = self.recipe
        options = {
            name: Code(call(f"pixclust.{value.type.__name__}", [], value.options))
            if isinstance(value, Configured)
            else value
            for name, value in self._options().items()
        }
        steps = [call(f"pixclust.{recipe.view}", [self.origin.python()], options)]
        if recipe.iteration is not None:
            steps[0] += f".at({recipe.iteration})"
        if recipe.groups:
            groups = (
                f"{literal(name)}: [{', '.join(map(literal, classes))}]" for name, classes in recipe.groups
            )
            steps.append(f"result.merge({{{', '.join(groups)}}})")
        if recipe.get("objects"):
            steps.append(call("result.objects", [literal(self._object_class())], recipe.object_options))
        saving = call("result.save", [literal(self.file_name)], self._saving())
        return "\n".join(["import pixclust\n", *(f"result = {step}" for step in steps), saving])

    def command(self) -> str | None:
        """For this system's shell. No command reads an array in memory, or stops at an iteration."""
        recipe = self.recipe
        if not self.origin.paths or recipe.iteration is not None:
            return None
        words = ["pixclust", recipe.view, *map(as_argument, self.origin.paths)]
        for name, value in {**self.origin.reading, **self._options()}.items():
            if name != "srgb":  # The command tells that from the format.
                words += flag(name, _as_flag(value) if isinstance(value, Configured) else value)
        if recipe.groups:
            words.append("--shared-model")
        for name, classes in recipe.groups:
            words += flag("merge", f"{name}={','.join(map(str, classes))}")
        counting = {"objects": self._object_class(), **recipe.object_options} if recipe.get("objects") else {}
        for name, value in {**counting, **self._saving()}.items():
            words += ["--outline"] if (name, value) == ("render", "outline") else flag(name, value)
        return command_line([*words, "-o", as_argument(self.file_name), "--overwrite"])

    def _options(self) -> dict[str, object]:
        return {**self.recipe.options(self.image), **({"examples": self.examples} if self.examples else {})}

    def _object_class(self) -> int | str:
        """By its name if it has one, since the command would take a number for a name that looks like it."""
        number = int(self.recipe.get("object_class") or 0)
        return self.names[number] if self.names else number

    def _saving(self) -> dict[str, object]:
        options = {"render": self.render, "size": self.recipe.get("size")}
        return {name: value for name, value in options.items() if value}


def _as_flag(configured: Configured) -> str:
    """Such as `gmm:covariance=diag`, or `nd:8:4`."""
    name, _, options = configured
    if name == "nd":
        return f"nd:{options['a']}:{options['b']}"
    return f"{name}:{','.join(f'{option}={value}' for option, value in options.items())}"
