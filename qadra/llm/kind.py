"""The kind of connection `model`. Its options, its test and its page in the admin are `setup`'s."""

from qadra.connections import kinds

KIND = kinds.ConnectionKind(
    name=kinds.MODEL,
    label="Model",
    example_url="https://api.openai.com/v1",
    http_refusal='is a model; name it in a node\'s "model", as {name}:MODEL',
)
