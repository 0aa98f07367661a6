from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from qadra.core.api.authentication import actor_of


class MeSerializer(serializers.Serializer):
    user = serializers.CharField()
    tenant = serializers.CharField()
    roles = serializers.ListField(child=serializers.CharField())


class MeView(GenericAPIView):
    """Who these credentials stand for, with the roles that theirs imply."""

    serializer_class = MeSerializer

    def get(self, request: Request) -> Response:
        actor = actor_of(request)
        return Response({"user": actor.name, "tenant": actor.tenant.name, "roles": sorted(actor.roles)})
