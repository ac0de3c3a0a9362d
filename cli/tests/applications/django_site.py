"""A Django site in one file, with a real login. It keeps its database in the working folder."""
# mypy: disable-error-code="import"

import time
from collections.abc import Iterator

from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["localhost", "127.0.0.1"],
    DATABASES={"default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": "site.db",
        "OPTIONS": {"init_command": "PRAGMA synchronous=OFF"},
    }},
    DATA_UPLOAD_MAX_MEMORY_SIZE=None,
    INSTALLED_APPS=[f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions")],
    LOGIN_REDIRECT_URL="/me",
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
    ],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="only for tests",
    SESSION_COOKIE_SECURE=True,
    TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "OPTIONS": {"loaders": [
            ("django.template.loaders.locmem.Loader", {"registration/login.html": "{{ csrf_token }}"}),
        ]},
    }],
)
application = get_wsgi_application()

# These need the settings.
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.db import connection

call_command("migrate", verbosity=0)
User.objects.create_user("ann", password="secret")
connection.close()


def me(request: HttpRequest) -> HttpResponse:
    return HttpResponse(f"{request.user} at {request.build_absolute_uri()}")


def export(request: HttpRequest) -> StreamingHttpResponse:
    """Sends one row, and then hangs as if on a database."""

    def rows() -> Iterator[str]:
        print("an export began")
        yield "id,name\n"
        time.sleep(300)

    return StreamingHttpResponse(rows())


def store(request: HttpRequest) -> HttpResponse:
    print(f"stored {len(request.body)} bytes")
    return HttpResponse(len(request.body))


def download(request: HttpRequest) -> StreamingHttpResponse:
    def blocks() -> Iterator[bytes]:
        yield from [b"x" * 100_000] * 200
        print("a download ended")

    return StreamingHttpResponse(blocks())


urlpatterns = [
    path("hello", lambda request: HttpResponse("hello")),
    path("echo", lambda request: HttpResponse(request.body)),
    path("store", store),
    path("login", LoginView.as_view()),
    path("me", me),
    path("export", export),
    path("download", download),
]
