import json
from importlib.resources import files
from urllib.parse import urlsplit

import httpx
import pytest

from pixclust.errors import FileError
from pixclust.explorer.server import Server


@pytest.fixture(scope="module")
def client():
    with httpx.Client(trust_env=False) as opened:
        yield opened


def framed(request, upload=b""):
    head = json.dumps(request).encode()
    return len(head).to_bytes(4) + head + upload


def content_of(response):
    return json.loads(response.content[4 : 4 + int.from_bytes(response.content[:4])])["content"]


def test_it_listens_on_loopback_with_a_new_token_each_time(server):
    assert server._socket.getsockname()[0] == urlsplit(server.url).hostname == "127.0.0.1"
    with Server(None) as other:
        assert urlsplit(other.url).path != urlsplit(server.url).path


def test_every_request_needs_the_token(server, client):
    root, token = server.url.rsplit("/", 2)[:2]
    for name in ("", "api", *(item.name for item in (files("pixclust.explorer") / "static").iterdir())):
        method, body = ("POST", framed({"kind": "describe"})) if name == "api" else ("GET", None)
        assert client.request(method, server.url + name, content=body).status_code == 200
        for start in ("", f"{token[:-1]}/", f"{'0' * len(token)}/", "é/"):
            refused = client.request(method, f"{root}/{start}{name}", content=body)
            assert refused.status_code == 403
            assert token not in refused.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.test:{port}"}, 403),
        ({"Host": "127.0.0.1.example.test:{port}"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:{port}"}, 200),
        ({"Host": "localhost:{port}", "Origin": "http://localhost:{port}"}, 200),
    ],
)
def test_host_and_origin_are_checked(server, client, headers, status):
    headers = {name: value.format(port=urlsplit(server.url).port) for name, value in headers.items()}
    assert (
        client.post(server.url + "api", content=framed({"kind": "describe"}), headers=headers).status_code
        == status
    )


def test_no_other_file_is_served(server, client, tmp_path):
    for name in ("photo.jpg", "..%2Fserver.py", "%2E%2E/server.py", str(tmp_path / "photo.jpg")):
        response = client.get(server.url + name)
        assert (response.status_code, response.text) == (404, "There is no such page.")


def test_oversized_and_damaged_requests_are_refused(server, client, opened):
    server.session.most_upload = 10**6
    large = client.post(server.url + "api", content=framed({"kind": "open"}, bytes(6 * 10**6)))
    assert (large.status_code, "larger than the 1 MB" in content_of(large)["error"]) == (413, True)
    for body in (b"", b"\0\0\0\x02{]", framed([1]), framed({"kind": "other"})):
        assert "Unexpected" not in content_of(client.post(server.url + "api", content=body))["error"]
    assert server.session.opened is opened


def test_a_port_in_use_is_named(server):
    port = urlsplit(server.url).port
    with pytest.raises(FileError, match=f"Port {port} is in use"):
        Server(None, port)
