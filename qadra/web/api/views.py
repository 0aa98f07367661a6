"""What every API view stands on."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from django.db.models import Model, QuerySet
from drf_spectacular.utils import OpenApiParameter
from pydantic import create_model
from rest_framework.response import Response
from rest_framework.views import APIView

from qadra.core.actors import Actor
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import RequestModel, RequestT, ResponseModel, parse
from qadra.web.api.pagination import NewestFirst

M = TypeVar("M", bound=Model)


class BaseView(APIView):
    """A view parses its request into a `RequestModel`, calls one service, and replies with a `ResponseModel`."""

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    def body(self, schema: type[RequestT]) -> RequestT:
        return parse(schema, dict(self.request.data))

    def query(self, schema: type[RequestT]) -> RequestT:
        return parse(schema, {name: clean_text(value) for name, value in self.request.GET.dict().items() if value})

    def page(self, rows: QuerySet[M]) -> list[M]:
        """The rows that `?cursor=` and `?limit=` ask for. Reply with `listing`."""
        self._pages = NewestFirst()
        return self._pages.paginate_queryset(rows, self.request) or []

    def listing(self, results: Sequence[ResponseModel]) -> Response:
        return Response({"results": [result.as_json() for result in results], "next": self._pages.get_next_link()})


def reply(shown: ResponseModel, status: int = 200) -> Response:
    return Response(shown.as_json(), status=status)


def whole_list(results: Iterable[Any]) -> Response:
    """A list that is short enough to need no second page."""
    return Response({"results": [result.as_json() for result in results], "next": None})


class PageParams(RequestModel):
    cursor: str = ""
    limit: int = NewestFirst.page_size


@cache
def page_of(schema: type[ResponseModel]) -> type[ResponseModel]:
    """For the schema: a list of these."""
    fields: dict[str, Any] = {"results": list[schema], "next": str | None}  # type: ignore[valid-type]
    return create_model(f"{schema.__name__}Page", __base__=ResponseModel, **fields)


def parameters_of(model: type[RequestModel]) -> list[OpenApiParameter]:
    """For the schema: a query's parameters."""
    schema = model.model_json_schema()
    parameters = []
    for name, field in schema["properties"].items():
        plain = field.get("anyOf", [field])[0]
        plain = schema["$defs"][plain["$ref"].rpartition("/")[2]] if "$ref" in plain else plain
        required = name in schema.get("required", ())
        parameters.append(OpenApiParameter(name, plain, required=required, description=field.get("description", "")))
    return parameters
