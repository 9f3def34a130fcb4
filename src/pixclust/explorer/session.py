"""Answers the front end's requests. The server and the widget only carry them.

A request names its image and its settings in full, so its answer depends on no request before it.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import cast

from pixclust.checks import one_of
from pixclust.controls.code import Origin
from pixclust.controls.recipe import AFTERWARDS, Recipe
from pixclust.controls.reports import noting, one_line
from pixclust.errors import DataError, FileError, OptionError
from pixclust.explorer.messages import Json, Reply, Request
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.explorer.source import Source
from pixclust.explorer.views import Shown


class Session:
    """One image at a time, and what was last shown of it.

    Args:
        most_upload: the largest file that may be sent, in bytes.
        notes: what to tell the user about `opened`.
    """

    #: The last result that was shown, and the request for it. `_newest` may still be running.
    _shown: Shown | None
    _answered: Request
    _newest: Request

    def __init__(
        self, opened: Opened | None, most_upload: int, recipe: Recipe | None = None, notes: Sequence[str] = ()
    ) -> None:
        self.most_upload = most_upload
        self.recipe = recipe or Recipe.of("segment", {})
        self._take(opened, notes)

    @property
    def shown(self) -> Shown | None:
        """The last result that was asked for, or else the image with the settings at hand."""
        return self._shown or (Shown(self.opened, self.recipe) if self.opened else None)

    def answer(self, request: Json, upload: bytes = b"") -> Reply:
        """Whatever goes wrong comes back as one line under "error", and changes nothing."""
        try:
            if not isinstance(request, Mapping):
                raise OptionError("A request must be a JSON object.")
            kinds = ("describe", "open", "read", "original", *_ABOUT_RESULT)
            kind = one_of("A request's kind", request.get("kind"), kinds)
            if kind == "open":
                return self._open(str(request.get("name", "")), upload)
            if kind == "describe":
                return self._describe()
            opened = self.opened
            if opened is None or request.get("image") != opened.key:
                raise DataError("Another image has been opened since. Reload the page to see it.")
            if kind == "read":
                return self._replace(lambda: opened.again(request))
            if kind == "original":
                return Reply({}, [opened.rgba(_patch(opened, request)).data])
            return self._about_result(kind, opened, request)
        except Exception as error:  # The front end would wait for ever.
            return Reply({"error": one_line(error)})

    @property
    def too_large(self) -> str:
        """The end of the message that refuses an upload."""
        return (
            f"is larger than the {self.most_upload // 10**6:,} MB that can be sent from the browser. "
            "Give its path when you start the explorer."
        )

    def _about_result(self, kind: str, opened: Opened, request: Request) -> Reply:
        if kind == "result":
            self._newest = request
        shown = Shown.of(opened, request)
        reply = _ABOUT_RESULT[kind](shown, request)
        # A slow answer may end after a later one, or after another image was opened.
        if request is self._newest:
            self._shown, self.recipe, self._answered = shown, shown.recipe, request
        return reply

    def _open(self, name: str, content: bytes) -> Reply:
        if len(content) > self.most_upload:
            raise DataError(f"{name} {self.too_large}")
        source = Source.uploaded(name, content)
        return self._replace(lambda: Opened.of(source, Origin((str(source.upload),))))

    def _replace(self, opening: Callable[[], Opened]) -> Reply:
        with noting() as notes:
            opened = opening()
        self._take(opened, notes)
        return self._describe()

    def _take(self, opened: Opened | None, notes: Sequence[str]) -> None:
        self.opened, self._notes = opened, notes
        self.recipe = self.recipe._replace(iteration=None, groups=())
        self._shown, self._newest, self._answered = None, {}, {}

    def _describe(self) -> Reply:
        """With the strokes and names, so that reloading the page does not lose them."""
        return Reply(
            {
                "image": self.opened.describe() if self.opened else None,
                "notes": self._notes,
                "view": self.recipe.view,
                "settings": dict(self.recipe.settings),
                "strokes": self._answered.get("strokes", []),
                "names": self._answered.get("names", []),
                "keepClasses": ("smooth", "min_region", *AFTERWARDS),
                "upload": {"most": self.most_upload, "refusal": self.too_large},
            }
        )


def _patch(opened: Opened, request: Request) -> Patch:
    return Patch.of(opened.slicings, cast(Request, request["patch"]))


def _indices(shown: Shown, request: Request) -> Reply:
    return Reply({}, [shown.indices(_patch(shown.opened, request)).data])


def _result(shown: Shown, request: Request) -> Reply:
    patch = _patch(shown.opened, request)
    return Reply(shown.describe(), [shown.indices(patch).data, shown.colors(patch).data])


def _probe(shown: Shown, request: Request) -> Reply:
    return Reply(shown.probe(_patch(shown.opened, request)))


def _download(shown: Shown, _: Request) -> Reply:
    content, notes = shown.file()
    return Reply({"name": shown.script.file_name, "notes": notes}, [memoryview(content)])


def _size(shown: Shown, _: Request) -> Reply:
    return Reply({"bytes": len(shown.file().content)})


def _save_examples(shown: Shown, _: Request) -> Reply:
    """Where they cannot be written, as in a read-only folder, they are sent as a download."""
    if shown.examples is None:
        return Reply({})
    path = Path(str(shown.script.examples))
    try:
        shown.save_examples()
    except FileError as error:
        shown.examples.save(stream := io.BytesIO(), shown.opened.image)
        note = f"{error} Your browser has downloaded it instead: put its path in the code."
        return Reply({"name": path.name, "notes": [note]}, [stream.getbuffer()])
    return Reply({"notes": [f"The painted examples are saved in {path.absolute()}."]})


_ABOUT_RESULT = {
    "indices": _indices,
    "result": _result,
    "probe": _probe,
    "download": _download,
    "size": _size,
    "examples": _save_examples,
}
