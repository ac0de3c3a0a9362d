"""One application for gunicorn and one for uvicorn, which try the reuse of their connections."""

import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

PRIVATE = b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nprivate"


def wsgi(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterator[bytes]:
    """`/late/STATUS` has a body that follows its head after a pause, whatever the method."""
    environ["wsgi.input"].read()
    if environ["PATH_INFO"].startswith("/late/"):
        start_response(environ["PATH_INFO"].removeprefix("/late/") + " Late", [])
        yield b""
        time.sleep(0.3)
        yield PRIVATE
    else:
        port = environ["REMOTE_PORT"].encode()
        start_response("200 OK", [("Content-Length", str(len(port)))])
        yield port


async def asgi(
    scope: dict[str, Any],
    receive: Callable[[], Awaitable[Any]],
    send: Callable[[dict[str, Any]], Awaitable[None]],
) -> None:
    """Answers with the port that the request came from."""
    await receive()
    port = str(scope["client"][1]).encode()
    headers = [(b"content-length", str(len(port)).encode())]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": port})
