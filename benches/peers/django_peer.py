"""A Django application that waits as the request says, on any path. It matches Demo.java."""

import time

from django.conf import settings  # type: ignore
from django.core.wsgi import get_wsgi_application  # type: ignore
from django.http import HttpRequest, HttpResponse  # type: ignore
from django.urls import re_path  # type: ignore

HELLO = b"Hello, World!"


def answer(request: HttpRequest) -> HttpResponse:
    """Hangs until `Hang-Until`, but for no more than `Hang-Most`, and then works for `ms`."""
    until, most = (int(request.headers.get(name, 0)) / 1000 for name in ("Hang-Until", "Hang-Most"))
    time.sleep(max(0, min(until - time.time(), most)) + int(request.GET.get("ms", 0)) / 1000)
    return HttpResponse(HELLO, content_type="text/plain", headers={"Content-Length": len(HELLO)})


settings.configure(ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__)
urlpatterns = [re_path("", answer)]
application = get_wsgi_application()
