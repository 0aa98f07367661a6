"""What the command, the admin and the API say to `editing`, and what its test says back."""

from typing import Annotated, Any

from pydantic import Field, StringConstraints

from qadra.core.schemas import ResponseModel, StrictRequestModel

Secret = Annotated[str, StringConstraints(strip_whitespace=True, max_length=10_000)]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2_000, pattern=r"^[^\x00-\x1f]*$")]


class OAuthChanges(StrictRequestModel):
    """An OAuth 2 client. What is left out is kept. A token URL at a new origin drops the stored secret."""

    token_url: Line = ""
    client_id: Line = ""
    client_secret: Secret = ""
    scope: Line = Field("", description="The scopes to ask for, with spaces between.")
    authorize_url: Line = Field("", description="With this, a person presses Connect. Without, client credentials.")


class ConnectionChanges(StrictRequestModel):
    """What is left out is kept. A URL at a new origin drops the stored headers and OAuth client."""

    url: Secret = Field("", description="With its user and password, if any.")
    headers: dict[str, Secret] = Field({}, max_length=50)
    plain: list[str] = Field([], max_length=50, description="The headers and query parameters that are no secret.")
    roles: list[str] = Field([], max_length=50, description="Who may use it. Empty: everyone.")
    tables: list[Line] = Field([], max_length=10_000, description="Of a database, the only tables to use. Empty: all.")
    options: dict[str, Any] = Field({}, max_length=100, description="Those of its kind. Null resets one.")
    oauth: OAuthChanges | None = Field(None, description="Null removes it.")
    rate: str = Field("", max_length=32, description="The most calls to make, such as 10/s. Empty: any.")
    trusted_source: bool = Field(False, description="What it gives does not make an execution untrusted.")


class NewConnection(ConnectionChanges):
    """A connection of any kind but `model`."""

    name: str = Field(max_length=64)
    kind: str = Field(max_length=100, json_schema_extra={"not": {"const": "model"}})


class ConnectionTestResult(ResponseModel):
    reply: str = Field(description="What the test found.")
    seconds: float
