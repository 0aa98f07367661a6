from typing import Any

from django.conf import settings
from drf_spectacular.utils import extend_schema
from pydantic import Field, model_validator
from rest_framework.request import Request
from rest_framework.response import Response

from knowledge import claims, collections, search
from knowledge.schemas import Found
from knowledge.selection import Selection
from qadra.core import db, eventloop
from qadra.core.errors import QadraError
from qadra.llm.calls import ModelCalls
from qadra.llm.metering import Spender
from qadra.web.api.views import BaseView, reply


class ModelFailed(QadraError):
    code = "model_failed"
    status = 502


class SelectionRequest(Selection):
    @model_validator(mode="before")
    @classmethod
    def _takes_the_plural(cls, data: Any) -> Any:
        """Read `collections` too. Unknown keys are ignored here, and to ignore that one would search everything."""
        is_plural = isinstance(data, dict) and "collections" in data and data.get("collection") is None
        return data | {"collection": data["collections"]} if is_plural else data


class SearchRequest(SelectionRequest):
    query: str = Field(min_length=1)
    limit: int = Field(search.DEFAULT_LIMIT, ge=1, le=search.MAX_LIMIT)


class SearchView(BaseView):
    @extend_schema(request=SearchRequest, responses=Found)
    def post(self, request: Request) -> Response:
        """The passages that best fit a query, among those that you may read."""
        body = self.body(SearchRequest)
        return reply(search.search(self.actor, body.query, body.limit, collections.require_known(self.actor, body)))


class ClaimsRequest(SelectionRequest):
    claims: str | list[Any] = Field(description="A text, or a list of claims.")
    evidence: Any = Field(None, description="Texts, passages or triples. By default, each claim is looked up.")


class ClaimsView(BaseView):
    @extend_schema(request=ClaimsRequest, responses=claims.ClaimReport)
    def post(self, request: Request) -> Response:
        """Label each claim SUPPORTED, CONTRADICTED or NOT_MENTIONED."""
        body = self.body(ClaimsRequest)
        claim_texts = claims.parse_claims(body.claims)
        (calls := ModelCalls(Spender.of(self.actor))).require_budget()
        evidence = claims.gather(self.actor, claim_texts, body.evidence, collections.require_known(self.actor, body))
        db.release()
        call = eventloop.submit(claims.judge(claim_texts, evidence, calls.complete))
        seconds = settings.QADRA_RAILS.attempt_seconds
        try:
            return reply(call.result(seconds))
        except TimeoutError:
            raise ModelFailed(f"the model did not finish in {seconds:g} s") from None
        except QadraError as error:
            raise (ModelFailed(error.message) if error.status == 500 else error) from None
        finally:
            call.cancel()
