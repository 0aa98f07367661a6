"""The base class of every API view, and helpers for responses and the OpenAPI schema."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from django.db.models import Expression, Model, QuerySet
from django.http import HttpResponseBase
from drf_spectacular.utils import OpenApiParameter
from pydantic import create_model
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from qadra.core import fairness, parts
from qadra.core.actors import Actor
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import RequestModel, RequestT, ResponseModel, parse
from qadra.web.accounts.recheck import Recheck
from qadra.web.api import long_lists
from qadra.web.api.authentication import recheck_for
from qadra.web.api.errors import error_response
from qadra.web.api.pagination import NewestFirst

M = TypeVar("M", bound=Model)


class BaseView(APIView):
    """A view parses its request into a `RequestModel`, calls one service, and replies with a `ResponseModel`."""

    recheck: Recheck
    """A view that streams or waits does so through this, and so stops when the caller's access ends."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        self.recheck = recheck_for(request, self.actor)
        fairness.current.set(fairness.Share(self.actor.tenant.id))  # each request has a context of its own

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Response:
        """Withhold the reply of a slow request from a caller who has lost access meanwhile."""
        if hasattr(self, "recheck") and (refusal := self.recheck.check()):
            location, response = response.get("Location"), error_response(refusal)
            if location:
                response["Location"] = location  # what the request started goes on
        return super().finalize_response(request, response, *args, **kwargs)

    @property
    def actor(self) -> Actor:
        return cast(Actor, self.request.auth)

    def body(self, schema: type[RequestT]) -> RequestT:
        return parse(schema, dict(self.request.data))

    def query(self, schema: type[RequestT]) -> RequestT:
        return parse(schema, {name: clean_text(value) for name, value in self.request.GET.dict().items() if value})

    def page(self, rows: QuerySet[M]) -> list[M]:
        """Return the rows that `?cursor=` and `?limit=` ask for. Reply with `listing`."""
        self._paginator = NewestFirst()
        return self._paginator.paginate_queryset(rows, self.request) or []

    def listing(self, results: Sequence[ResponseModel]) -> Response:
        return Response({"results": [result.as_json() for result in results], "next": self._paginator.get_next_link()})

    def long_listing(
        self,
        rows: QuerySet[M],
        present: Callable[[list[M]], Iterable[ResponseModel]],
        *,
        size: Expression,
        source: QuerySet[M] | None = None,
        is_paged: bool = True,
    ) -> HttpResponseBase:
        """Reply with a page of rows that may each be large, holding only a few at once. See `parts.read`."""
        sized: Any = rows.values("pk", "created_at", stored_bytes=size)
        chosen: Any = self.page(sized) if is_paged else sized
        sizes = [(row["pk"], row["stored_bytes"]) for row in chosen]
        loaded = parts.read(rows.model._default_manager.all() if source is None else source, sizes)
        results = ([result.as_json() for result in present(part)] for part in loaded)
        return long_lists.respond(self.recheck, results, self._paginator.get_next_link() if is_paged else None)


def reply(result: ResponseModel, status: int = 200) -> Response:
    return Response(result.as_json(), status=status)


def whole_list(results: Iterable[Any]) -> Response:
    """Return a list response with no next page, for a list that is always short."""
    return Response({"results": [result.as_json() for result in results], "next": None})


class PageParams(RequestModel):
    cursor: str = ""
    limit: int = NewestFirst.page_size


@cache
def page_of(schema: type[ResponseModel]) -> type[ResponseModel]:
    """Return the model of one page of these items, for the OpenAPI schema."""
    fields: dict[str, Any] = {"results": list[schema], "next": str | None}  # type: ignore[valid-type]
    return create_model(f"{schema.__name__}Page", __base__=ResponseModel, **fields)


def parameters_of(model: type[RequestModel]) -> list[OpenApiParameter]:
    """Return a model's fields as query parameters, for the OpenAPI schema."""
    schema = model.model_json_schema()
    parameters = []
    for name, field in schema["properties"].items():
        plain = field.get("anyOf", [field])[0]
        plain = schema["$defs"][plain["$ref"].rpartition("/")[2]] if "$ref" in plain else plain
        required = name in schema.get("required", ())
        parameters.append(OpenApiParameter(name, plain, required=required, description=field.get("description", "")))
    return parameters
