"""A WSGI application that hangs, freezes or fails while a file of that name is in its folder."""

import os
import time
from collections.abc import Callable


def app(environ: dict[str, str], start_response: Callable[..., object]) -> list[bytes]:
    is_export = environ["PATH_INFO"].endswith("/export")
    while os.path.exists("freeze") or (is_export and os.path.exists("hang")):
        time.sleep(0.1)
    status = "500 Internal Server Error" if os.path.exists("fail") else "200 OK"
    start_response(status, [("Content-Length", "2")])
    return [b"ok"]
