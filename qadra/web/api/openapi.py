"""What the OpenAPI schema says of every route: how to sign in, and the error envelope."""

from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.contrib.pydantic import PydanticExtension
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from pydantic.json_schema import CoreRef, GenerateJsonSchema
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


_modules: dict[str, str] = {}


def _component(module: str, name: str) -> str:
    """Apps name their shapes freely, as in two `Status`es. The first keeps its name, and others take their app's."""
    parts = module.title().split(".")
    names = ("".join([*parts[:length], name]) for length in range(len(parts) + 1))
    return next(each for each in names if _modules.setdefault(each, module) == module)


class _Generator(GenerateJsonSchema):
    def get_defs_ref(self, core_mode_ref: Any) -> Any:
        reference, mode = core_mode_ref
        path, _, identity = reference.rpartition(":")
        module, _, name = path.rpartition(".")
        return super().get_defs_ref((CoreRef(f"{module}.{_component(module, name)}:{identity}"), mode))


class Shapes(PydanticExtension):
    """drf-spectacular's own lets one shape silently stand for every other of its name."""

    priority = 1

    def get_name(self, auto_schema: AutoSchema, direction: Any) -> str:
        return _component(self.target.__module__, super().get_name(auto_schema, direction))

    def map_serializer(self, auto_schema: AutoSchema, direction: Any) -> Any:
        schema = self.target.model_json_schema(
            ref_template="#/components/schemas/{model}", schema_generator=_Generator, mode="serialization"
        )
        for name, inner in schema.pop("$defs", {}).items():
            auto_schema.registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, inner, name))
        return schema
