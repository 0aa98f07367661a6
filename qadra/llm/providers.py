"""The providers of models that Qadra speaks to. This needs none of their libraries."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from urllib.parse import urlsplit

from qadra.core.errors import Invalid, did_you_mean


@dataclass(frozen=True, kw_only=True)
class Provider:
    name: str
    label: str
    example_url: str
    is_hosted: bool = False
    """Whether `example_url` is the address of the service itself, and so can be left out."""
    key_header: str = "Authorization"
    module: str = "openai"
    """The module of `pydantic_ai.models` that speaks its protocol."""
    extra_package: str | None = None
    """The package that it needs and that only Qadra's extra of the provider's name installs."""
    variables: tuple[tuple[str, ...], ...] = (("OPENAI_API_KEY", "OPENAI_BASE_URL"),)
    """What `provider:name` needs of the environment: one variable of each group."""

    def missing_variables(self) -> list[str]:
        return [group[0] for group in self.variables if not any(name in os.environ for name in group)]

    def require_installed(self) -> None:
        try:
            if not self.extra_package or find_spec(self.extra_package):
                return
        except ModuleNotFoundError:  # its parent package is missing too
            pass
        raise Invalid(
            f'the provider "{self.name}" is not installed; run pip install "qadra[{self.name}]" '
            "wherever Qadra serves or works, and restart it",
            code="provider_missing",
        )

    def base_url(self, url: str) -> str:
        """Return what the provider's client adds its routes to. People also give a whole route, or a bare host."""
        parts = urlsplit(url)
        path = re.sub(r"/(chat/completions|responses|messages)$", "", parts.path.rstrip("/"))
        if self.name in ("anthropic", "google"):
            path = re.sub(r"/v1(beta)?$", "", path)
        elif self.name == "azure" and "api-version=" in parts.query and not path.endswith("/v1"):
            path = path.partition("/openai")[0]
        elif self.name == "azure" and not path.endswith("/v1"):
            path = f"{path.partition('/openai')[0]}/openai/v1"
        elif not path and (self.name in ("ollama", "vllm") or parts.hostname == urlsplit(self.example_url).hostname):
            path = urlsplit(self.example_url).path
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"


PROVIDERS = {
    provider.name: provider
    for provider in (
        Provider(name="openai", label="OpenAI", example_url="https://api.openai.com/v1", is_hosted=True),
        Provider(
            name="anthropic",
            label="Anthropic",
            example_url="https://api.anthropic.com",
            is_hosted=True,
            key_header="X-Api-Key",
            module="anthropic",
            variables=(("ANTHROPIC_API_KEY",),),
        ),
        Provider(
            name="azure",
            label="Azure OpenAI",
            example_url="https://RESOURCE.openai.azure.com",
            key_header="Api-Key",
            variables=(("AZURE_OPENAI_ENDPOINT",), ("AZURE_OPENAI_API_KEY",)),
        ),
        Provider(
            name="google",
            label="Google Gemini",
            example_url="https://generativelanguage.googleapis.com",
            is_hosted=True,
            key_header="X-Goog-Api-Key",
            module="google",
            extra_package="google.genai",
            variables=(("GOOGLE_API_KEY", "GEMINI_API_KEY"),),
        ),
        Provider(
            name="bedrock",
            label="Amazon Bedrock",
            example_url="https://bedrock-runtime.REGION.amazonaws.com",
            module="bedrock",
            extra_package="boto3",
        ),
        Provider(
            name="openrouter",
            label="OpenRouter",
            example_url="https://openrouter.ai/api/v1",
            is_hosted=True,
            module="openrouter",
            variables=(("OPENROUTER_API_KEY",),),
        ),
        Provider(
            name="ollama",
            label="Ollama",
            example_url="http://localhost:11434/v1",
            module="ollama",
            variables=(("OLLAMA_BASE_URL",),),
        ),
        Provider(name="vllm", label="vLLM", example_url="http://localhost:8000/v1", variables=(("VLLM_BASE_URL",),)),
        Provider(
            name="openai-chat",
            label="Any server with OpenAI's Chat Completions",
            example_url="https://api.openai.com/v1",
        ),
    )
}

OF_THE_ENVIRONMENT = {name: each for name, each in PROVIDERS.items() if name != "bedrock"} | {
    "openai-responses": PROVIDERS["openai"]
}
"""The providers of `provider:name`. Bedrock's client would let any flow use the machine's own AWS role."""


def named(name: str) -> Provider:
    if name not in PROVIDERS:
        hint = did_you_mean(name, PROVIDERS) or f"; the providers are {', '.join(PROVIDERS)}"
        raise Invalid(f'there is no provider "{name[:100]}"{hint}')
    return PROVIDERS[name]
