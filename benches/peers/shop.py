"""A shop on Django, PostgreSQL and Strawberry. It hangs only when its database makes it wait.

The database comes from libpq's environment variables. gunicorn also reads this as its settings.
"""

import gc
import random
import time
from typing import Any

import django  # type: ignore
from django.conf import settings  # type: ignore

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "CONN_MAX_AGE": None}
    },
)
django.setup()

import strawberry  # type: ignore
from django.core.wsgi import get_wsgi_application  # type: ignore
from django.db import models  # type: ignore
from django.http import HttpRequest, HttpResponse, JsonResponse  # type: ignore
from django.urls import path  # type: ignore
from strawberry.django.views import GraphQLView  # type: ignore

PAGE_SECONDS = 0.1
REPORT_SECONDS = 0.3
BOOT_SECONDS = 8


class Row(models.Model):
    name = models.TextField()
    version = models.IntegerField()

    class Meta:
        abstract = True
        app_label = "shop"


class Product(Row):
    pass


class Customer(Row):
    pass


class Order(Row):
    pass


class Invoice(Row):
    pass


def work(mean_seconds: float) -> None:
    """Stands for the rest of a page's work. It sleeps, so that many shops can share a machine."""
    time.sleep(mean_seconds * random.uniform(0.5, 1.5))


def listing(request: HttpRequest, model: type[Row], id: int = 1, seconds: float = PAGE_SECONDS) -> HttpResponse:
    rows = list(model.objects.filter(id__range=(id, id + 9)).values())
    work(seconds)
    return JsonResponse({"rows": rows})


def detail(request: HttpRequest, model: type[Row], id: int) -> HttpResponse:
    row = model.objects.get(id=id)
    if request.method == "POST":
        row.version += 1
        row.save()
    work(PAGE_SECONDS)
    return JsonResponse({"name": row.name, "version": row.version})


def resolver(model: type[Row]) -> Any:
    def resolve(id: int) -> str:
        work(PAGE_SECONDS)
        return model.objects.get(id=id).name

    return strawberry.field(resolver=resolve)


@strawberry.type
class Query:
    product: str = resolver(Product)
    customer: str = resolver(Customer)
    order: str = resolver(Order)
    invoice: str = resolver(Invoice)


class StrictView(GraphQLView):
    """The load generator reads only the status, so an error must not come with 200."""

    def create_response(self, response_data: Any, sub_response: HttpResponse) -> HttpResponse:
        return JsonResponse(response_data, status=500 if "errors" in response_data else 200)


def post_worker_init(worker: Any) -> None:
    """The workers that a reload starts boot slowly, as those of a large application do."""
    if worker.age > worker.cfg.workers:
        time.sleep(BOOT_SECONDS)


urlpatterns = [
    path("demo/hello", lambda request: HttpResponse("Hello, World!")),
    path("graphql", StrictView.as_view(schema=strawberry.Schema(Query))),
    path("reports/sales", listing, {"model": Order, "seconds": REPORT_SECONDS}),
    path("customers/<int:id>/invoices", listing, {"model": Invoice}),
]
for table in (Product, Customer, Order, Invoice):
    urlpatterns += [
        path(f"{table.__name__.lower()}s", listing, {"model": table}),
        path(f"{table.__name__.lower()}s/<int:id>", detail, {"model": table}),
    ]
application = get_wsgi_application()
# Or the collector of each forked worker would copy all that has been loaded.
gc.freeze()
