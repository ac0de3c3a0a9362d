"""Answers with the path and the headers that gunicorn has made of a request."""

from collections.abc import Callable


def application(environ: dict[str, object], start: Callable[[str, list[object]], None]) -> list[bytes]:
    start("200 OK", [])
    shown = [name for name in environ if name.startswith(("HTTP_", "PATH_INFO", "wsgi.url_scheme"))]
    return ["".join(f"{name}={environ[name]}\n" for name in shown).encode()]
