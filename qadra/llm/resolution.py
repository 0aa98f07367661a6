"""From the name that a node gives to the model that answers. This uses the database."""

from dataclasses import dataclass
from uuid import UUID

from qadra.llm.completion import model_name


@dataclass(frozen=True, kw_only=True)
class ResolvedModel:
    name: str


def resolve(tenant_id: UUID, chosen: str | None) -> list[ResolvedModel]:
    return [ResolvedModel(name=model_name(chosen))]
