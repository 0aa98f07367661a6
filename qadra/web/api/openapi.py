"""What the OpenAPI schema says of every route: how to sign in, and the error envelope."""

from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from rest_framework import serializers


class ErrorSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    details = serializers.JSONField()  # any value, null too
    request_id = serializers.CharField()
    correlation_id = serializers.CharField()


class ErrorEnvelopeSerializer(serializers.Serializer):
    error = ErrorSerializer()


class OpenApiSchema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            envelope = self.resolve_serializer(ErrorEnvelopeSerializer, "response").ref
            content = {"application/json": {"schema": envelope}}
            operation["responses"]["default"] = {"description": "An error", "content": content}
        return operation


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = "qadra.web.api.authentication.BearerAuthentication"
    name = "bearerAuth"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class MemberSessionScheme(SessionScheme):
    target_class = "qadra.web.api.authentication.MemberSessionAuthentication"
