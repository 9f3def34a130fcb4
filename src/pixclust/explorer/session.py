"""Answers the front end's requests. The server and the widget only carry them.

A request names its image and its settings in full, so its answer depends on no request before it.
"""

import io
from collections.abc import Mapping
from dataclasses import asdict
from typing import cast

from pixclust.checks import one_of
from pixclust.controls.recipe import Recipe
from pixclust.controls.reports import noting, one_line
from pixclust.controls.table import VIEWS
from pixclust.errors import DataError, OptionError
from pixclust.explorer import views
from pixclust.explorer.charts import charts
from pixclust.explorer.messages import Json, Reply, Request
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.results.segmentation import Segmentation


class Session:
    """One image at a time, and the recipe that was last shown of it.

    Args:
        most_upload: the largest file that may be sent, in bytes.
    """

    def __init__(self, opened: Opened | None, most_upload: int, recipe: Recipe | None = None) -> None:
        self.opened, self.most_upload = opened, most_upload
        self.recipe = recipe or Recipe.of("segment", {})

    def answer(self, request: Json, upload: bytes = b"") -> Reply:
        """Whatever goes wrong comes back as one line under "error", and changes nothing."""
        try:
            if not isinstance(request, Mapping):
                raise OptionError("A request must be a JSON object.")
            kind = one_of("A request's kind", request.get("kind"), ("describe", "open", *_ABOUT_IMAGE))
            if kind == "open":
                return self._open(str(request.get("name", "")), upload)
            if kind == "describe":
                return self._describe()
            opened = self.opened
            if opened is None or request.get("image") != opened.key:
                raise DataError("Another image has been opened since. Reload the page to see it.")
            reply = _ABOUT_IMAGE[kind](opened, request)
            if kind == "result":
                self.recipe = _recipe(request)
            return reply
        except Exception as error:  # The front end would wait for ever.
            return Reply({"error": one_line(error)})

    @property
    def too_large(self) -> str:
        """The end of the message that refuses an upload."""
        return (
            f"is larger than the {self.most_upload // 10**6:,} MB that can be sent from the browser. "
            "Give its path when you start the explorer."
        )

    def _open(self, name: str, content: bytes) -> Reply:
        if len(content) > self.most_upload:
            raise DataError(f"{name} {self.too_large}")
        with noting() as notes:
            self.opened = Opened.from_upload(name, content)
        self.recipe = self.recipe._replace(iteration=None)
        return Reply(self._describe().content | {"notes": notes})

    def _describe(self) -> Reply:
        return Reply(
            {
                "image": self.opened.describe() if self.opened else None,
                "views": {
                    view: [asdict(control) for control in controls] for view, controls in VIEWS.items()
                },
                "view": self.recipe.view,
                "settings": dict(self.recipe.settings),
                "upload": {"most": self.most_upload, "refusal": self.too_large},
            }
        )


def _recipe(request: Request) -> Recipe:
    """The values are checked where they are used, and `Session.answer` reports any of a wrong type."""
    return Recipe.of(
        cast(str, request["view"]),
        cast(Request, request["settings"]),
        cast(int | None, request.get("iteration")),
    )


def _patch(opened: Opened, request: Request) -> Patch:
    return Patch.of(opened.image.shape, cast(Request, request["patch"]))


def _original(opened: Opened, request: Request) -> Reply:
    return Reply({}, [opened.rgba(_patch(opened, request)).data])


def _indices(opened: Opened, request: Request) -> Reply:
    recipe = _recipe(request)
    indexed = views.Indexed.of(opened.result(recipe))
    return Reply({}, [_patch(opened, request).cut(indexed.raster).data])


def _result(opened: Opened, request: Request) -> Reply:
    recipe = _recipe(request)
    result, script = opened.result(recipe), views.script_of(recipe, opened)
    indexed = views.Indexed.of(result)
    content = views.caption(recipe, result) | {
        "charts": charts(result, recipe.iteration) if isinstance(result, Segmentation) else None,
        "python": script.python(),
        "command": script.command(),
    }
    return Reply(content, [_patch(opened, request).cut(indexed.raster).data, indexed.colors.data])


def _probe(opened: Opened, request: Request) -> Reply:
    recipe = _recipe(request)
    return Reply(views.probe(opened.result(recipe), opened, _patch(opened, request)))


def _download(opened: Opened, request: Request) -> Reply:
    recipe, stream = _recipe(request), io.BytesIO()
    result, script = opened.result(recipe), views.script_of(recipe, opened)
    with noting() as notes:
        result.save(stream, format=script.suffix[1:])
    return Reply({"name": script.file_name, "notes": notes}, [stream.getbuffer()])


def _size(opened: Opened, request: Request) -> Reply:
    return Reply({"bytes": len(_download(opened, request).buffers[0])})


_ABOUT_IMAGE = {
    "original": _original,
    "indices": _indices,
    "result": _result,
    "probe": _probe,
    "download": _download,
    "size": _size,
}
