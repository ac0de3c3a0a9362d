"""A WSGI application whose reports hang. Its other pages say which copy answered."""

import os
import time
from collections.abc import Callable
from typing import Any


def application(environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
    environ["wsgi.input"].read()
    time.sleep(600 if environ["PATH_INFO"].startswith("/reports/") else 0.005)
    body = os.environ["COPY"].encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
