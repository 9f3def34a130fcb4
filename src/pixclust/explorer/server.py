"""The page's server, which only this machine can reach, and only with the token in its address."""

import contextvars
import errno
import functools
import json
import secrets
import socket
import threading
from collections.abc import Sequence
from importlib.resources import files
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from pixclust.errors import FileError
from pixclust.explorer.messages import Reply
from pixclust.explorer.opened import Opened
from pixclust.explorer.session import Session
from pixclust.limits import MAX_UPLOAD_BYTES

_HOST = "127.0.0.1"

#: Not from `mimetypes`: on Windows that may call a script plain text, which browsers then refuse.
_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

#: A message is the length of its JSON in this many bytes, the JSON, and then its buffers.
_LENGTH_BYTES = 4

#: What a request may hold beside an uploaded file: enough for 250,000 points of the brush.
_MOST_JSON_BYTES = 1 << 22

#: How long closing waits, in seconds. A fit that is still running is left behind.
_CLOSING_SECONDS = 0.5


class Server:
    """Serves the explorer from another thread, for the length of a `with` block.

    Args:
        port: 0 takes any that is free.
        notes: what the page is to say about `opened`.

    Attributes:
        url: the page's address. Its path is the token, so every file that the page asks for carries it.
        visited: set when the page is first asked for.
    """

    def __init__(self, opened: Opened | None, port: int = 0, notes: Sequence[str] = ()) -> None:
        self.session = Session(opened, MAX_UPLOAD_BYTES, notes=notes)
        self._socket = _listening(port)
        port = self._socket.getsockname()[1]
        self._prefix = f"/{secrets.token_hex(16)}/"
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (_HOST, "localhost")}
        self.url = f"http://{_HOST}:{port}{self._prefix}"
        self.visited = threading.Event()
        self._static = {item.name: item for item in (files(__package__) / "static").iterdir()}
        routes = [Route(f"{self._prefix}api", self._api, methods=["POST"])]
        self._app = Starlette(routes=[*routes, Route(self._prefix + "{name:path}", self._file)])
        config = uvicorn.Config(
            self._guarded,
            interface="asgi3",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            server_header=False,
        )
        self._uvicorn = uvicorn.Server(config)
        # The context holds the caller's limit on threads, and its listener for progress.
        serve = functools.partial(contextvars.copy_context().run, self._uvicorn.run, [self._socket])
        self._thread = threading.Thread(target=serve, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join(_CLOSING_SECONDS)

    def wait(self) -> None:
        """Return when the server has stopped. Ctrl-C interrupts this."""
        while self._thread.is_alive():
            self._thread.join(_CLOSING_SECONDS)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["path"], Headers(scope=scope))
        await (PlainTextResponse(refusal, 403, _HEADERS) if refusal else self._app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> str | None:
        if (host := headers.get("host")) not in self._hosts:
            return f"The explorer answers only at {_HOST}, on the port that it printed."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The explorer does not answer other sites."
        if not secrets.compare_digest(path[: len(self._prefix)].encode(), self._prefix.encode()):
            return "This address lacks the token. Open the whole address that pixclust explore printed."
        return None

    async def _file(self, request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        if name not in self._static:
            return PlainTextResponse("There is no such page.", 404, _HEADERS)
        self.visited.set()
        media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
        return Response(self._static[name].read_bytes(), headers=_HEADERS, media_type=media_type)

    async def _api(self, request: Request) -> Response:
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > self.session.most_upload + _MOST_JSON_BYTES:
                    return _response(Reply({"error": f"The file {self.session.too_large}"}), 413)
            end = _LENGTH_BYTES + min(int.from_bytes(body[:_LENGTH_BYTES]), _MOST_JSON_BYTES)
            content = json.loads(body[_LENGTH_BYTES:end])
        except (ValueError, RecursionError, ClientDisconnect):
            return _response(Reply({"error": "The request is cut off or damaged."}), 400)
        upload = bytes(memoryview(body)[end:])
        del body
        return _response(await run_in_threadpool(self.session.answer, content, upload))


def _response(reply: Reply, status: int = 200) -> Response:
    sizes = [buffer.nbytes for buffer in reply.buffers]
    head = json.dumps({"content": reply.content, "sizes": sizes}, separators=(",", ":")).encode()
    body = b"".join([len(head).to_bytes(_LENGTH_BYTES), head, *reply.buffers])
    return Response(body, status, _HEADERS, "application/octet-stream")


def _listening(port: int) -> socket.socket:
    try:
        made = socket.create_server((_HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        raise FileError(
            f"Port {port} {cause}. Choose another with --port, or omit it for a free one."
        ) from error
    # asyncio turns Nagle's algorithm off only for sockets that name their protocol. It delays replies 40 ms.
    return socket.socket(made.family, made.type, socket.IPPROTO_TCP, made.detach())
