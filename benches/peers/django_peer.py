"""A Django application that waits as its query says, on any path. It matches Demo.java."""

import time

from django.conf import settings  # type: ignore
from django.core.wsgi import get_wsgi_application  # type: ignore
from django.http import HttpRequest, HttpResponse  # type: ignore
from django.urls import re_path  # type: ignore

HELLO = b"Hello, World!"


def answer(request: HttpRequest) -> HttpResponse:
    """Hangs until `until`, but for no more than `most`, and then works for `ms`."""
    until, most, work = (int(request.GET.get(name, 0)) / 1000 for name in ("until", "most", "ms"))
    time.sleep(max(0, min(until - time.time(), most)) + work)
    return HttpResponse(HELLO, content_type="text/plain", headers={"Content-Length": len(HELLO)})


settings.configure(ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__)
urlpatterns = [re_path("", answer)]
application = get_wsgi_application()
